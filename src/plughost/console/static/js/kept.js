// State that lasts as long as the tab: across its pages, and across a reload.
// Whatever a value holds under a symbol stays in memory, since JSON leaves it out.

import { useLayoutEffect, useReducer } from "../vendor/preact-htm.js";
import { parsedOrNot } from "./json.js";

// Two consoles may be mounted on one site.
const PREFIX = `${location.pathname} `;
const WRITE_AFTER_MS = 300;

const values = new Map();
const unwritten = new Set();
const listeners = new Set();
let timer;

export function kept(key) {
  if (!values.has(key)) {
    const text = sessionStorage.getItem(PREFIX + key);
    values.set(key, text ? parsedOrNot(text) : undefined);
  }
  return values.get(key);
}

export function keep(key, value) {
  values.set(key, value);
  unwritten.add(key);
  timer ??= setTimeout(write, WRITE_AFTER_MS);
  for (const listener of [...listeners]) listener(key);
}

/** Drop every value whose key starts so. */
export function forget(start) {
  const stored = Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX));
  const keys = [...values.keys(), ...stored.map((key) => key.slice(PREFIX.length))];
  for (const key of keys) if (key.startsWith(start)) keep(key, undefined);
}

export function useKept(key, initial) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  useLayoutEffect(() => {
    const listener = (changed) => changed === key && redraw();
    listeners.add(listener);
    return () => listeners.delete(listener);
  }, [key]);
  return [kept(key) ?? initial, (value) => keep(key, value)];
}

function write() {
  timer = null;
  for (const key of unwritten) {
    sessionStorage.removeItem(PREFIX + key);
    try {
      const text = JSON.stringify(values.get(key));
      if (text) sessionStorage.setItem(PREFIX + key, text);
      unwritten.delete(key);
    } catch {
      // The storage is full. The value stays unwritten, so that leaving asks first.
    }
  }
}

addEventListener("pagehide", write);
addEventListener("beforeunload", (event) => {
  write();
  if (unwritten.size) event.preventDefault();
});
