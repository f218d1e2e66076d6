// The controls of a form. Each shows a `node` of the draft, and gives `onChange` its successor.

import { createContext, html, useContext, useRef, useState } from "../../vendor/preact-htm.js";
import { capitalised } from "../format.js";
import { memberOf, parsedOrNot } from "../json.js";
import { submitOnEnter } from "../presses.js";
import { FileLabel } from "../ui/file.js";
import { Icon } from "../ui/icons.js";
import { FAULT, fitted, isBlank, isOpen, membersOf, newItem, onlyOption, seeded } from "./draft.js";
import { examplesOf, shown, typeOf } from "./examples.js";
import { defaultOf, faultOf, isLabel, labelFor } from "./picked.js";
import { isFile, resolved } from "./schema.js";
import { behind, hide } from "./secrets.js";

const FORMATS = { date: "YYYY-MM-DD", time: "HH:MM:SS", "date-time": "YYYY-MM-DDTHH:MM:SS" };
let fieldsMade = 0;

/** The server's `limits.input_bytes`. */
export const MostBytes = createContext();

export function Members({ shape, node, onChange }) {
  return membersOf(shape, node).map(
    ({ name, required, shape }) => html`
      <${Field}
        key=${name}
        label=${name}
        required=${required}
        shape=${shape}
        node=${memberOf(node.members, name)}
        onChange=${(member) => onChange({ members: { ...node.members, [name]: member } })}
      />
    `,
  );
}

function Field({ node: given, ...props }) {
  const { label, required, shape, inList } = props;
  const [id] = useState(() => `field-${++fieldsMade}`);
  const node = fitted(shape, given);
  const Control = controlFor(shape, node);
  const mostBytes = useContext(MostBytes);
  const fault = (Control === Picked && faultOf([node.value.picked], mostBytes)) || node[FAULT];
  const examples = examplesOf(shape).map((one, at) => [
    at > 0 && " or ",
    html`<code>${one}</code>`,
  ]);
  const attributes = {
    id,
    "aria-labelledby": `${id}-label`,
    "aria-describedby": `${id}-notes`,
    "aria-invalid": fault ? "true" : null,
    "aria-required": required && Control !== List && Control !== Group ? "true" : null,
  };
  return html`
    <div class="field">
      <div class=${inList ? "unseen" : "field-heading"}>
        <label id="${id}-label" for=${id}>${label}</label>
        <small>${typeOf(shape)}</small>
        ${required && !inList && html`<small class="required">required</small>`}
      </div>
      <${Control} ...${props} node=${node} attributes=${attributes} />
      <div id="${id}-notes" class="field-notes">
        ${fault && html`<p class="fault">${capitalised(fault)}</p>`}
        ${shape.description && !inList && html`<p class="muted">${shape.description}</p>`}
        ${examples.length > 0 && html`<p class="muted">For example: ${examples}</p>`}
      </div>
    </div>
  `;
}

/** What does not fit its shape, as after a change of the schema, is shown as text. */
function controlFor(shape, node) {
  if (shape.secret || node.mask) return Secret;
  if (shape.hasFile && isLabel(node.value)) return Picked;
  if (shape.kind === "file" && (isBlank(node) || node.value === null)) return Unpicked;
  if (shape.kind === "json" && shape.hasFile) return TextWithFiles;
  if ("text" in node) return Text;
  if (shape.kind === "choice") return Select;
  return (!("value" in node) && { list: List, group: Group }[shape.kind]) || Text;
}

/** A value that would look like an empty field. */
const isUnseen = (node) => node.value === null || node.value === "";

const textOf = (node) => node.text ?? ("value" in node && !isUnseen(node) ? shown(node.value) : "");

const typedNode = (text) => (text ? { text } : {});

function placeholderOf(shape, node) {
  if (isUnseen(node)) return node.value === null ? "Set to null" : "Set to empty text";
  if (shape.default != null) return shown(defaultOf(shape));
  return FORMATS[shape.format] ?? { object: "{}", array: "[]" }[shape.type];
}

