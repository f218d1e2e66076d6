// What an empty chat shows.

import { html } from "../../vendor/preact-htm.js";
import { appName } from "../api.js";
import { counted } from "../format.js";
import { Markdown } from "../ui/markdown.js";
import { Empty, Notice } from "../ui/parts.js";

const SUGGESTIONS = 4;
const ADDING_A_MODEL = [
  "Start the server with its key in `OPENAI_API_KEY` or `ANTHROPIC_API_KEY`, and name it:",
  `    ${appName} settings set chat.model anthropic:claude-sonnet-5-5`,
  "A local server that speaks OpenAI's API needs no key, only `chat.base_url` as well.",
].join("\n\n");

export function Welcome({ info, tools, onPick }) {
  const permitted = tools.filter((tool) => tool.permitted);
  const operations = counted(permitted.length, "operation");
  const ideas = permitted
    .filter((tool) => tool.read_only && tool.description)
    .slice(0, SUGGESTIONS);
  let lead = `Describe a task to find it among ${operations} and open its form.`;
  if (info.chat.model)
    lead = `The model can call ${operations}. Any that needs confirmation waits for you.`;
  if (!permitted.length) lead = "No operation is permitted yet.";

  return html`
    <div class="welcome">
      <${Empty}
        icon="chat"
        title=${info.document ? `Ask about ${info.document}` : "What would you like to do?"}
      >
        <p>${lead}</p>
        ${!permitted.length && html`<a href="#/plugins">See the plugins</a>`}
      <//>
      <div class="ideas">
        ${ideas.map(({ name, description }) => {
          const [request] = description.split("\n");
          return html`
            <button onClick=${() => onPick(request)}>
              <span>${request}</span>
              <code>${name}</code>
            </button>
          `;
        })}
      </div>
      ${
        !info.chat.model &&
        html`
          <${Notice} tone="plain" title="Add a model to hold a conversation">
            <${Markdown} text=${ADDING_A_MODEL} />
          <//>
        `
      }
    </div>
  `;
}
