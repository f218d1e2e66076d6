import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { duration } from "../format.js";
import { Icon } from "../ui/icons.js";
import { Outcome } from "../ui/outcome.js";
import { Badge } from "../ui/parts.js";
import { Value } from "../ui/value.js";

function stateOf({ envelope, approval, approved, ended }) {
  if (approved === false) return ["plain", "Denied"];
  if (envelope) return envelope.ok ? ["good", approved ? "Approved" : "Done"] : ["bad", "Failed"];
  if (ended) return ["plain", "Stopped"];
  return approval ? ["warn", "Needs approval"] : ["busy", "Running"];
}

export function CallCard({ call, tool, onDecide }) {
  const [tone, label] = stateOf(call);
  const { envelope } = call;
  const ran = envelope && call.approved !== false;
  return html`
    <details class="card call ${tone}" open role="group" aria-label="Call to ${call.name}">
      <summary>
        <${Icon} name=${tone === "plain" ? "halted" : tone} />
        <code>${call.name}</code>
        ${
          ran &&
          envelope.meta.duration_ms != null &&
          html`<small>${duration(envelope.meta.duration_ms)}</small>`
        }
        <${Badge} tone=${tone}>${label}<//>
      </summary>
      <section>
        <h3>Arguments</h3>
        <div><${Arguments} value=${call.arguments} /></div>
      </section>
      ${
        tone === "busy" &&
        call.progress != null &&
        html`
          <section>
            <h3>Progress</h3>
            <label class="progress">
              <progress ...${call.total > 0 && { value: call.progress, max: call.total }} />
              ${call.message}
            </label>
          </section>
        `
      }
      ${
        ran &&
        html`
          <section>
            <h3>Result</h3>
            <${Outcome} envelope=${envelope} />
          </section>
        `
      }
      ${
        call.approval &&
        html`
          <${Approval} tool=${tool} onDecide=${(approved) => onDecide(call.approval, approved)} />
        `
      }
    </details>
  `;
}

function Arguments({ value }) {
  if (JSON.stringify(value) === "{}") return html`<span class="muted">None</span>`;
  return html`<${Value} value=${value} />`;
}

function Approval({ tool, onDecide }) {
  const [answered, setAnswered] = useState(false);
  const bar = useRef();

  // The bar takes the focus and not a button, so that a stray Enter approves nothing.
  useEffect(() => {
    if (!document.activeElement.value) bar.current.focus();
  }, []);

  function decide(approved) {
    setAnswered(true);
    onDecide(approved);
  }

  return html`
    <footer class="approval" ref=${bar} tabindex="-1">
      <p role="alert">
        <strong>Run it once, with these arguments?</strong>
        ${tool && html`<span class="muted one-line">${tool.description}</span>`}
      </p>
      <button disabled=${answered} onClick=${() => decide(false)}>Deny</button>
      <button class="primary" disabled=${answered} onClick=${() => decide(true)}>Approve</button>
    </footer>
  `;
}
