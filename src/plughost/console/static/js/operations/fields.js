// The controls of a form. `faults` maps a dotted path, as in `rooms.0.name`, to what is wrong there.

import { html, useState } from "../../vendor/preact-htm.js";
import { capitalised } from "../format.js";
import { submitOnEnter } from "../hooks.js";
import { Icon } from "../ui/icons.js";
import { memberOf } from "./schema.js";

const LIMITS = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<" };
const FORMATS = { date: "YYYY-MM-DD", time: "HH:MM:SS", "date-time": "YYYY-MM-DDTHH:MM:SS" };
let fieldsMade = 0;

export function Members({ shape, draft, path = [], faults, onChange }) {
  return shape.members.map(
    ({ name, required, shape }) => html`
      <${Field}
        key=${name}
        label=${name}
        required=${required}
        shape=${shape}
        path=${[...path, name]}
        draft=${memberOf(draft, name)}
        faults=${faults}
        onChange=${(value) => onChange({ ...draft, [name]: value })}
      />
    `,
  );
}

function Field({ label, required, inList, ...props }) {
  const { shape, path, faults } = props;
  const [id] = useState(() => `field-${++fieldsMade}`);
  const nests = shape.kind === "list" || shape.kind === "group";
  const fault = faultAt(faults, path.join("."), nests);
  const Control = CONTROLS[shape.kind];
  const attributes = {
    id,
    "aria-labelledby": `${id}-label`,
    "aria-describedby": `${id}-notes`,
    "aria-invalid": fault ? "true" : null,
    "aria-required": required && !nests ? "true" : null,
  };
  return html`
    <div class="field">
      <div class=${inList ? "unseen" : "field-heading"}>
        <label id="${id}-label" for=${id}>${label}</label>
        <small>${typeOf(shape)}</small>
        ${required && !inList && html`<small class="required">required</small>`}
      </div>
      <${Control} ...${props} label=${label} required=${required} attributes=${attributes} />
      <div id="${id}-notes" class="field-notes">
        ${fault && html`<p class="fault">${capitalised(fault)}</p>`}
        ${shape.description && !inList && html`<p class="muted">${shape.description}</p>`}
      </div>
    </div>
  `;
}

/** A plain control also answers for the paths below its own, which have no control. */
function faultAt(faults, path, nests) {
  if (Object.hasOwn(faults, path)) return faults[path];
  const below = !nests && Object.keys(faults).find((key) => key.startsWith(`${path}.`));
  return below && `at ${below.slice(path.length + 1)}: ${faults[below]}`;
}

function typeOf(shape) {
  const limits = Object.entries(LIMITS).flatMap(([key, sign]) =>
    key in shape ? `${sign} ${JSON.stringify(shape[key])}` : [],
  );
  const names = {
    json: "JSON",
    list: "list",
    choice: shape.type === "boolean" ? null : "choice",
    text: shape.format ?? "text",
  };
  return [names[shape.kind] ?? shape.type, ...limits].filter(Boolean).join(", ");
}

const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function Text({ shape, draft, attributes, onChange }) {
  const example =
    shape.kind === "json" ? { object: "{}", array: "[]" }[shape.type] : FORMATS[shape.format];
  return html`
    <textarea
      ...${attributes}
      rows="1"
      class=${shape.kind}
      spellcheck=${false}
      value=${draft ?? ""}
      placeholder=${draft === null ? "null" : shape.default == null ? example : shown(shape.default)}
      onInput=${(event) => onChange(event.target.value || undefined)}
      onKeyDown=${shape.kind === "json" ? null : submitOnEnter}
    />
  `;
}

function Select({ shape, draft, required, attributes, onChange }) {
  const blank =
    shape.default == null ? (required ? "Choose…" : "Not set") : `Default: ${shown(shape.default)}`;
  return html`
    <select
      ...${attributes}
      value=${draft ?? ""}
      onChange=${(event) => onChange(event.target.value || undefined)}
    >
      <option value="">${blank}</option>
      ${shape.options.map(
        (option) => html`<option value=${JSON.stringify(option)}>${shown(option)}</option>`,
      )}
    </select>
  `;
}

function List({ shape, draft: given, path, faults, label, attributes, onChange }) {
  const draft = given ?? [];
  const change = (items) => onChange(items.length ? items : undefined);
  return html`
    <div role="group" class="list" ...${attributes}>
      ${draft.map(
        (item, at) => html`
          <div class="list-item">
            <${Field}
              inList
              required
              label="${label} ${at + 1}"
              shape=${shape.item}
              draft=${item}
              path=${[...path, at]}
              faults=${faults}
              onChange=${(value) => change(draft.with(at, value))}
            />
            <${Remove} label="${label} ${at + 1}" onClick=${() => change(draft.toSpliced(at, 1))} />
          </div>
        `,
      )}
      ${
        given === undefined &&
        shape.default?.length > 0 &&
        html`<small>Default: ${shape.default.map(shown).join(", ")}</small>`
      }
      <${Add} label="Add to ${label}" onClick=${() => change([...draft, undefined])} />
    </div>
  `;
}

function Group({ label, required, attributes, ...props }) {
  const { draft, onChange } = props;
  if (draft === null || (!required && draft === undefined))
    return html`<${Add} label="Set ${label}" onClick=${() => onChange({})} />`;
  return html`
    <div class="list-item">
      <div role="group" class="group" ...${attributes}><${Members} ...${props} /></div>
      ${!required && html`<${Remove} label=${label} onClick=${() => onChange(undefined)} />`}
    </div>
  `;
}

function Add({ label, onClick }) {
  return html`
    <button type="button" class="add" onClick=${onClick}>
      <${Icon} name="add" />
      ${label}
    </button>
  `;
}

function Remove({ label, onClick }) {
  return html`
    <button
      type="button"
      class="quiet square"
      title="Remove"
      aria-label="Remove ${label}"
      onClick=${onClick}
    >
      <${Icon} name="remove" />
    </button>
  `;
}

const CONTROLS = { text: Text, number: Text, json: Text, choice: Select, list: List, group: Group };
