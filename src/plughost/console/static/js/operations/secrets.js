// What is typed into a secret field stays in this module's memory. All else holds a mask in its
// place, and so can be shown and stored.

import { isContainer, isObject, ordered } from "../json.js";
import { memberShape } from "./schema.js";

export const MASK = "••••••••";

const hidden = new Map();

export function hide(node) {
  const mask = `${MASK} ${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;
  hidden.set(mask, node);
  return mask;
}

/** The draft's node behind a mask. After a reload there is none. */
export const behind = (mask) => hidden.get(mask);

export const isMask = (value) => typeof value === "string" && value.startsWith(MASK);

/** A JSON value with each secret in it replaced by `change(secret, path, shape)`. */
export function mapSecrets(shape, value, change, path = []) {
  if (!shape?.hasSecret || value === null) return value;
  if (shape.secret) return change(value, path, shape);
  const inner = (shape, member, step) => mapSecrets(shape, member, change, [...path, step]);
  if (Array.isArray(value)) return value.map((item, at) => inner(shape.item, item, at));
  if (!isObject(value)) return value;
  const entry = ([key, member]) => [key, inner(memberShape(shape, key), member, key)];
  return ordered(Object.entries(value).map(entry));
}

/** For reading: whatever is known to be no secret stays. */
export function masked(shape, value) {
  return mapSecrets(shape, value, (secret, path, { secretKeys }) => {
    if (!isContainer(secret)) return secret === "" ? "" : MASK;
    return secretKeys || !Object.keys(secret).length ? withoutKeys(secret, secretKeys) : MASK;
  });
}

function withoutKeys(value, keys) {
  if (Array.isArray(value)) return value.map((item) => withoutKeys(item, keys));
  if (!isObject(value)) return value;
  const entry = ([key, member]) => [key, keys.has(key) ? MASK : withoutKeys(member, keys)];
  return ordered(Object.entries(value).map(entry));
}
