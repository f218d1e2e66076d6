// The panel's answer when there is no model: the operations that fit, with their forms.

import { html } from "../../vendor/preact-htm.js";
import { useKept } from "../kept.js";
import { RunBadge } from "../operations/result.js";
import { Runner } from "../operations/runner.js";
import { useRun } from "../operations/runs.js";
import { Icon } from "../ui/icons.js";
import { Badge } from "../ui/parts.js";

export function Matches({ entry: { ranked, at }, tools, info }) {
  const found = ranked.flatMap((name) => tools.find((tool) => tool.name === name) ?? []);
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
        (tool, rank) => html`
          <${Match}
            key=${tool.name}
            tool=${tool}
            best=${rank === 0}
            place="match ${at} ${tool.name}"
            info=${info}
          />
        `,
      )}
    </div>
  `;
}

function Match({ tool, best, place, info }) {
  const [open, setOpen] = useKept(`${place} open`, best);
  const [run] = useRun(place);
  return html`
    <details class="card call match" open=${open} onToggle=${(event) => setOpen(event.target.open)}>
      <summary>
        <${Icon} name="forward" />
        <code>${tool.name}</code>
        ${!tool.permitted && html`<${Badge} tone="warn">Not permitted<//>`}
        <span class="muted one-line">${tool.description}</span>
        ${run && !open && html`<${RunBadge} run=${run} />`}
      </summary>
      ${open && html`<${Runner} tool=${tool} place=${place} info=${info} />`}
    </details>
  `;
}
