// What has been filled in. A draft is a tree whose nodes say what they are, so that it can still
// be shown when the operation's schema has changed:
//
//   {}                left alone             {items: [node]}           a list
//   {text}            typed, to be read      {members: {name: node}}   a group
//   {value}           exactly this JSON      {mask}                    a secret
//
// A file is the `value` of its label. An item has a `key`, and any node may have a fault. An edit
// replaces the nodes on its way to the root, so their faults go, and the others stay with their rows.

import { newId } from "../api.js";
import { isObject, memberOf, ordered } from "../json.js";
import { withLabels } from "./picked.js";
import { memberShape } from "./schema.js";
import { behind, hide, isMask, MASK } from "./secrets.js";

export const FAULT = Symbol("fault");

const GONE = {
  kind: "json",
  description: "The operation no longer takes this. Empty it to go on.",
};

export const isBlank = (node) =>
  !["text", "value", "items", "members", "mask"].some((tag) => tag in node);

export const newItem = (node = {}) => ({ ...node, key: newId() });

/** Whether a group's fields are on show. Otherwise it is left out, or null. */
export const isOpen = (shape, node, required) =>
  Boolean(node.members) || (required && !shape.nullable);

/** A group's members, and those that are filled in though the schema no longer has them. */
export function membersOf(shape, node) {
  const isLeftOver = ([name, member]) => !isBlank(member) && !memberShape(shape, name);
  const leftOver = Object.entries(node.members ?? {}).filter(isLeftOver);
  return [...shape.members, ...leftOver.map(([name]) => ({ name, required: false, shape: GONE }))];
}

/** The one value that a required field can have, as the tag of a model. It need not be chosen. */
export const onlyOption = (shape, required) =>
  required && !shape.nullable && shape.options?.length === 1 ? shape.options[0] : undefined;

/** A list or a group that the schema no longer has becomes plain JSON. */
export function fitted(shape, node = {}) {
  const fits = node.items ? shape.kind === "list" : !node.members || shape.kind === "group";
  return fits ? node : { value: plain(node), [FAULT]: node[FAULT] };
}

function plain(node) {
  if (node.items) return node.items.map(plain);
  if (!node.members) return node.text ?? node.value;
  return ordered(Object.entries(node.members).map(([name, member]) => [name, plain(member)]));
}

/**
 * The `value` of a draft, the paths in it of `typed` text, and those of secrets that are `lost`.
 * Without `withSecrets`, each is a mask.
 */
export function contentsOf(root, draft, withSecrets) {
  const [typed, lost] = [[], []];

  function valueOf(shape, given, path, required) {
    let node = fitted(shape, given);
    if (node.mask) {
      if (!withSecrets) return MASK;
      if (!behind(node.mask)) lost.push(path);
      node = behind(node.mask) ?? {};
    }
    if ("value" in node) return node.value;
    if ("text" in node) {
      typed.push(path);
      return node.text;
    }
    if (node.items) {
      const blank = shape.item.kind === "text" && !shape.item.nullable ? "" : null;
      return node.items.map(
        (item, at) =>
          valueOf(shape.item, item, [...path, at], true) ?? (isBlank(item) ? blank : null),
      );
    }
    if (shape.kind === "group" && isOpen(shape, node, required)) {
      const entry = ({ name, shape, required }) => [
        name,
        valueOf(shape, memberOf(node.members, name), [...path, name], required),
      ];
      return ordered(membersOf(shape, node).map(entry));
    }
    if (required && shape.nullable) return null;
    return required && shape.kind === "list" ? [] : onlyOption(shape, required);
  }

  return { value: valueOf(root, draft, [], true), typed, lost };
}

/** The draft of a JSON value. Throws if the form has no place for some of it. */
export function draftOf(shape, value) {
  if (shape.secret && value !== null) return { mask: isMask(value) ? value : hide({ value }) };
  if (shape.kind === "file") return { value: withLabels(shape, value) };
  if (shape.kind === "list" && Array.isArray(value)) {
    return { items: value.map((item) => newItem(draftOf(shape.item, item))) };
  }
  if (shape.kind !== "group" || !isObject(value)) return { value };
  const members = Object.entries(value).map(([name, member]) => {
    const place = memberShape(shape, name);
    if (!place) throw new Error(`it has no place for ${JSON.stringify(name.slice(0, 60))}`);
    return [name, draftOf(place, member)];
  });
  return { members: Object.fromEntries(members) };
}

/** A group that starts as its default is. A secret's default is only published as stars. */
export function seeded(shape) {
  const given = shape.members.filter(
    (one) => !one.shape.hasSecret && memberOf(shape.default, one.name) !== undefined,
  );
  const node = (one) => [one.name, draftOf(one.shape, shape.default[one.name])];
  try {
    return { members: Object.fromEntries(given.map(node)) };
  } catch {
    return { members: {} };
  }
}

/** The draft with just these faults: pairs of a dotted path, as in `rooms.0.name`, and a problem. */
export function withFaults(shape, given, faults, required = true) {
  const node = { ...fitted(shape, given) };
  const below = (step) =>
    faults.flatMap(([path, problem]) =>
      `${path}.`.startsWith(`${step}.`) ? [[path.slice(`${step}.`.length), problem]] : [],
    );
  const isGroup = shape.kind === "group" && (node.members || isBlank(node));
  let own = faults.find(([path]) => !path);

  if (node.items) {
    node.items = node.items.map((item, at) => withFaults(shape.item, item, below(at)));
  } else if (isGroup && isOpen(shape, node, required)) {
    const entry = ({ name, shape, required }) => [
      name,
      withFaults(shape, memberOf(node.members, name), below(name), required),
    ];
    node.members = { ...node.members, ...Object.fromEntries(membersOf(shape, node).map(entry)) };
  } else {
    // A plain control also answers for the paths below its own, which have no control.
    own ??= faults[0];
  }
  return { ...node, [FAULT]: own && (own[0] ? `at ${own[0]}: ${own[1]}` : own[1]) };
}
