import { html, render, useState } from "../vendor/preact-htm.js";
import { keepToken, token, tokenIn } from "./api.js";
import { useWindowEvent } from "./hooks.js";
import { ignoreRepeatedPresses } from "./presses.js";
import { Shell } from "./shell.js";
import { applyTheme } from "./theme.js";
import { Unlock } from "./unlock.js";

/** Take the token out of the address, so that it is not bookmarked or shared by accident. */
function takeTokenFromAddress() {
  const found = tokenIn(location.hash);
  if (found) {
    keepToken(found);
    history.replaceState(null, "", "#/chat");
  }
  return Boolean(found);
}

/** No header can carry a token such as "Zk3v…", so the server is not even asked. */
function accessByToken() {
  if (!token()) return "no token";
  return /^[ -~]+$/.test(token()) ? "open" : "damaged";
}

function Console() {
  const [address, setAddress] = useState(location.hash);
  const [access, setAccess] = useState(accessByToken);

  useWindowEvent("token-refused", () => setAccess("refused"));
  useWindowEvent("hashchange", () => {
    if (takeTokenFromAddress()) setAccess(accessByToken());
    setAddress(location.hash);
  });

  if (access === "open") return html`<${Shell} address=${address} />`;
  return html`<${Unlock} access=${access} onToken=${() => setAccess(accessByToken())} />`;
}

takeTokenFromAddress();
applyTheme();
ignoreRepeatedPresses();
const root = document.getElementById("console");
root.replaceChildren();
render(html`<${Console} />`, root);
