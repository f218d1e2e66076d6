// From a JSON schema to the shape of a form, and between a form's draft and the arguments.
//
// A draft mirrors the shape: text for a control, an array for a list, an object for a group,
// null for null, and undefined for whatever is left alone.

import { isNumberText, isObject, parse, pretty } from "../json.js";

const MOST_DEPTH = 4;

/** `kind` is text, number, choice, list, group, or json for what no plainer control can hold. */
export function shapeOf(schema, root = schema, depth = 0) {
  const plain = resolved(schema, root);
  const options =
    plain.enum ?? ("const" in plain ? [plain.const] : plain.type === "boolean" && [true, false]);
  const inner = (member) => shapeOf(member, root, depth + 1);

  if (options) return { ...plain, kind: "choice", options };
  if (plain.type === "string") return { ...plain, kind: "text" };
  if (plain.type === "integer" || plain.type === "number") return { ...plain, kind: "number" };
  if (depth < MOST_DEPTH && plain.type === "array" && plain.items && !plain.prefixItems) {
    return { ...plain, kind: "list", item: inner(plain.items) };
  }
  const takesAnyKeys =
    plain.additionalProperties !== false && !Object.keys(plain.properties ?? {}).length;
  if (depth < MOST_DEPTH && plain.type === "object" && !takesAnyKeys) {
    const members = Object.entries(plain.properties ?? {}).map(([name, member]) => ({
      name,
      required: plain.required?.includes(name) ?? false,
      shape: inner(member),
    }));
    return { ...plain, kind: "group", members };
  }
  return { ...plain, kind: "json" };
}

/** The schema with its reference followed, and "this or null" reduced to "this". */
function resolved(schema, root, hops = 0) {
  if (!isObject(schema) || hops > MOST_DEPTH) return {};
  const { $ref, anyOf, ...own } = schema;
  if ($ref) return { ...resolved(root.$defs?.[$ref.split("/").pop()], root, hops + 1), ...own };
  const others = anyOf?.filter((option) => option.type !== "null");
  if (others?.length !== 1) return own;
  return { ...resolved(others[0], root, hops + 1), ...own, nullable: anyOf.length > 1 };
}

/** The value that a draft stands for; undefined leaves the argument out. */
export function valueOf(shape, draft, required = true) {
  if (draft === undefined) {
    if (!required) return undefined;
    return shape.nullable ? null : { list: [], group: {} }[shape.kind];
  }
  if (draft === null) return null;
  switch (shape.kind) {
    case "group":
      return Object.fromEntries(
        shape.members.map((one) => [
          one.name,
          valueOf(one.shape, memberOf(draft, one.name), one.required),
        ]),
      );
    case "list":
      return draft.map((item) => valueOf(shape.item, item) ?? blankItem(shape.item, item));
    case "text":
      return draft;
    case "number":
      // What is not a number goes as it was typed, and the server says what is wrong with it.
      return isNumberText(draft.trim()) ? parse(draft) : draft;
    default:
      return jsonOrText(draft);
  }
}

/** The reverse of `valueOf`. Throws if the form has no place for some of the value. */
export function draftOf(shape, value) {
  const text = JSON.stringify(value);
  const refuse = () => {
    throw new Error(`it has no place for ${text.slice(0, 60)}`);
  };
  if (shape.kind === "json") return pretty(value);
  if (value === null) return shape.nullable ? null : refuse();
  switch (shape.kind) {
    case "group": {
      const shapeFor = (name) => shape.members.find((one) => one.name === name)?.shape ?? refuse();
      const entries = isObject(value) ? Object.entries(value) : refuse();
      return Object.fromEntries(
        entries.map(([name, member]) => [name, draftOf(shapeFor(name), member)]),
      );
    }
    case "list":
      return Array.isArray(value) ? value.map((item) => draftOf(shape.item, item)) : refuse();
    case "choice":
      return shape.options.some((option) => JSON.stringify(option) === text) ? text : refuse();
    default:
      if (typeof value === "string") return value;
      return shape.kind === "number" && isNumberText(text) ? text : refuse();
  }
}

export const memberOf = (draft, name) =>
  draft && Object.hasOwn(draft, name) ? draft[name] : undefined;

const blankItem = (shape, draft) =>
  shape.kind === "text" && !shape.nullable && !draft ? "" : null;

function jsonOrText(draft) {
  try {
    return parse(draft);
  } catch {
    return draft;
  }
}

/** The faults of controls that hold broken JSON, by path, as the server would name them. */
export function jsonFaults(shape, draft, path = []) {
  if (draft == null) return [];
  if (shape.kind === "list")
    return draft.flatMap((item, at) => jsonFaults(shape.item, item, [...path, at]));
  if (shape.kind === "group") {
    return shape.members.flatMap((one) =>
      jsonFaults(one.shape, memberOf(draft, one.name), [...path, one.name]),
    );
  }
  // A bare word is taken as a string; an opening bracket or quote promises JSON.
  const broken = shape.kind === "json" && /^\s*["[{]/.test(draft) && jsonOrText(draft) === draft;
  return broken ? [[path.join("."), "is not valid JSON"]] : [];
}

export const asJsonText = (shape, draft) => pretty(valueOf(shape, draft) ?? {});