function Text({ shape, node, label, attributes, onChange }) {
  return html`
    <div class="list-item">
      <textarea
        ...${attributes}
        rows="1"
        class=${shape.kind}
        spellcheck=${false}
        value=${textOf(node)}
        placeholder=${placeholderOf(shape, node)}
        onInput=${(event) => onChange(typedNode(event.target.value))}
        onKeyDown=${shape.kind === "json" ? submitUnlessInJson : submitOnEnter}
      />
      ${isUnseen(node) && html`<${Remove} verb="Unset" label=${label} onClick=${() => onChange({})} />`}
    </div>
  `;
}

function Unpicked({ shape, node, label, attributes, onChange }) {
  const onPick = ([value]) => onChange({ value });
  return html`
    <div class="list-item unset">
      <${Picker} text="Choose a file" attributes=${attributes} onPick=${onPick} />
      ${isBlank(node) && shape.default?.name && html`<small>Default: ${shape.default.name}</small>`}
      ${
        node.value === null &&
        html`
          <small>Set to null</small>
          <${Remove} verb="Unset" label=${label} onClick=${() => onChange({})} />
        `
      }
    </div>
  `;
}

function Picked({ node, label, inList, attributes, onChange }) {
  const onPick = ([value]) => onChange({ value });
  return html`
    <div class="picked">
      <${FileLabel} file=${node.value}>
        <${Picker} text="Change" attributes=${attributes} onPick=${onPick} />
        ${!inList && html`<${Remove} label=${label} onClick=${() => onChange({})} />`}
      <//>
    </div>
  `;
}

