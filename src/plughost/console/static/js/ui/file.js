// A file: its name, type and size, and in a result also its picture and its download.

import { html, useLayoutEffect, useMemo, useRef, useState } from "../../vendor/preact-htm.js";
import { bytes, inOrder } from "../format.js";
import { Icon } from "./icons.js";

const MOST_WIDTH = 1600;
const MOST_HEIGHT = 360;

const nameOf = (file) => inOrder(file.name) || "Unnamed file";

export function FileLabel({ file, children }) {
  return html`
    <div class="file-label">
      <${Icon} name="file" />
      <div>
        <bdi>${nameOf(file)}</bdi>
        <small>${file.media_type || "Unknown type"}, ${bytes(file.size)}</small>
      </div>
      ${children}
    </div>
  `;
}

export function FileResult({ file }) {
  const blob = useMemo(() => file.hasContent && file.blob(), [file]);
  const url = useObjectUrl(blob);
  const [broken, setBroken] = useState();
  const type = broken !== file && file.imageType;
  let note = file.claimsToBeImage && !type && "It cannot be shown as an image.";
  if (!blob) note = "Its content was not kept.";
  return html`
    <div class="file">
      ${type && html`<${Picture} blob=${blob} name=${nameOf(file)} onError=${() => setBroken(file)} />`}
      <${FileLabel} file=${file}>
        ${
          url &&
          html`
            <a
              href=${url}
              download=${file.name || `file${type ? type.replace("image/", ".") : ""}`}
              aria-label="Download ${nameOf(file)}"
            >
              Download
            </a>
          `
        }
      <//>
      ${note && html`<small>${note}</small>`}
    </div>
  `;
}

/** It is drawn, so it has no address to open, and the content security policy need allow none. */
function Picture({ blob, name, onError }) {
  const canvas = useRef();
  useLayoutEffect(() => {
    let target = canvas.current;
    createImageBitmap(blob).then(
      (bitmap) => {
        if (target) draw(bitmap, target);
        bitmap.close();
      },
      () => target && onError(),
    );
    return () => (target = null);
  }, [blob]);
  return html`<canvas ref=${canvas} role="img" aria-label=${name} width="0" height="0" />`;
}

function draw(bitmap, canvas) {
  const shown = Math.min(1, MOST_WIDTH / bitmap.width, MOST_HEIGHT / bitmap.height);
  const scale = Math.min(1, shown * devicePixelRatio);
  canvas.width = Math.ceil(bitmap.width * scale);
  canvas.height = Math.ceil(bitmap.height * scale);
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
}

/** It lasts as long as the file is on show. */
function useObjectUrl(blob) {
  const [url, setUrl] = useState();
  useLayoutEffect(() => {
    const made = blob && URL.createObjectURL(blob);
    setUrl(made);
    return () => made && URL.revokeObjectURL(made);
  }, [blob]);
  return url;
}
