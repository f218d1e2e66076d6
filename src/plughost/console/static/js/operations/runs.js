// A form's latest call. The server runs it under an ID, so the page can leave and ask again.
//
// A run has `at`, and then `ok` with an envelope, or `lost` if the server has no record of it.
// `trouble` is why the page cannot hear of it just now.

import { useEffect } from "../../vendor/preact-htm.js";
import { failedEnvelope, get, newId, pause, post, RETRY_MS } from "../api.js";
import { keep, kept, useKept } from "../kept.js";
import { isBeingRead, readStream } from "./streams.js";

const MOST_STORED_CHARACTERS = 100_000;
const IN_MEMORY = Symbol("envelope");
const TROUBLE = Symbol("trouble");

const following = new Set();

export function useRun(place) {
  const key = `${place} run`;
  const [run] = useKept(key);

  useEffect(() => {
    if (run?.streams) {
      if (isRunning(run) && !isBeingRead(run.id)) keep(key, { ...run, stopped: true });
    } else if (run && !envelopeOf(run) && !run.lost && !following.has(run.id)) follow(key, run.id);
  }, [key]);

  /** Resolves to the envelope, if there is one. `instance` is that of the server. */
  function start(order, { instance, hasSecret, streams }) {
    const id = newId();
    keep(key, { id, at: Date.now(), instance, hasSecret, streams });
    if (!streams) return follow(key, id, order);
    return readStream(
      id,
      order,
      (news) => kept(key)?.id === id && keep(key, { ...kept(key), ...news }),
    );
  }

  return [run && { ...run, envelope: envelopeOf(run), trouble: run[TROUBLE] }, start];
}

export const isRunning = (run) => Boolean(run) && run.ok === undefined && !run.lost && !run.stopped;

/** As the store has it now, and not as it was when last drawn. */
export const latestRun = (place) => kept(`${place} run`);

const envelopeOf = (run) => run.envelope ?? run[IN_MEMORY];

async function follow(key, id, order) {
  const isCurrent = () => kept(key)?.id === id;
  const update = (news) => isCurrent() && keep(key, { ...kept(key), [TROUBLE]: null, ...news });

  function settle(envelope) {
    // A result may repeat a secret. One that is not stored is fetched again after a reload.
    const isStored =
      !kept(key)?.hasSecret &&
      !envelope.meta.files &&
      JSON.stringify(envelope).length <= MOST_STORED_CHARACTERS;
    update({ ok: envelope.ok, [isStored ? "envelope" : IN_MEMORY]: envelope });
    return envelope;
  }

  following.add(id);
  try {
    for (let sending = Boolean(order); isCurrent(); sending = false) {
      try {
        const answer = await (sending ? post(`page/runs/${id}`, order) : ask(id, kept(key)));
        if (answer.lost) return void update(answer);
        if (!answer.running) return settle(answer);
        update({ arrived: true });
      } catch (error) {
        if (sending && !error.mayPass) return settle(failedEnvelope(error));
        update({ [TROUBLE]: error });
        await pause(RETRY_MS);
      }
    }
  } finally {
    following.delete(id);
  }
}

async function ask(id, run) {
  try {
    return await get(`page/runs/${id}`, {}, { exact: true });
  } catch (error) {
    if (error.code !== "not_found") throw error;
    const { instance } = await get("info");
    const neverArrived = instance === run.instance && !run.arrived && run.ok === undefined;
    return { lost: neverArrived ? "not run" : "unknown" };
  }
}
