import { useEffect, useLayoutEffect, useRef, useState } from "../vendor/preact-htm.js";
import { RETRY_MS } from "./api.js";

/**
 * The outcome of `load()`, as `{data, error}`. It runs again when `inputs` change, after `delay`
 * milliseconds, and then `every` so many while the tab is in view. Old data stays until new comes,
 * and a failure that may pass is tried again.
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
      if (next.error?.mayPass || next.error?.code === "proxy")
        timer = setTimeout(refreshIfInView, RETRY_MS);
      else if (every) timer = setTimeout(refreshIfInView, every);
    }

    function refreshIfInView() {
      if (document.hidden) timer = setTimeout(refreshIfInView, RETRY_MS);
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
  useLayoutEffect(() => {
    addEventListener(name, listener);
    return () => removeEventListener(name, listener);
  }, [name, listener]);
}

/** Properties for a box. When the control that has the keyboard's focus goes, the nearest gets it. */
export function useHeldFocus() {
  const path = useRef([]);
  useLayoutEffect(() => {
    const [last] = path.current;
    if (!last || last.isConnected || document.activeElement !== document.body) return;
    const around = path.current.find((element) => element.isConnected);
    path.current = [];
    around.querySelector("input, textarea, select, button")?.focus({ preventScroll: true });
  });

  function onfocusin(event) {
    path.current = event.target.matches(":focus-visible") ? event.composedPath() : [];
  }
  return { onfocusin };
}
