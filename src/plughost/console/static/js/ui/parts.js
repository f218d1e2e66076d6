// The small pieces that every page is made of.

import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { appName } from "../api.js";
import { count } from "../format.js";
import { Icon } from "./icons.js";

export function Badge({ tone = "plain", children }) {
  return html`<span class="badge ${tone}">${children}</span>`;
}

export function Notice({ tone = "plain", title, children }) {
  return html`
    <div class="notice ${tone}" role=${tone === "bad" ? "alert" : null}>
      <${Icon} name=${tone} />
      <div>${title && html`<p class="notice-title">${title}</p>`} ${children}</div>
    </div>
  `;
}

export function Problem({ error, tone = "bad", children }) {
  return html`
    <${Notice} tone=${tone} title=${error.message}>
      <${Hint} text=${error.hint} />
      ${children}
    <//>
  `;
}

/** A next step. The host ends one with the command to type, which is set apart for copying. */
export function Hint({ text }) {
  if (!text) return null;
  const start = text.indexOf(`: ${appName} `);
  const several = start !== text.lastIndexOf(`: ${appName} `);
  if (start < 0 || several) return html`<p>${text}</p>`;
  return html`
    <p>${text.slice(0, start + 1)}</p>
    <${Code} text=${text.slice(start + 2)} />
  `;
}

export function Code({ text }) {
  return html`
    <div class="code">
      <pre tabindex="0">${text}</pre>
      <${CopyButton} text=${text} />
    </div>
  `;
}

function CopyButton({ text }) {
  const [copied, setCopied] = useState(false);

  async function copy() {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }

  const label = copied ? "Copied" : "Copy";
  return (
    navigator.clipboard &&
    html`
      <button type="button" class="quiet square" title=${label} aria-label=${label} onClick=${copy}>
        <${Icon} name=${copied ? "check" : "copy"} />
      </button>
    `
  );
}

export function Choice({ label, options, value, onChange }) {
  return html`
    <div class="choice" role="group" aria-label=${label}>
      ${options.map(
        (option) => html`
          <button
            type="button"
            aria-pressed=${String(option === value)}
            onClick=${() => onChange(option)}
          >
            ${option}
          </button>
        `,
      )}
    </div>
  `;
}

export function Search({ label, value, onInput }) {
  return html`
    <label class="search">
      <${Icon} name="search" />
      <input
        type="search"
        aria-label=${label}
        placeholder=${label}
        value=${value}
        onInput=${(event) => onInput(event.target.value)}
      />
    </label>
  `;
}

export function Empty({ icon, title, children }) {
  return html`
    <div class="empty">
      <span class="empty-icon"><${Icon} name=${icon} /></span>
      <h2>${title}</h2>
      ${children}
    </div>
  `;
}

export function Panel({ title, tools, children }) {
  return html`
    <section class="card panel" aria-label=${title}>
      <header>
        <h2>${title}</h2>
        ${tools}
      </header>
      ${children}
    </section>
  `;
}

/** `heading` is the cells of the first row. It takes the focus, so that keys can scroll it. */
export function Table({ heading, summary, children }) {
  const [isWide, setWide] = useState(false);
  const box = useRef();

  // Many systems hide a scroll bar until it is used.
  useEffect(() => {
    const frame = box.current;
    const sizes = new ResizeObserver(() => setWide(frame.scrollWidth > frame.clientWidth));
    sizes.observe(frame);
    sizes.observe(frame.firstChild);
    return () => sizes.disconnect();
  }, []);

  const notes = [summary, isWide && "Scroll sideways for more."].filter(Boolean);
  return html`
    <div class="table" tabindex="0" ref=${box}>
      <table>
        <thead>
          <tr>
            ${heading}
          </tr>
        </thead>
        <tbody>
          ${children}
        </tbody>
      </table>
    </div>
    ${notes.length > 0 && html`<small class="table-notes">${notes.join(" ")}</small>`}
  `;
}

/** A request's failure. It is hidden while the frame of the page tells of the same. */
export function Failure({ error }) {
  return error ? html`<div class="failure"><${Problem} error=${error} /></div>` : null;
}

/** The first `step` of `items`, and a button for more while there are any. */
export function usePaged(items, step) {
  const [shown, setShown] = useState(step);
  const left = items.length - shown;
  const more =
    left > 0 &&
    html`
      <button type="button" class="more" onClick=${() => setShown(shown * 4)}>
        Show more (${count(left)} left)
      </button>
    `;
  return [items.slice(0, shown), more];
}
