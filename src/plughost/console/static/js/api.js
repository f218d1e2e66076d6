// The server's JSON API, and the token that opens it.

import { parse } from "./json.js";

export const appName = document.querySelector("meta[name=application-name]").content;

export class ApiError extends Error {
  constructor({ code, message, hint }) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

export const hasToken = () => Boolean(sessionStorage.getItem("token"));

export const keepToken = (token) => sessionStorage.setItem("token", token);

/** The token of a printed link, or of the fragment of one. */
export function tokenIn(link) {
  const found = /#token=(.+)$/.exec(link);
  return found && new URLSearchParams(`token=${found[1]}`).get("token");
}

export async function get(path, query = {}) {
  return answer(await send(`${path}?${new URLSearchParams(query)}`));
}

/** `body` is JSON text, so that the server is the one to judge what a person typed. */
export async function post(path, body) {
  return answer(await send(path, { method: "POST", body }));
}

/** The envelope of a call, whether or not it succeeded. */
export async function call(name, body, confirmed) {
  try {
    const response = await send(`call/${name}?confirmed=${confirmed}`, { method: "POST", body });
    return { meta: {}, ...(await documentIn(response)) };
  } catch (error) {
    return { ok: false, data: null, error, meta: {} };
  }
}

/** Each line of a streamed answer, parsed. */
export async function* stream(path, body) {
  const response = await send(path, { method: "POST", body });
  if (!response.ok) await answer(response);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { value, done } = await reader.read().catch(unreachable);
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    yield* lines.filter(Boolean).map(parse);
  }
}

async function send(path, options = {}) {
  const headers = {
    Authorization: `Bearer ${sessionStorage.getItem("token")}`,
    "Content-Type": "application/json",
  };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(unreachable);
  if (response.status === 401) dispatchEvent(new Event("token-refused"));
  return response;
}

async function answer(response) {
  const document = await documentIn(response);
  if (!response.ok) throw new ApiError(document.error);
  return document;
}

async function documentIn(response) {
  const text = await response.text().catch(unreachable);
  if (response.headers.get("Content-Type")?.startsWith("application/json")) return parse(text);
  throw new ApiError({ message: `The server answered ${response.status}: ${text.slice(0, 200)}` });
}

function unreachable() {
  throw new ApiError({
    code: "unreachable",
    message: "The server does not answer.",
    hint: `If it has stopped, run: ${appName} serve`,
  });
}
