import { html } from "../vendor/preact-htm.js";
import { appName, keepToken, tokenIn } from "./api.js";
import { Markdown } from "./ui/markdown.js";
import { Notice } from "./ui/parts.js";

const ADVICE = `Open the link that \`${appName} serve\` printed, or paste it here.`;

const FAULTS = {
  refused: ["The server refused that token.", "It makes a new one each time it starts."],
  damaged: [
    "That token has a character that no token has, such as “…”.",
    "It was probably shortened on its way. Copy the whole link again.",
  ],
};

export function Unlock({ access, onToken }) {
  const [fault, cause] = FAULTS[access] ?? [];

  function submit(event) {
    event.preventDefault();
    const typed = event.target.elements.token.value.trim();
    keepToken(tokenIn(typed) ?? typed);
    onToken();
  }

  return html`
    <main class="unlock">
      <form class="card stack" onSubmit=${submit}>
        <img src="static/icon.svg" alt="" width="40" height="40" />
        <h1>${appName}</h1>
        <div class="muted"><${Markdown} text=${ADVICE} /></div>
        ${fault && html`<${Notice} tone="bad" title=${fault}>${cause}<//>`}
        <input
          name="token"
          type="password"
          aria-label="Link or token"
          placeholder="Link or token"
          autocomplete="off"
          required
          autofocus
        />
        <button class="primary">Open the console</button>
      </form>
    </main>
  `;
}
