import { useEffect, useState } from "../vendor/preact-htm.js";

/**
 * The outcome of `load()`, as `{data, error}`. It runs again when `inputs` change, after `delay`
 * milliseconds, and then `every` so many while the tab is in view. Old data stays until new comes.
 */
export function useLoaded(load, inputs, { every, delay = 0 } = {}) {
  const [outcome, setOutcome] = useState({});
  useEffect(() => {
    let wanted = true;
    let timer = setTimeout(refresh, delay);

    async function refresh() {
      const next = await load().then(
        (data) => ({ data, error: null }),
        (error) => ({ error }),
      );
      if (!wanted) return;
      setOutcome((previous) => ({ ...previous, ...next }));
      if (every) timer = setTimeout(refreshIfInView, every);
    }

    function refreshIfInView() {
      if (document.hidden) timer = setTimeout(refreshIfInView, every);
      else refresh();
    }

    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, inputs);
  return outcome;
}

export function useWindowEvent(name, listener) {
  useEffect(() => {
    addEventListener(name, listener);
    return () => removeEventListener(name, listener);
  }, [name, listener]);
}

/** Key handler for a text area that acts as one line: Enter submits, Shift+Enter breaks. */
export function submitOnEnter(event) {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
}
