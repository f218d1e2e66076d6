// JSON that stays as it was written. JavaScript would round a 64-bit ID, drop the zero of 19.90 and
// sort keys such as "907", and a person would then approve, or read, something else.

import { Attachment } from "./files.js";

const INTEGER_KEY = /([{,]\s*")(\d+"\s*:)/g;
const MARK = `${Math.random()}:`;

/** A number that a double would spell differently. */
class Numeral extends Number {
  constructor(text) {
    super(text);
    this.text = text;
  }

  toJSON() {
    return JSON.rawJSON(this.text);
  }
}

export const isNumber = (value) => typeof value === "number" || value instanceof Numeral;

export const isContainer = (value) =>
  typeof value === "object" && value !== null && !isNumber(value) && !(value instanceof Attachment);

export const isObject = (value) => isContainer(value) && !Array.isArray(value);

export const pretty = (value) => JSON.stringify(value, null, 2);

export const memberOf = (object, name) =>
  object && Object.hasOwn(object, name) ? object[name] : undefined;

/** An object whose keys keep the order of `entries`. */
export function ordered(entries) {
  const keys = [...new Set(entries.map(([key]) => key))];
  return new Proxy(Object.fromEntries(entries), { ownKeys: () => keys });
}

export function parse(text) {
  const marked = text.replace(INTEGER_KEY, (key, start, rest) => start + MARK + rest);
  const hasMarks = marked.length > text.length;
  return JSON.parse(marked, (key, value, context) => {
    if (typeof value === "number" && context && context.source !== String(value)) {
      return new Numeral(context.source);
    }
    if (!hasMarks || !isObject(value)) return value;
    return ordered(Object.entries(value).map(([name, one]) => [name.replace(MARK, ""), one]));
  });
}

/** Undefined for what is not JSON. */
export function parsedOrNot(text) {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}
