// The server's JSON API, and the token that opens it.

import { parse } from "./json.js";

export const appName = document.querySelector("meta[name=application-name]").content;

// The server answers, or sends a sign of life, every two seconds.
const SILENCE_MS = 8000;
const SLOW_SILENCE_MS = 30_000;
const SLOWEST_BYTES_PER_MS = 100;
export const RETRY_MS = 1500;

class ApiError extends Error {
  /** With no `status`, there was no answer. */
  constructor({ code, message, hint }, { status, fields } = {}) {
    super(message);
    Object.assign(this, { code, hint, status, fields });
  }

  /** Whether asking again may help. The request may have been carried out all the same. */
  get mayPass() {
    return !this.status || this.status >= 500;
  }
}

export const token = () => sessionStorage.getItem("token");

export const keepToken = (token) => sessionStorage.setItem("token", token);

/** The token of a printed link, or of the fragment of one. */
export function tokenIn(link) {
  const found = /#token=(.+)$/.exec(link);
  return found && new URLSearchParams(`token=${found[1]}`).get("token");
}

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** `exact` is for data from a plugin, and `slow` for an answer that takes the server some work. */
export async function get(path, query = {}, { exact, slow } = {}) {
  const text = await whole(pieces(`${path}?${new URLSearchParams(query)}`, { slow }));
  return exact ? parse(text) : JSON.parse(text);
}

export async function post(path, document = {}) {
  return parse(await whole(pieces(path, { method: "POST", body: JSON.stringify(document) })));
}

/** Each line of a streamed answer, as text. */
export async function* linesOf(path, request) {
  let unfinished = "";
  for await (const piece of pieces(path, request)) {
    const lines = piece.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    yield* lines.filter(Boolean);
  }
}

async function whole(coming) {
  let text = "";
  for await (const piece of coming) text += piece;
  return text;
}

/** The text of a successful answer, as it arrives. Anything else throws an `ApiError`. */
async function* pieces(path, { method, body, slow, signal } = {}) {
  const request = new AbortController();
  signal?.addEventListener("abort", () => request.abort());
  const silence =
    (slow ? SLOW_SILENCE_MS : SILENCE_MS) + (body?.length ?? 0) / SLOWEST_BYTES_PER_MS;

  async function inTime(promise) {
    const timer = setTimeout(() => request.abort(), silence);
    try {
      return await promise;
    } catch {
      throw unreachable();
    } finally {
      clearTimeout(timer);
    }
  }

  const headers = { Authorization: `Bearer ${token()}`, "Content-Type": "application/json" };
  const options = { method, body, headers, signal: request.signal };
  const response = await inTime(fetch(`api/${path}`, options));
  if (response.status === 401) dispatchEvent(new Event("token-refused"));
  const isJson = /^application\/(x-nd)?json/.test(response.headers.get("Content-Type"));
  if (!response.ok || !isJson) throw refusal(response.status, await inTime(response.text()));
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (;;) {
    const { value, done } = await inTime(reader.read());
    if (done) return;
    yield value;
  }
}

function refusal(status, text) {
  try {
    const { error, meta } = JSON.parse(text);
    if (error.message) return new ApiError(error, { status, fields: meta?.fields });
  } catch {
    // It is a proxy's answer, and not the console's.
  }
  const [words = ""] = text
    .replace(/<[^>]*>/g, "\n")
    .trim()
    .split("\n");
  const said = words.replace(String(status), "").trim().slice(0, 200);
  const message = `The server answered ${status}${said && `: ${said}`}.`;
  const hint = status === 413 ? "Send less, or raise the proxy's limit on a request." : undefined;
  return new ApiError({ code: "proxy", message, hint }, { status: status >= 400 && status });
}

/** The envelope for a call that failed before the server could give one. */
export function failedEnvelope({ code, message, hint }) {
  return { ok: false, data: null, error: { code, message, hint }, meta: {} };
}

export function unreachable() {
  return new ApiError({
    code: "unreachable",
    message: "The server does not answer.",
    hint: `The page keeps trying. If the server has stopped, run: ${appName} serve`,
  });
}
