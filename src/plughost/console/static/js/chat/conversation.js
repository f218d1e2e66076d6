// A conversation is the server's list of events, folded into the entries that the page shows.

import { useEffect, useReducer, useRef, useState } from "../../vendor/preact-htm.js";
import { get, post, stream } from "../api.js";

export function useConversation() {
  const [entries, apply] = useReducer(withEvent, []);
  const [busy, setBusy] = useState(false);
  const [draft, setDraft] = useState("");
  const id = useRef(sessionStorage.getItem("conversation"));
  const report = (error) => apply({ type: "error", message: error.message, hint: error.hint });

  function remember(conversation) {
    id.current = conversation;
    sessionStorage.setItem("conversation", conversation);
  }

  useEffect(() => {
    if (!id.current) return;
    get(`chat/${id.current}`).then(
      ({ events }) => [...events, { type: "done" }].forEach(apply),
      () => remember(""),
    );
  }, []);

  /** With no message, the model tries the last one again. */
  async function send(message) {
    let taken = false;
    setBusy(true);
    if (message) setDraft("");
    try {
      const body = JSON.stringify({ conversation: id.current || null, message });
      for await (const event of stream("chat", body)) {
        taken = true;
        if (event.type === "start") remember(event.conversation);
        apply(event);
      }
    } catch (error) {
      report(error);
    }
    apply({ type: "done" });
    setBusy(false);
    if (message && !taken) setDraft((typed) => typed || message);
  }

  return {
    entries,
    busy,
    draft,
    setDraft,
    waiting: entries.some((entry) => entry.approval),
    send,
    stop: () => post(`chat/${id.current}/stop`).catch(report),
    decide: (approval, approved) =>
      post(`approvals/${approval}`, JSON.stringify({ approved })).catch(report),
    clear() {
      remember("");
      apply({ type: "clear" });
    },
  };
}

function withEvent(entries, event) {
  const last = entries.at(-1);
  const { type, ...details } = event;
  const inCalls = (change) =>
    entries.map((entry) => (entry.type === "call" ? { ...entry, ...change(entry) } : entry));

  switch (type) {
    case "start":
      return event.again ? withoutFailedAttempt(entries) : entries;
    case "text":
      if (last?.type !== "text") return [...entries, event];
      return [...entries.slice(0, -1), { type, text: last.text + event.text }];
    case "approval":
    case "progress":
    case "result":
      return inCalls((call) => call.id === event.id && details);
    case "decision":
      return inCalls((call) => call.id === event.id && { ...details, approval: null });
    case "done":
      return inCalls(() => ({ approval: null, ended: true }));
    case "clear":
      return [];
    default:
      return [...entries, event];
  }
}

/** The model starts its last reply afresh, so the half of it that came goes with the error. */
function withoutFailedAttempt(entries) {
  const kept = entries.findLastIndex(({ type }) => !["text", "error", "stopped"].includes(type));
  return entries.slice(0, kept + 1);
}
