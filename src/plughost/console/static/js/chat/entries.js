// A conversation's events, folded into the entries that the page shows.

/** An entry's `at` is the number of its first event. A call is `ended` once its turn is over. */
export function entriesOf(events, open) {
  let entries = [];
  const calls = new Map();

  function endCalls(lost) {
    for (const call of calls.values()) Object.assign(call, { approval: null, ended: true, lost });
    calls.clear();
  }

  events.forEach((event, at) => {
    const { type, ...details } = event;
    if (type === "start") {
      endCalls();
      if (event.again) entries = withoutFailedAttempt(entries);
    } else if (type === "approval" && event.caller) {
      // A plugin's own call has a card only for its approval. No result comes for it.
      entries.push({ ...event, type: "call", confirm: true, ended: true, at });
      calls.set(event.id, entries.at(-1));
    } else if (["approval", "decision", "result"].includes(type)) {
      Object.assign(calls.get(event.id) ?? {}, { approval: null }, details);
    } else {
      entries.push({ ...event, at });
      if (type === "call") calls.set(event.id, entries.at(-1));
      if (event.lost) endCalls(true);
    }
  });
  if (!open) endCalls();
  return entries;
}

/** The model starts its last reply afresh, so the half of it that came goes with the error. */
function withoutFailedAttempt(entries) {
  const kept = entries.findLastIndex(({ type }) => !["text", "error", "stopped"].includes(type));
  return entries.slice(0, kept + 1);
}
