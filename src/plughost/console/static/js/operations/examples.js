// What a field takes, in words and by example.

import { isFile, MOST_DEPTH, optionsOf, resolved } from "./schema.js";

const LIMITS = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<" };
const MOST_EXAMPLES = 3;
const TEXTS = {
  date: "2030-01-31",
  time: "14:30:00",
  "date-time": "2030-01-31T14:30:00",
  duration: "PT1H30M",
};

export const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export function typeOf(shape) {
  const limits = Object.entries(LIMITS).flatMap(([key, sign]) =>
    key in shape ? `${sign} ${JSON.stringify(shape[key])}` : [],
  );
  const names = membersOf(shape, shape.root).map(nameOf);
  return [[...new Set(names)].join(" or "), ...limits].join(", ");
}

/** Texts that could be typed into a field whose type does not make that plain. */
export function examplesOf(shape) {
  if (!["text", "number", "json"].includes(shape.kind) || shape.hasFile) return [];
  if (Array.isArray(shape.examples) && !shape.secret)
    return shape.examples.slice(0, MOST_EXAMPLES).map(shown);
  if (shape.format === "duration") return ["01:30:00", TEXTS.duration, "P2D"];
  if (!shape.choices && !shape.prefixItems) return [];
  // A Decimal is published as a number or text, though it refuses words.
  if (typeOf({ choices: shape.choices, root: shape.root }) === "number or text") return ["19.90"];
  const samples = membersOf(shape, shape.root).map((one) => shown(sampleOf(one, shape.root, 0)));
  return [...new Set(samples)].slice(0, MOST_EXAMPLES);
}

const membersOf = (plain, root) => plain.choices?.map((one) => resolved(one, root)) ?? [plain];

function nameOf(plain) {
  if (isFile(plain)) return "file";
  if (plain.type !== "boolean" && optionsOf(plain)) return "choice";
  if (plain.type === "string") return plain.format ?? "text";
  if (plain.type === "array") return plain.prefixItems ? "tuple" : "list";
  return typeof plain.type === "string" ? plain.type : "JSON";
}

function sampleOf(schema, root, depth) {
  const [plain] = membersOf(resolved(schema, root), root);
  if (!plain || depth > MOST_DEPTH) return null;
  const inner = (member) => sampleOf(member, root, depth + 1);
  if (optionsOf(plain)) return optionsOf(plain)[0];
  switch (plain.type) {
    case "integer":
      return plain.minimum ?? 1;
    case "number":
      return plain.minimum ?? 2.5;
    case "array":
      return (plain.prefixItems ?? Array(Math.min(plain.minItems || 1, 4)).fill(plain.items)).map(
        inner,
      );
    case "object": {
      if (!plain.properties) return { key: inner(plain.additionalProperties) };
      const isNeeded = ([name, member]) => plain.required?.includes(name) || "const" in member;
      const needed = Object.entries(plain.properties).filter(isNeeded);
      return Object.fromEntries(needed.map(([name, member]) => [name, inner(member)]));
    }
    default:
      return TEXTS[plain.format] ?? "text";
  }
}
