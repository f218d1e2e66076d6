import { html, useEffect, useMemo, useRef, useState } from "../../vendor/preact-htm.js";
import { duration } from "../format.js";
import { ordered } from "../json.js";
import { defaultOf } from "../operations/picked.js";
import { shapeOf } from "../operations/schema.js";
import { useArming } from "../presses.js";
import { Icon } from "../ui/icons.js";
import { isAudited, Outcome } from "../ui/outcome.js";
import { Badge, Notice } from "../ui/parts.js";
import { Data } from "../ui/value.js";
import { maskedArguments } from "./secrets.js";

function stateOf(call, isCutOff) {
  const { envelope, confirm, approval, approved, ended, lost } = call;
  if (call.withdrawn) return ["plain", "Not run"];
  if (call.caller && approved) return ["good", "Approved"];
  if (approved === false) return ["plain", "Denied"];
  if (envelope) return envelope.ok ? ["good", approved ? "Approved" : "Done"] : ["bad", "Failed"];
  if (approval) return ["warn", "Needs approval"];
  if (confirm && !approved) return ["plain", ended ? "Not run" : "Waits for approval"];
  if (ended) return lost ? ["warn", "Outcome unknown"] : ["plain", "Stopped"];
  return isCutOff ? ["warn", "No answer yet"] : ["busy", "Running"];
}

/** `isCutOff` says that the page cannot hear the server just now. */
export function CallCard({ call, tool, info, progress, isCutOff, onDecide }) {
  const [tone, label] = stateOf(call, isCutOff);
  const { envelope } = call;
  const ran = envelope && call.approved !== false;
  const mayHaveRun = call.ended && !envelope && !call.caller && (call.approved ?? !call.confirm);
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
      ${
        call.caller &&
        html`
          <section>
            <h3>Called by</h3>
            <div>The plugin <code>${call.caller}</code></div>
          </section>
        `
      }
      <section>
        <h3>Arguments</h3>
        <div><${Arguments} call=${call} tool=${tool} /></div>
      </section>
      ${call.approval && tool && html`<${Defaults} call=${call} tool=${tool} />`}
      ${
        tone === "busy" &&
        progress &&
        html`
          <section>
            <h3>Progress</h3>
            <label class="progress">
              <progress
                ...${progress.total > 0 && { value: +progress.progress, max: +progress.total }}
              />
              ${progress.message}
            </label>
          </section>
        `
      }
      ${
        ran &&
        html`
          <section>
            <h3>Result</h3>
            <${Outcome} envelope=${envelope} audited=${isAudited(tool, info)} />
          </section>
        `
      }
      ${
        mayHaveRun &&
        !tool?.read_only &&
        html`
          <section>
            <h3>Result</h3>
            <${Notice} title="No result came back, but the call may still have had its effect.">
              <a href="#/health/${call.name}">Look for it in the audit trail</a>
            <//>
          </section>
        `
      }
      ${
        call.approval &&
        html` <${Approval} tool=${tool} onDecide=${(approved) => onDecide(call, approved)} /> `
      }
    </details>
  `;
}

function Arguments({ call, tool }) {
  const value = call.arguments;
  const [whole, setWhole] = useState(false);
  const [text, hidden, hasMasks] = useMemo(() => {
    const hidden = maskedArguments(call);
    const text = JSON.stringify(value);
    return [text, hidden, JSON.stringify(hidden) !== text];
  }, [value, tool]);
  if (text === "{}") return html`<span class="muted">None</span>`;
  return html`
    <${Data} value=${whole ? value : hidden} />
    ${
      hasMasks &&
      html`
        <button class="more" onClick=${() => setWhole(!whole)}>
          ${whole ? "Hide" : "Show"} what is masked
        </button>
      `
    }
  `;
}

/** What the model left out is part of what a person agrees to. */
function Defaults({ call, tool }) {
  const defaults = useMemo(() => {
    const applies = ({ name, shape }) => "default" in shape && !Object.hasOwn(call.arguments, name);
    const members = shapeOf(tool.input_schema).members?.filter(applies) ?? [];
    return ordered(members.map(({ name, shape }) => [name, defaultOf(shape)]));
  }, [call.arguments, tool]);
  return (
    Object.keys(defaults).length > 0 &&
    html`
      <section>
        <h3>By default</h3>
        <div><${Data} value=${defaults} /></div>
      </section>
    `
  );
}

function Approval({ tool, onDecide }) {
  const [{ answered, error }, setState] = useState({});
  const bar = useRef();

  // The bar takes the focus and not a button, so that a stray Enter approves nothing.
  useEffect(() => {
    if (!document.activeElement.value) bar.current.focus();
  }, []);

  function decide(approved) {
    setState({ answered: true });
    onDecide(approved).catch((error) => setState({ error }));
  }

  return html`
    <footer class="approval ${useArming()}" ref=${bar} tabindex="-1">
      <p role="alert">
        <strong>Run it once, with these arguments?</strong>
        ${tool && html`<span class="muted one-line">${tool.description}</span>`}
        ${error && html`<span class="fault">Your answer may not have arrived. ${error.message}</span>`}
      </p>
      <button disabled=${answered} onClick=${() => decide(false)}>Deny</button>
      <button class="primary" disabled=${answered} onClick=${() => decide(true)}>Approve</button>
    </footer>
  `;
}
