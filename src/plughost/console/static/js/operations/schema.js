// From a JSON schema to the shape of a form.

import { isContainer, isObject, memberOf } from "../json.js";

export const MOST_DEPTH = 4;
const SECRET_NAME = new RegExp(
  "(?<!(page|next|continuation|cursor)[_-]?)token$|" +
    "(pass(word|wd|phrase)|secret|(api|access|private|secret)[_-]?key)s?$",
  "i",
);

/**
 * `kind` is text, number, choice, file, list, group, or json for what no plainer control can hold.
 * `secret` is for a control that is masked, and `hasSecret` also for one that holds such a control.
 * If only some members of a control's JSON are secret, `secretKeys` has their names.
 * `hasFile` is for a control that takes a file anywhere in it.
 */
export function shapeOf(schema, root = schema, name = "", depth = 0) {
  const plain = { ...resolved(schema, root), root, hasFile: hasFile(schema, root, new Set()) };
  const options = optionsOf(plain);
  const inner = (member, name) => shapeOf(member, root, name, depth + 1);

  if (options) return { ...plain, kind: "choice", options };
  if (isFile(plain)) return { ...plain, kind: "file" };
  if (depth < MOST_DEPTH && plain.type === "array" && plain.items && !plain.prefixItems) {
    const item = inner(plain.items, name);
    return { ...plain, kind: "list", item, hasSecret: item.hasSecret };
  }
  const takesAnyKeys =
    plain.additionalProperties !== false && !Object.keys(plain.properties ?? {}).length;
  if (depth < MOST_DEPTH && plain.type === "object" && !takesAnyKeys) {
    const required = Array.isArray(plain.required) ? plain.required : [];
    const names = new Set([...Object.keys(plain.properties ?? {}), ...required]);
    const members = [...names].map((name) => ({
      name,
      required: required.includes(name),
      shape: inner(memberOf(plain.properties, name), name),
    }));
    const hasSecret = members.some((member) => member.shape.hasSecret);
    return { ...plain, kind: "group", members, hasSecret };
  }
  const kind = { string: "text", integer: "number", number: "number" }[plain.type] ?? "json";
  const secretKeys = new Set();
  const isWhole = SECRET_NAME.test(name) || isSecret(schema, root, secretKeys, new Map());
  const secret = isWhole || secretKeys.size > 0;
  return { ...plain, kind, secret, hasSecret: secret, secretKeys: isWhole ? null : secretKeys };
}

/** The shape of a group's member, or undefined if it has none of that name. */
export const memberShape = (shape, name) => shape.members?.find((one) => one.name === name)?.shape;

export const optionsOf = (plain) =>
  plain.enum ?? ("const" in plain ? [plain.const] : plain.type === "boolean" && [true, false]);

/** The schema with its reference followed. A union has `choices`, and "this or null" is "this". */
export function resolved(schema, root, hops = 0) {
  if (!isObject(schema) || hops > MOST_DEPTH) return {};
  const { $ref, anyOf, oneOf, ...own } = schema;
  if ($ref) return { ...resolved(definition($ref, root), root, hops + 1), ...own };
  let all = anyOf ?? oneOf;
  if (Array.isArray(own.type)) {
    all ??= own.type.map((type) => ({ ...own, type }));
    delete own.type;
  }
  if (!all) return own;
  const choices = all.filter((option) => option.type !== "null");
  const inner = choices.length === 1 ? resolved(choices[0], root, hops + 1) : { choices };
  return { ...inner, ...own, nullable: choices.length < all.length };
}

export const isFile = (schema) => schema["x-file"] === true;

function hasFile(part, root, seen) {
  if (!isContainer(part) || seen.has(part)) return false;
  seen.add(part);
  const referred = typeof part.$ref === "string" && definition(part.$ref, root);
  return isFile(part) || [referred, ...Object.values(part)].some((one) => hasFile(one, root, seen));
}

const definition = (reference, root) => root.$defs?.[reference.split("/").pop()];

/** Whether all of such a value is secret. The names of members that are go into `keys`. */
function isSecret(part, root, keys, known) {
  if (!isContainer(part)) return false;
  if (known.has(part)) return known.get(part);
  known.set(part, false);
  const inner = (one) => isSecret(one, root, keys, known);
  const { properties, ...rest } = part;
  for (const [name, member] of Object.entries(properties ?? {})) {
    if (inner(member) || SECRET_NAME.test(name)) keys.add(name);
  }
  const referred = typeof part.$ref === "string" && definition(part.$ref, root);
  const below = [referred, ...Object.values(rest)].map(inner);
  known.set(part, part.format === "password" || part.writeOnly === true || below.includes(true));
  return known.get(part);
}
