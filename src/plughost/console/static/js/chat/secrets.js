// The secrets in a model's calls: masked on a card, and left out of what the tab stores.

import { withAttachments } from "../files.js";
import { shapeOf } from "../operations/schema.js";
import { mapSecrets, MASK, masked } from "../operations/secrets.js";

const MOST_STORED_CHARACTERS = 20_000;
const NOT_KEPT = "(not kept)";

/** Also of operations that are gone, since their calls are still on show. */
const tools = new Map();
const stored = new WeakMap();

export function learnOperations(current) {
  for (const tool of current) tools.set(tool.name, tool);
}

/** Undefined if nobody can tell where the call's secrets are. */
function shapeFor(call) {
  const tool = call.tool ?? tools.get(call.name);
  const shape = tool ? shapeOf(tool.input_schema) : undefined;
  return shape?.hasSecret && typeof call.arguments === "string" ? undefined : shape;
}

export function maskedArguments(call) {
  if (call.isStored) return call.arguments;
  const shape = shapeFor(call);
  return shape ? masked(shape, call.arguments) : MASK;
}

/** The events without secrets, files' contents, large results, or results that may repeat a secret. */
export function storable(events) {
  const withSecrets = new Set();
  return events.map((event) => {
    if (!stored.has(event)) stored.set(event, storedForm(event, withSecrets.has(event.id)));
    if (stored.get(event).hadSecrets) withSecrets.add(event.within ?? event.id);
    return stored.get(event);
  });
}

function storedForm(event, followsSecret) {
  if ("arguments" in event && !event.isStored) {
    const shape = shapeFor(event);
    // A mask is not left in its place, since a model would send that as the secret.
    const rest = shape ? mapSecrets(shape, event.arguments, () => undefined) : NOT_KEPT;
    return { ...event, arguments: rest, isStored: true, hadSecrets: shape?.hasSecret };
  }
  if (!event.envelope) return event;
  const { data, error, meta } = withAttachments(event.envelope);
  if (!followsSecret && JSON.stringify(data).length <= MOST_STORED_CHARACTERS) return event;
  const envelope = { ...event.envelope, data: data === null ? null : NOT_KEPT };
  envelope.meta = { ...meta, files: undefined };
  if (followsSecret) {
    envelope.error = error && { code: error.code, message: NOT_KEPT };
    envelope.meta = { correlation_id: meta.correlation_id, duration_ms: meta.duration_ms };
  }
  return { ...event, envelope };
}
