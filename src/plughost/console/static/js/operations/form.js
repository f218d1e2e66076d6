// The arguments of one form: a `draft` for its fields, or `json` while they are edited as text.

import { useMemo } from "../../vendor/preact-htm.js";
import { post } from "../api.js";
import { isObject, parse, parsedOrNot, pretty } from "../json.js";
import { kept, useKept } from "../kept.js";
import { contentsOf, draftOf, withFaults } from "./draft.js";
import { withLabels } from "./picked.js";
import { shapeOf } from "./schema.js";
import { behind, hide, isMask, mapSecrets, masked } from "./secrets.js";

/** The JSON as it stands in the box, while it may hold a secret that has no mask yet. */
const UNMASKED = Symbol("unmasked");
/** Base64 of this length was pasted, and will not be edited. */
const LONG_BASE64 = 1000;
const UNTOUCHED = { draft: {} };
const NO_ARGUMENTS = { json: "{}" };

/** `place` names the form among those that the tab keeps. */
export function useForm(place, tool) {
  const key = `${place} form`;
  const shape = useMemo(() => shapeOf(tool.input_schema), [tool]);
  const hasFields = shape.kind === "group";
  const [state, setState] = useKept(key, hasFields ? UNTOUCHED : NO_ARGUMENTS);
  const [editedAt, setEditedAt] = useKept(`${place} edited`, 0);
  const text = state[UNMASKED] ?? state.json ?? (hasFields ? undefined : asText(shape, state));

  /** It does nothing if there has been an edit since. */
  const replace = (next) => (kept(key) ?? state) === state && setState(next);

  function showFaults(fields) {
    if (text !== undefined) return;
    replace({ draft: withFaults(shape, state.draft, Object.entries(fields ?? {})) });
  }

  return {
    shape,
    text,
    draft: state.draft,
    showFaults,
    editedAt,

    setDraft(draft) {
      setEditedAt(Date.now());
      setState({ draft });
    },

    setText(given) {
      const typed = withoutLongFiles(shape, given);
      setEditedAt(Date.now());
      if (!shape.hasSecret) return setState({ json: typed });
      setState({ json: withMasks(shape, typed) ?? state.json, [UNMASKED]: typed });
    },

    maskText() {
      if (isObject(parsedOrNot(text))) setState({ json: state.json });
    },

    /** `{arguments, typed}` for the server, and the paths of secrets that are `lost`. */
    toSend: () => contents(shape, state.draft, text, true),
    toShow: () => contents(shape, state.draft, text, false),

    /** These two throw if the other view cannot show the arguments. */
    async switchToJson() {
      const { lost, ...form } = contents(shape, state.draft, text, true);
      if (lost.length) throw Object.assign(new Error(LOST), { fields: lostFields(lost) });
      const { json } = await post(`page/forms/${tool.name}`, form);
      replace({ json: withMasks(shape, json) });
    },

    switchToFields() {
      JSON.parse(text.trim() || "{}"); // for an error that points at the text as it was typed
      const value = parse(text.trim() || "{}");
      if (!isObject(value)) throw new Error("The arguments must be an object");
      setState({ draft: draftOf(shape, value) });
    },
  };
}

export const LOST = "A secret is not kept when the page is reloaded. Type it again";

export const lostFields = (paths) =>
  Object.fromEntries(paths.map((path) => [path.join("."), LOST]));

const asText = (shape, { draft }) => pretty(contentsOf(shape, draft, false).value ?? {});

function contents(shape, draft, text, withSecrets) {
  if (text === undefined) {
    const { value, typed, lost } = contentsOf(shape, draft, withSecrets);
    return { arguments: JSON.stringify(value), typed, lost };
  }
  const value = shape.hasSecret ? parsedOrNot(text) : undefined;
  if (value === undefined) return { arguments: text, typed: [], lost: [] };
  const lost = [];

  function reveal(secret, path) {
    const node = isMask(secret) ? behind(secret) : { value: secret };
    if (!node) lost.push(path);
    return node?.value;
  }

  const whole = withSecrets ? mapSecrets(shape, value, reveal) : masked(shape, value);
  return { arguments: JSON.stringify(whole), typed: [], lost };
}

function withoutLongFiles(shape, text) {
  const value = shape.hasFile && text.length > LONG_BASE64 && parsedOrNot(text);
  if (!isObject(value)) return text;
  const short = pretty(withLabels(shape, value, LONG_BASE64));
  return short === pretty(value) ? text : short;
}

/** Undefined for what is not a JSON object, since nobody can tell where its secrets are. */
function withMasks(shape, text) {
  const value = parsedOrNot(text);
  if (!isObject(value)) return undefined;
  let found = false;
  const hidden = mapSecrets(shape, value, (secret) => {
    found ||= !isMask(secret);
    return isMask(secret) ? secret : hide({ value: secret });
  });
  // The box should keep its height, since the pointer may be on its way to the button below.
  return found ? JSON.stringify(hidden, null, text.includes("\n") ? 2 : 0) : text;
}
