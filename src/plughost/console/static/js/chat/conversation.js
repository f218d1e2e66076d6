// The tab's conversation: a copy of the server's list of events, which the page keeps in step.
// If the server no longer has the list, the copy goes along with the next message.

import { useEffect, useMemo } from "../../vendor/preact-htm.js";
import { linesOf, newId, pause, post, RETRY_MS, unreachable } from "../api.js";
import { parse } from "../json.js";
import { forget, keep, kept, useKept } from "../kept.js";
import { learnOperations, storable } from "./secrets.js";

export const DRAFT = "chat draft";
const STORED = "chat events";
const LIVE = "chat";
const NOT_SENT = {
  message: "That did not reach the server.",
  hint: "It answers now, so try again.",
};
const RESTARTED = {
  type: "error",
  message: "The server lost this answer before it was finished. It may have been restarted.",
  retry: true,
  lost: true,
};

/**
 * `open` is for a turn whose end has not been heard of, and `outgoing` is the message that stays in
 * the box until the server has it. `trouble` is why the events do not come, and `refusal` why the
 * last request failed. `approved` has the calls of this turn that were approved here. `progress`
 * and `waiting` come from events that are not kept.
 */
let state = { ...fresh(), ...kept(STORED) };
let knowsOperations = false;
let following = 0;

export function useConversation(tools) {
  useKept(LIVE);
  useEffect(() => {
    if (state.events.length || state.outgoing || state.open) follow(0);
  }, []);
  useMemo(() => {
    learnOperations(tools ?? []);
    knowsOperations ||= Boolean(tools);
  }, [tools]);
  return { ...state, busy: state.open || state.sending, send, stop, decide, clear };
}

function fresh() {
  return { id: newId(), events: [], open: false, approved: [], progress: {} };
}

function update(news) {
  state = { ...state, ...news };
  keep(LIVE, undefined);
  const { id, open, outgoing, approved, events } = state;
  // Until the operations are known, nobody can tell which arguments are secrets.
  if (!knowsOperations) return;
  keep(STORED, { toJSON: () => ({ id, open, outgoing, approved, events: storable(events) }) });
}

/** With no message, the model tries the last one again. */
async function send(message) {
  if (state.open || state.sending) return;
  const { id, events } = state;
  const ask = (more) => post(`page/chats/${id}`, { message, seen: events.length, ...more });
  update({
    sending: true,
    refusal: null,
    outgoing: message && { text: message, at: events.length },
  });
  const refusal = await ask()
    .catch((error) => {
      if (error.code !== "not_found") throw error;
      return ask({ events: storable(events) });
    })
    .then(
      () => null,
      (error) => error,
    );
  if (state.id !== id) return;
  update({ sending: false, open: !refusal, refusal });
  // Also after a failure, since the message may have arrived all the same.
  follow(refusal ? 0 : Math.max(0, events.length - 1));
}

/** Take the events from number `start` on, until the turn is done or a later call takes over. */
async function follow(start) {
  const mine = ++following;
  while (mine === following) {
    try {
      for await (const line of linesOf(`page/chats/${state.id}?start=${start}`)) {
        if (mine !== following) return;
        const event = parse(line);
        take(event, start);
        if (event.type === "done") return;
      }
      throw unreachable();
    } catch (trouble) {
      if (mine !== following) return;
      if (trouble.code === "not_found") {
        const events = [...state.events, ...(state.open ? endOfLostTurn() : [])];
        update({ events, trouble: null, refusal: settled(state.refusal) });
        return take({ type: "done" });
      }
      update({ trouble });
      await pause(RETRY_MS);
      // The last event may be a text that has grown since.
      if (start) start = Math.max(0, state.events.length - 1);
    }
  }
}

/** A call that was approved here may have run, even if the server never said so. */
function endOfLostTurn() {
  const unfinished = (id) => !state.events.some((one) => one.type === "result" && one.id === id);
  const decisions = state.approved.filter(unfinished);
  return [...decisions.map((id) => ({ type: "decision", id, approved: true })), RESTARTED];
}

/** Now that the server answers again, and has nothing new, a request in doubt did not arrive. */
const settled = (refusal) => (refusal?.mayPass ? NOT_SENT : refusal);

function take(event, start) {
  const { events } = state;
  const last = events.at(-1);
  switch (event.type) {
    case "replay": {
      const all = [...events.slice(0, start), ...event.events];
      const refusal = all.length > events.length ? null : settled(state.refusal);
      update({ events: all, open: event.busy, trouble: null, refusal });
      return clearDraftIfSent();
    }
    case "done":
      return update({ open: false, approved: [], waiting: null, progress: {} });
    case "waiting":
      return update({ waiting: event.message });
    case "progress":
      return update({ progress: { ...state.progress, [event.id]: event } });
    default:
      if (event.type !== "text" || last?.type !== "text") {
        return update({ events: [...events, event], waiting: null });
      }
      return update({ events: events.with(-1, { ...last, text: last.text + event.text }) });
  }
}

function clearDraftIfSent() {
  if (!state.outgoing) return;
  const { text, at } = state.outgoing;
  if (!state.events.slice(at).some((event) => event.type === "user" && event.text === text)) return;
  const draft = kept(DRAFT) ?? "";
  if (draft.startsWith(text)) keep(DRAFT, draft.slice(text.length));
  update({ outgoing: null });
}

function stop() {
  update({ refusal: null });
  post(`chat/${state.id}/stop`).catch((refusal) => state.open && update({ refusal }));
}

function decide(call, approved) {
  if (approved) update({ approved: [...state.approved, call.id] });
  return post(`approvals/${call.approval}`, { approved });
}

function clear() {
  following++;
  forget("match ");
  state = fresh();
  update({});
}
