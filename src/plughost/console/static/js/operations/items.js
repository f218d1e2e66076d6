// The items of a stream, the latest last, and after them its failure.

import { html, useLayoutEffect, useMemo, useRef } from "../../vendor/preact-htm.js";
import { withAttachments } from "../files.js";
import { count } from "../format.js";
import { parse, pretty } from "../json.js";
import { Outcome } from "../ui/outcome.js";
import { Code, Notice, usePaged } from "../ui/parts.js";
import { Data } from "../ui/value.js";
import { isRunning } from "./runs.js";
import { RECEIVED } from "./streams.js";

const SHOWN = 50;
const NEAR_PIXELS = 24;

export function Items({ run, raw, audited }) {
  const { items = [], failure } = run[RECEIVED] ?? {};
  const [newestFirst, more] = usePaged(items.toReversed(), SHOWN);
  const reference = !failure && audited && run.reference;
  const note = noteOn(run, items.length, failure);
  return html`
    <div class="stack outcome">
      ${
        items.length > 0 &&
        html`
          <${Tail}>
            ${more}
            <ol>
              ${newestFirst.toReversed().map((item) => html`<${Item} key=${item.number} item=${item} raw=${raw} />`)}
            </ol>
          <//>
        `
      }
      ${note && html`<small>${note}</small>`}
      ${reference && html`<p class="reference">Audited as <a href="#/health/${reference}">${reference}</a></p>`}
    </div>
    ${failure && html`<${Outcome} envelope=${failure} raw=${raw} />`}
  `;
}

function noteOn(run, kept, failure) {
  if (kept) return kept < run.count && `The page keeps only the last ${count(kept)}.`;
  if (isRunning(run)) return "Waiting for the first item…";
  if (!run[RECEIVED]) return "What a stream gave is not kept when the page is reloaded.";
  return !failure && "It gave no items.";
}

function Item({ item: { number, line }, raw }) {
  return useMemo(() => {
    const { data, meta } = withAttachments(parse(line));
    return html`
      <li>
        <small class="numeric">${count(number)}</small>
        <div class="stack">
          ${meta.warnings?.map((warning) => html`<${Notice} tone="warn"><p>${warning}</p><//>`)}
          ${raw ? html`<${Code} text=${pretty(data)} />` : html`<${Data} value=${data} />`}
        </div>
      </li>
    `;
  }, [line, raw]);
}

/** A box that stays scrolled to its end, unless the reader has scrolled up. */
function Tail({ children }) {
  const box = useRef();
  const place = useRef({ top: 0, follows: true });

  function follow() {
    if (place.current.follows) box.current.scrollTop = box.current.scrollHeight;
    place.current.top = box.current.scrollTop;
  }

  function onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = box.current;
    if (scrollHeight - scrollTop - clientHeight < NEAR_PIXELS) place.current.follows = true;
    else if (scrollTop < place.current.top) place.current.follows = false;
    place.current.top = scrollTop;
  }

  useLayoutEffect(follow);
  // An image gets its height only once it has loaded.
  useLayoutEffect(() => {
    const sizes = new ResizeObserver(follow);
    sizes.observe(box.current.firstChild);
    return () => sizes.disconnect();
  }, []);

  return html`
    <div class="items" role="group" aria-label="Items" tabindex="0" ref=${box} onScroll=${onScroll}>
      <div>${children}</div>
    </div>
  `;
}
