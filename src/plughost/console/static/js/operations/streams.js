// A form's call of an operation that streams. It lasts only as long as the page reads it.
//
// Its run has `streams` and a `count`, and in the end `ok`, or else `stopped`. The latest items
// and the failure are only in memory. An item is parsed only once it is shown, or a slow machine
// would fall ever further behind.

import { failedEnvelope, linesOf } from "../api.js";
import { parse } from "../json.js";

const MOST_ITEMS = 1000;
const MOST_CHARACTERS = 32_000_000;
const DRAW_AFTER_MS = 150;
const ITEM = '{"ok":true,';
const CUT_OFF = {
  code: "unreachable",
  message: "The connection was lost before the stream had ended.",
  hint: "That stops the operation. Run it again when the server answers.",
};

export const RECEIVED = Symbol("received");

const readings = new Map();

export const isBeingRead = (id) => readings.has(id);

export const stopReading = (id) => readings.get(id)?.abort();

/** Resolves to the envelope of the failure, if there is one. */
export async function readStream(id, order, update) {
  const reading = new AbortController();
  const latest = [];
  let [count, characters, timer, reference] = [0, 0];

  function draw(news, failure) {
    clearTimeout(timer);
    timer = null;
    update({ count, reference, ...news, [RECEIVED]: { items: [...latest], failure } });
    return failure;
  }

  function add(line) {
    if (!count) reference = parse(line).meta.correlation_id;
    latest.push({ number: ++count, line });
    characters += line.length;
    while (latest.length > MOST_ITEMS || (characters > MOST_CHARACTERS && latest.length > 1)) {
      characters -= latest.shift().line.length;
    }
    timer ??= setTimeout(draw, DRAW_AFTER_MS);
  }

  readings.set(id, reading);
  let error = CUT_OFF;
  try {
    const request = { method: "POST", body: JSON.stringify(order), signal: reading.signal };
    for await (const line of linesOf(`page/streams/${id}`, request)) {
      if (!line.startsWith(ITEM)) {
        const last = parse(line);
        return last.done ? draw({ ok: true }) : draw({ ok: false }, last);
      }
      add(line);
    }
  } catch (raised) {
    if (raised.code !== "unreachable") error = raised;
  } finally {
    readings.delete(id);
  }
  if (reading.signal.aborted) return draw({ stopped: true });
  return draw({ ok: false }, failedEnvelope(error));
}

// A browser may keep the requests of a page that it has left, or fail them just before it leaves.
for (const leaving of ["beforeunload", "pagehide"]) {
  addEventListener(leaving, () => readings.forEach((reading) => reading.abort()));
}
