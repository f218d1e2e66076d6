// What is typed into a secret field stays in this module's memory. All else holds a mask in its
// place, and so can be shown and stored.

import { isObject, ordered } from "../json.js";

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

/** A JSON value with each secret in it replaced by `change(secret, path)`. */
export function mapSecrets(shape, value, change, path = []) {
  if (!shape?.hasSecret || value === null) return value;
  if (shape.secret) return change(value, path);
  const inner = (shape, member, step) => mapSecrets(shape, member, change, [...path, step]);
  if (Array.isArray(value)) return value.map((item, at) => inner(shape.item, item, at));
  if (!isObject(value)) return value;
  const shapeFor = (name) => shape.members?.find((member) => member.name === name)?.shape;
  return ordered(Object.entries(value).map(([key, one]) => [key, inner(shapeFor(key), one, key)]));
}

export const masked = (shape, value) => mapSecrets(shape, value, () => MASK);
