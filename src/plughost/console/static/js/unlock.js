import { html } from "../vendor/preact-htm.js";
import { appName, keepToken, tokenIn } from "./api.js";
import { Markdown } from "./ui/markdown.js";
import { Notice } from "./ui/parts.js";

const ADVICE = `Open the link that \`${appName} serve\` printed, or paste it here.`;

export function Unlock({ refused, onToken }) {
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
        ${
          refused &&
          html`
            <${Notice} tone="bad" title="The server refused that token.">
              It makes a new one each time it starts.
            <//>
          `
        }
        <input
          name="token"
          type="password"
          aria-label="Link or token"
          placeholder="Link or token"
          autocomplete="off"
          pattern="\\s*[!-~]+\\s*"
          required
          autofocus
        />
        <button class="primary">Open the console</button>
      </form>
    </main>
  `;
}
