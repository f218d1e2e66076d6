// Any JSON value, for reading: a list of records as a table, and the rest as a tree.

import { html, useMemo, useState } from "../../vendor/preact-htm.js";
import { Attachment } from "../files.js";
import { count, counted, inOrder } from "../format.js";
import { isContainer, isNumber, isObject } from "../json.js";
import { FileResult } from "./file.js";
import { Table, usePaged } from "./parts.js";

const ROWS = 25;
const FEW_COLUMNS = 16;
const MOST_COLUMNS = 400;
const OPEN_DEPTH = 1;
const MOST_EXPANDED = 10_000;
const CHARACTERS = 2000;

/** It is drawn again only for another value, so that a large one does not slow typing. */
export function Data({ value }) {
  const [expanded, setExpanded] = useState(false);
  return useMemo(() => {
    const [deepest, isAll] = reach(value);
    const action = isAll ? "Expand all" : `Expand ${counted(deepest, "level")}`;
    return html`
      <div class="data">
        ${
          deepest > OPEN_DEPTH &&
          html`
            <button type="button" class="more" onClick=${() => setExpanded(!expanded)}>
              ${expanded ? "Collapse" : action}
            </button>
          `
        }
        <div key=${expanded}>
          <${Value} value=${value} depth=${0} openTo=${expanded ? deepest : OPEN_DEPTH} />
        </div>
      </div>
    `;
  }, [value, expanded]);
}

/** The depth to which branches can all be open without stalling the page, and if that is all. */
function reach(value) {
  const shownIn = (branch) =>
    (Array.isArray(branch) ? branch : Object.values(branch)).slice(0, ROWS);
  let branches = [value].filter(isBranch);
  let total = 0;
  for (let depth = 0; ; depth++) {
    const members = branches.flatMap(shownIn);
    total += members.length;
    if (!branches.length || total > MOST_EXPANDED) return [depth - 1, !branches.length];
    branches = members.filter(isBranch);
  }
}

function Value({ value, ...place }) {
  const columns = useMemo(() => columnsOf(value), [value]);
  if (!isBranch(value)) return html`<${Leaf} value=${value} />`;
  if (columns) return html`<${Records} rows=${value} columns=${columns} ...${place} />`;
  return html`<${Tree} value=${value} ...${place} />`;
}

/** Whether a value needs more than a line. A short list of short scalars does not. */
function isBranch(value) {
  if (!isContainer(value)) return false;
  if (isObject(value)) return Object.keys(value).length > 0;
  const isLarge = (item) => isContainer(item) || item instanceof Attachment;
  return value.length > 8 || value.some(isLarge) || JSON.stringify(value).length > 80;
}

function columnsOf(value) {
  if (!Array.isArray(value) || !value.every(isObject)) return null;
  const cells = value.flatMap(Object.keys);
  const columns = [...new Set(cells)];
  // Records that share few keys would make a table that is mostly empty.
  const isFull = cells.length * 2 >= columns.length * value.length;
  return columns.length > 0 && columns.length <= (isFull ? MOST_COLUMNS : FEW_COLUMNS) && columns;
}

function Leaf({ value }) {
  const [whole, setWhole] = useState(false);
  if (value instanceof Attachment) return html`<${FileResult} file=${value} />`;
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

function Tree({ value, depth, openTo }) {
  const [entries, more] = usePaged(Object.entries(value), ROWS);
  return html`
    <div class="tree">
      ${entries.map(([key, member]) =>
        isBranch(member)
          ? html`<${Branch} name=${key} value=${member} depth=${depth + 1} openTo=${openTo} />`
          : html`
              <span class="key">${inOrder(key)}</span>
              <div><${Leaf} value=${member} /></div>
            `,
      )}
    </div>
    ${more}
  `;
}

function Branch({ name, value, depth, openTo }) {
  const [open, setOpen] = useState(depth <= openTo);
  const size = counted(Object.keys(value).length, Array.isArray(value) ? "item" : "field");
  return html`
    <details class="branch" open=${open} onToggle=${(event) => setOpen(event.target.open)}>
      <summary>
        ${name && html`<span class="key">${inOrder(name)}</span>`}
        <small>${size}</small>
      </summary>
      ${open && html`<div><${Value} value=${value} depth=${depth} openTo=${openTo} /></div>`}
    </details>
  `;
}

function Records({ rows, columns, depth, openTo }) {
  const [shown, more] = usePaged(rows, ROWS);
  const align = (column) => (shown.some((row) => isNumber(row[column])) ? "numeric" : null);
  const alignments = columns.map(align);
  const heading = columns.map(
    (column, at) => html`<th class=${alignments[at]}>${inOrder(column)}</th>`,
  );

  function cell(row, column) {
    if (!Object.hasOwn(row, column)) return null;
    const value = row[column];
    if (!isBranch(value)) return html`<${Leaf} value=${value} />`;
    return html`<${Branch} value=${value} depth=${depth + 2} openTo=${openTo} />`;
  }

  const cells = (row) =>
    columns.map((column, at) => html`<td class=${alignments[at]}>${cell(row, column)}</td>`);
  const part = more ? `${count(shown.length)} of ` : "";
  const summary = `${part}${counted(rows.length, "row")}, ${counted(columns.length, "column")}.`;
  return html`
    <${Table} heading=${heading} summary=${summary}>
      ${shown.map(
        (row) =>
          html`<tr>
            ${cells(row)}
          </tr>`,
      )}
    <//>
    ${more}
  `;
}