/** For a union, a dict or a tuple. A file is the whole value, or its label goes at the cursor. */
function TextWithFiles(props) {
  const { shape, label, onChange } = props;
  const box = useRef();

  function onPick([value]) {
    const { value: text, selectionStart, selectionEnd } = box.current.querySelector("textarea");
    const mayBeFile = shape.choices?.some((one) => isFile(resolved(one, shape.root)));
    if (mayBeFile && !/^\s*[[{]/.test(text)) return onChange({ value });
    const json = JSON.stringify(!text && shape.type === "object" ? { [value.name]: value } : value);
    onChange({ text: text.slice(0, selectionStart) + json + text.slice(selectionEnd) });
  }

  const attributes = { "aria-label": `Insert a file into ${label}` };
  return html`
    <div class="list" ref=${box}>
      <${Text} ...${props} />
      <${Picker} text="Insert a file" attributes=${attributes} onPick=${onPick} />
    </div>
  `;
}

/** The browser's own control is there for the keyboard, but would always say "No file chosen". */
function Picker({ text, attributes, onPick }) {
  function pick({ target }) {
    const labels = [...target.files].map(labelFor);
    target.value = "";
    if (labels.length) onPick(labels);
  }
  return html`
    <label class="picker">
      <input type="file" class="unseen" ...${attributes} onChange=${pick} />
      <span aria-hidden="true">${text}</span>
    </label>
  `;
}

/** Enter breaks the line within a list or an object, unless that is whole and has one line. */
function submitUnlessInJson(event) {
  const { value, selectionStart } = event.target;
  const isWhole = () =>
    !value.includes("\n") && selectionStart === value.length && parsedOrNot(value) !== undefined;
  const submits = () => event.ctrlKey || event.metaKey || !/^\s*[[{]/.test(value) || isWhole();
  if (event.key === "Enter" && submits()) submitOnEnter(event);
}

function Secret({ shape, node, label, attributes, onChange }) {
  const [visible, setVisible] = useState(false);
  const inner = node.mask ? behind(node.mask) : node;
  const text = textOf(inner ?? {});
  const change = (typed) => onChange(typed ? { mask: hide({ text: typed }) } : {});

  // A password box would drop the line breaks of a private key.
  function paste(event) {
    const pasted = event.clipboardData.getData("text");
    if (!pasted.trim().includes("\n")) return;
    event.preventDefault();
    const { selectionStart, selectionEnd } = event.target;
    change(text.slice(0, selectionStart) + pasted + text.slice(selectionEnd));
  }

  const common = {
    ...attributes,
    value: text,
    autocomplete: "off",
    spellcheck: false,
    placeholder: inner ? placeholderOf(shape, inner) : "Not kept: type it again",
    onInput: (event) => change(event.target.value),
    onKeyDown: submitOnEnter,
  };
  // A password box would take Shift+Enter for Enter.
  const refuseBreak = (event) => event.key === "Enter" && event.preventDefault();
  return html`
    <div class="list-item">
      ${
        text.includes("\n")
          ? html`<textarea ...${common} class=${visible ? "" : "masked"} />`
          : html`<input
              ...${common}
              type=${visible ? "text" : "password"}
              onPaste=${paste}
              onKeyPress=${refuseBreak}
            />`
      }
      <button type="button" class="quiet" onClick=${() => setVisible(!visible)}>
        ${visible ? "Hide" : "Show"}
      </button>
      ${
        (!inner || isUnseen(inner)) &&
        html`<${Remove} verb="Unset" label=${label} onClick=${() => onChange({})} />`
      }
    </div>
  `;
}

function Select({ shape, node, required, attributes, onChange }) {
  const chosen = "value" in node ? [node.value] : [];
  const offersNull = shape.nullable && shape.default !== null;
  const all = [...shape.options, ...(offersNull ? [null] : []), ...chosen];
  const options = new Map(all.map((option) => [JSON.stringify(option), option]));
  const only = onlyOption(shape, required);
  let blank = required ? "Choose…" : "Not set";
  if (only !== undefined) blank = `Always ${shown(only)}`;
  if (shape.default != null) blank = `Default: ${shown(shape.default)}`;
  return html`
    <select
      ...${attributes}
      value=${chosen.length ? JSON.stringify(node.value) : ""}
      onChange=${({ target }) => onChange(target.value ? { value: options.get(target.value) } : {})}
    >
      <option value="">${blank}</option>
      ${[...options].map(([text, option]) => html`<option value=${text}>${shown(option)}</option>`)}
    </select>
  `;
}

function List({ shape, node, label, attributes, onChange }) {
  const items = node.items ?? [];
  const change = (next) => onChange(next.length ? { items: next } : {});
  return html`
    <div role="group" class="list" ...${attributes}>
      ${items.map(
        (item, at) => html`
          <div class="list-item" key=${item.key}>
            <${Field}
              inList
              required
              label="${label} ${at + 1}"
              shape=${shape.item}
              node=${item}
              onChange=${(next) => change(items.with(at, { ...next, key: item.key }))}
            />
            <${Remove} label="${label} ${at + 1}" onClick=${() => change(items.toSpliced(at, 1))} />
          </div>
        `,
      )}
      ${
        node.items?.length === 0 &&
        html`
          <div class="list-item unset">
            <small>Set to an empty list</small>
            <${Remove} verb="Unset" label=${label} onClick=${() => onChange({})} />
          </div>
        `
      }
      ${isBlank(node) && shape.default?.length > 0 && html`<${Default} shape=${shape} />`}
      ${
        shape.item.kind === "file"
          ? html`<${Picker}
              text="Add files"
              attributes=${{ multiple: true, "aria-label": `Add files to ${label}` }}
              onPick=${(labels) => change([...items, ...labels.map((value) => newItem({ value }))])}
            />`
          : html`<${Add} label="Add to ${label}" onClick=${() => change([...items, newItem()])} />`
      }
    </div>
  `;
}

function Group({ label, required, attributes, ...props }) {
  const { shape, node, onChange } = props;
  if (!isOpen(shape, node, required)) {
    return html`
      <div class="list">
        ${shape.default != null && html`<${Default} shape=${shape} />`}
        <${Add} label="Set ${label}" onClick=${() => onChange(seeded(shape))} />
      </div>
    `;
  }
  return html`
    <div class="list-item">
      <div role="group" class="group" ...${attributes}><${Members} ...${props} /></div>
      ${
        !isOpen(shape, {}, required) &&
        html`<${Remove} label=${label} onClick=${() => onChange({})} />`
      }
    </div>
  `;
}

function Default({ shape }) {
  const value = defaultOf(shape);
  return html`<small>Default: ${[value].flat().map(shown).join(", ")}</small>`;
}

function Add({ label, onClick }) {
  return html`
    <button type="button" class="add" onClick=${onClick}>
      <${Icon} name="add" />
      ${label}
    </button>
  `;
}

function Remove({ verb = "Remove", label, onClick }) {
  return html`
    <button
      type="button"
      class="quiet square"
      title=${verb}
      aria-label="${verb} ${label}"
      onClick=${onClick}
    >
      <${Icon} name="remove" />
    </button>
  `;
}
