// The panel's answer when there is no model: the operations that fit, with their forms.

import { html, useState } from "../../vendor/preact-htm.js";
import { Runner } from "../operations/runner.js";
import { Icon } from "../ui/icons.js";

export function Matches({ names, tools }) {
  const found = names.flatMap((name) => tools.find((tool) => tool.name === name) ?? []);
  if (!found.length) {
    return html`
      <div>
        <p>No operation fits that. Try other words.</p>
        <a href="#/operations">Browse the operations</a>
      </div>
    `;
  }
  return html`
    <div class="stack">
      <p>
        ${found.length === 1 ? "This operation fits." : "These operations fit, the best first."}
      </p>
      ${found.map(
        (tool, rank) => html`<${Match} key=${tool.name} tool=${tool} best=${rank === 0} />`,
      )}
    </div>
  `;
}

function Match({ tool, best }) {
  const [open, setOpen] = useState(best);
  return html`
    <details class="card call match" open=${open} onToggle=${(event) => setOpen(event.target.open)}>
      <summary>
        <${Icon} name="forward" />
        <code>${tool.name}</code>
        <span class="muted one-line">${tool.description}</span>
      </summary>
      ${open && html`<${Runner} tool=${tool} />`}
    </details>
  `;
}
