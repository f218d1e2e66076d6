// The files that were picked for a form stay in this module's memory. All else holds a label in
// their place, `{name, media_type, size, picked}`, and so can be shown and stored.

import { Attachment, bytesOf } from "../files.js";
import { bytes, count } from "../format.js";
import { isObject, ordered } from "../json.js";
import { memberShape } from "./schema.js";
import { masked } from "./secrets.js";

const KEYS = ["name", "media_type", "base64"];
const PICKED = /file-[0-9a-f]{16}/g;
const JSON_AROUND_A_FILE = JSON.stringify({ name: "", media_type: "", base64: "" }).length;

const NOT_KEPT = "A file is not kept when the page is reloaded. Choose it again";

const files = new Map();

export function labelFor(file) {
  const digits = [...crypto.getRandomValues(new Uint8Array(8))];
  const picked = `file-${digits.map((one) => one.toString(16).padStart(2, "0")).join("")}`;
  files.set(picked, file);
  return { name: file.name, media_type: file.type, size: file.size, picked };
}

export const isLabel = (value) =>
  isObject(value) && typeof value.picked === "string" && typeof value.name === "string";

/** Why these files cannot be sent, if they cannot. */
export function faultOf(ids, mostBytes) {
  if (!ids.every((id) => files.has(id))) return NOT_KEPT;
  const asJson = ({ name, type, size }) =>
    JSON_AROUND_A_FILE + new Blob([name, type]).size + Math.ceil(size / 3) * 4;
  const size = ids.reduce((sum, id) => sum + asJson(files.get(id)), 0);
  if (size <= mostBytes) return undefined;
  const subject = ids.length === 1 ? "The file is" : "Together, the files are";
  return (
    `${subject} too large: ${count(size)} bytes as base64, over the limit of ${count(mostBytes)}. ` +
    `Choose less than ${bytes(Math.floor(mostBytes * 0.75))}, or raise limits.input_bytes in the settings`
  );
}

/** The files that the JSON of some arguments has labels of. */
export const pickedIn = (shape, text) => (shape.hasFile && text.match(PICKED)) || [];

/** The files as the server takes them. */
export async function contentsOfFiles(ids) {
  const entry = async (id) => {
    const { name, type } = files.get(id);
    return [id, { name, media_type: type, base64: await base64Of(files.get(id)) }];
  };
  return Object.fromEntries(await Promise.all(ids.map(entry)));
}

function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(";base64,")[1] ?? "");
    reader.onerror = () =>
      reject(new Error(`${file.name} cannot be read, and may have changed. Choose it again`));
    reader.readAsDataURL(file);
  });
}

/** A JSON value with a label for each file that is written out in it, from `shortest` base64 up. */
export function withLabels(shape, value, shortest = 0) {
  return mapFiles(shape, value, (file) => (file.base64?.length >= shortest ? taken(file) : file));
}

/** A shape's default, for reading: without its secrets, and with no base64. */
export const defaultOf = (shape) =>
  mapFiles(shape, masked(shape, shape.default), (file) => new Attachment(file));

function mapFiles(shape, value, change) {
  if (!shape?.hasFile) return value;
  if (Array.isArray(value)) return value.map((item) => mapFiles(shape.item, item, change));
  if (!isObject(value)) return value;
  if (shape.kind === "file") return change(value);
  const entry = ([key, member]) => [key, mapFiles(memberShape(shape, key), member, change)];
  return ordered(Object.entries(value).map(entry));
}

/** What is no proper file stays, for the server to say what is wrong with it. */
function taken(value) {
  const isProper = ([key, text]) => KEYS.includes(key) && typeof text === "string";
  if (!Object.entries(value).every(isProper)) return value;
  try {
    return labelFor(
      new File([bytesOf(value.base64)], value.name ?? "", { type: value.media_type }),
    );
  } catch {
    return value;
  }
}
