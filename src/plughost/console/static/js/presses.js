// One press is one act. A double click, or a key held down, must not run a call twice, nor press
// whatever has appeared under the pointer meanwhile.

import { useEffect, useState } from "../vendor/preact-htm.js";

export const DOUBLE_PRESS_MS = 500;

export function ignoreRepeatedPresses() {
  function ignore(event) {
    event.preventDefault();
    event.stopPropagation();
  }
  const isOnce = ({ target }) => target.closest?.("button:not(.add, .more)");
  addEventListener("click", (event) => event.detail > 1 && isOnce(event) && ignore(event), true);
  addEventListener(
    "keydown",
    (event) => event.repeat && event.key === "Enter" && isOnce(event) && ignore(event),
    true,
  );
}

/** A class that keeps the pointer off a new button until a person can have seen it. */
export function useArming() {
  const [armed, setArmed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), DOUBLE_PRESS_MS);
    return () => clearTimeout(timer);
  }, []);
  return armed ? "" : "unarmed";
}

/** Key handler for a text area that acts as one line: Enter submits, Shift+Enter breaks. */
export function submitOnEnter(event) {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    if (!event.repeat) event.target.form.requestSubmit();
  }
}
