// Any JSON value, for reading: a list of records as a table, and the rest as a tree.

import { html, useMemo, useState } from "../../vendor/preact-htm.js";
import { count, counted, inOrder } from "../format.js";
import { isContainer, isNumber, isObject } from "../json.js";
import { Table, usePaged } from "./parts.js";

const ROWS = 25;
const MOST_COLUMNS = 16;
const OPEN_DEPTH = 1;
const CHARACTERS = 2000;

export function Value({ value, depth = 0 }) {
  const columns = useMemo(() => columnsOf(value), [value]);
  if (!isBranch(value)) return html`<${Leaf} value=${value} />`;
  if (columns) return html`<${Records} rows=${value} columns=${columns} />`;
  return html`<${Tree} value=${value} depth=${depth} />`;
}

/** Whether a value needs more than a line. A short list of short scalars does not. */
function isBranch(value) {
  if (!isContainer(value)) return false;
  if (isObject(value)) return Object.keys(value).length > 0;
  return value.length > 8 || value.some(isContainer) || JSON.stringify(value).length > 80;
}

function columnsOf(value) {
  if (!Array.isArray(value) || !value.every(isObject)) return null;
  const columns = [...new Set(value.flatMap(Object.keys))];
  return columns.length > 0 && columns.length <= MOST_COLUMNS ? columns : null;
}

function Leaf({ value }) {
  const [whole, setWhole] = useState(false);
  if (typeof value !== "string" || value === "") {
    const kind = isNumber(value) ? "number" : "literal";
    return html`<span class="leaf ${kind}">${inOrder(JSON.stringify(value))}</span>`;
  }
  const clipped = !whole && value.length > CHARACTERS;
  return html`
    <span class="leaf">${inOrder(clipped ? `${value.slice(0, CHARACTERS)}…` : value)}</span>
    ${
      clipped &&
      html`
        <button type="button" class="more" onClick=${() => setWhole(true)}>
          Show all ${count(value.length)} characters
        </button>
      `
    }
  `;
}

function Tree({ value, depth }) {
  const [entries, more] = usePaged(Object.entries(value), ROWS);
  return html`
    <div class="tree">
      ${entries.map(([key, member]) =>
        isBranch(member)
          ? html`<${Branch} name=${key} value=${member} depth=${depth + 1} />`
          : html`
              <span class="key">${inOrder(key)}</span>
              <div><${Leaf} value=${member} /></div>
            `,
      )}
    </div>
    ${more}
  `;
}

function Branch({ name, value, depth }) {
  const [open, setOpen] = useState(depth <= OPEN_DEPTH);
  const size = counted(Object.keys(value).length, Array.isArray(value) ? "item" : "field");
  return html`
    <details class="branch" open=${open} onToggle=${(event) => setOpen(event.target.open)}>
      <summary>
        ${name && html`<span class="key">${inOrder(name)}</span>`}
        <small>${size}</small>
      </summary>
      ${open && html`<div><${Value} value=${value} depth=${depth} /></div>`}
    </details>
  `;
}

function Records({ rows, columns }) {
  const [shown, more] = usePaged(rows, ROWS);
  const align = (column) => (shown.some((row) => isNumber(row[column])) ? "numeric" : null);
  const alignments = columns.map(align);
  const heading = columns.map(
    (column, at) => html`<th class=${alignments[at]}>${inOrder(column)}</th>`,
  );
  const cells = (row) =>
    columns.map((column, at) => html`<td class=${alignments[at]}>${cell(row, column)}</td>`);
  return html`
    <${Table} heading=${heading}>
      ${shown.map((row) => html`<tr>${cells(row)}</tr>`)}
    <//>
    ${more}
  `;
}

function cell(row, column) {
  if (!Object.hasOwn(row, column)) return null;
  const value = row[column];
  if (isBranch(value)) return html`<${Branch} value=${value} depth=${OPEN_DEPTH + 1} />`;
  return html`<${Leaf} value=${value} />`;
}
