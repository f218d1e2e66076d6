import { html, render, useState } from "../vendor/preact-htm.js";
import { hasToken, keepToken, tokenIn } from "./api.js";
import { useWindowEvent } from "./hooks.js";
import { Shell } from "./shell.js";
import { applyTheme } from "./theme.js";
import { Unlock } from "./unlock.js";

/** Take the token out of the address, so that it is not bookmarked or shared by accident. */
function takeTokenFromAddress() {
  const token = tokenIn(location.hash);
  if (token) {
    keepToken(token);
    history.replaceState(null, "", "#/chat");
  }
  return Boolean(token);
}

function Console() {
  const [address, setAddress] = useState(location.hash);
  const [access, setAccess] = useState(hasToken() ? "open" : "no token");

  useWindowEvent("token-refused", () => setAccess("refused"));
  useWindowEvent("hashchange", () => {
    if (takeTokenFromAddress()) setAccess("open");
    setAddress(location.hash);
  });

  if (access === "open") return html`<${Shell} address=${address} />`;
  return html`<${Unlock} refused=${access === "refused"} onToken=${() => setAccess("open")} />`;
}

takeTokenFromAddress();
applyTheme();
render(html`<${Console} />`, document.getElementById("console"));
