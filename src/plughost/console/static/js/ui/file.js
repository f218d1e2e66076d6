// A file: its name, type and size, and in a result also its picture and its download.

import { html, useLayoutEffect, useState } from "../../vendor/preact-htm.js";
import { bytes, inOrder } from "../format.js";
import { Icon } from "./icons.js";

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
  const { download, image } = useObjectUrls(file);
  const [broken, setBroken] = useState();
  const isShown = image && broken !== image;
  let note = download && file.claimsToBeImage && !isShown && "It cannot be shown as an image.";
  if (!file.hasContent) note = "Its content was not kept.";
  return html`
    <div class="file">
      ${isShown && html`<img src=${image} alt=${nameOf(file)} onError=${() => setBroken(image)} />`}
      <${FileLabel} file=${file}>
        ${
          download &&
          html`
            <a
              href=${download}
              download=${file.name || `file${image ? file.imageType.replace("image/", ".") : ""}`}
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

/** They last as long as the file is on show. */
function useObjectUrls(file) {
  const [urls, setUrls] = useState({});
  useLayoutEffect(() => {
    if (!file.hasContent) return setUrls({});
    const [blob, type] = [file.blob(), file.imageType];
    const download = URL.createObjectURL(blob);
    const image = type && URL.createObjectURL(blob.slice(0, blob.size, type));
    setUrls({ download, image });
    return () => [download, image].forEach((url) => url && URL.revokeObjectURL(url));
  }, [file]);
  return urls;
}
