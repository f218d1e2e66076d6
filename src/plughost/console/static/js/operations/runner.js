// One operation's form, its result, and the same call as code.

import { html, useEffect, useMemo, useRef, useState } from "../../vendor/preact-htm.js";
import { call, post } from "../api.js";
import { duration } from "../format.js";
import { useLoaded } from "../hooks.js";
import { parse } from "../json.js";
import { Icon } from "../ui/icons.js";
import { Outcome } from "../ui/outcome.js";
import { Badge, Choice, Code, Hint, Notice, Panel, Problem } from "../ui/parts.js";
import { Members } from "./fields.js";
import { asJsonText, draftOf, jsonFaults, shapeOf } from "./schema.js";

export function Runner({ tool, withCode }) {
  const shape = useMemo(() => shapeOf(tool.input_schema), [tool]);
  const hasForm = shape.kind === "group";
  const [draft, setDraft] = useState();
  const [typed, setTyped] = useState(hasForm ? null : "{}");
  // At most one of: `asked` (a body), `running`, `faults` (by path), `unfit` (why), `envelope`.
  const [state, setState] = useState({});
  const body = typed ?? asJsonText(shape, draft);
  const faults = state.faults ?? state.envelope?.meta.fields ?? {};
  // An edit withdraws the question: consent is for the arguments that were on show.
  const asking = state.asked === body;
  const form = useRef();
  const result = useRef();

  useEffect(() => {
    const wanting = form.current.querySelector(asking ? ".approval" : "[aria-invalid]");
    if (wanting) wanting.focus();
    else result.current?.scrollIntoView({ block: "nearest" });
  }, [state]);

  function submit(event) {
    event.preventDefault();
    const broken = typed === null ? jsonFaults(shape, draft) : [];
    if (!tool.permitted || state.running) return;
    if (broken.length) setState({ faults: Object.fromEntries(broken) });
    else if (tool.confirm) setState({ asked: body });
    else run(false);
  }

  async function run(confirmed) {
    setState({ running: true });
    setState({ envelope: await call(tool.name, body, confirmed) });
  }

  function switchTo(view) {
    if (view === "JSON") return setTyped(body);
    try {
      setDraft(draftOf(shape, parse(body.trim() || "{}")));
      setTyped(null);
      setState((now) => (now.unfit ? {} : now));
    } catch (error) {
      setState({ unfit: `The form cannot show this: ${error.message}.` });
    }
  }

  const views =
    hasForm &&
    shape.members.length > 0 &&
    html`
      <${Choice}
        label="Edit as"
        options=${["Form", "JSON"]}
        value=${typed === null ? "Form" : "JSON"}
        onChange=${switchTo}
      />
    `;

  return html`
    <div class="runner">
      ${
        !tool.permitted &&
        html`
          <${Notice} tone="warn" title="This operation is not permitted.">
            <${Hint} text=${tool.hint} />
          <//>
        `
      }
      <${Panel} title="Arguments" tools=${views}>
        <form ref=${form} onSubmit=${submit} novalidate>
          <div class="fields">
            ${
              typed !== null &&
              html`
                <textarea
                  class="json tall"
                  aria-label="Arguments as JSON"
                  spellcheck=${false}
                  value=${typed}
                  onInput=${(event) => setTyped(event.target.value)}
                />
              `
            }
            ${state.unfit && html`<p class="fault" role="alert">${state.unfit}</p>`}
            ${
              typed === null &&
              html`
                <${Members} shape=${shape} draft=${draft} faults=${faults} onChange=${setDraft} />
              `
            }
            ${hasForm && !shape.members.length && html`<p class="muted">It takes none.</p>`}
          </div>
          ${
            asking
              ? html`
                  <footer key="confirm" class="approval" tabindex="-1">
                    <p role="alert"><strong>This operation needs confirmation.</strong></p>
                    <button type="button" onClick=${() => setState({})}>Cancel</button>
                    <button type="button" class="primary" onClick=${() => run(true)}>
                      Confirm and run
                    </button>
                  </footer>
                `
              : html`
                  <footer key="run">
                    <button
                      class="primary"
                      disabled=${!tool.permitted}
                      aria-busy=${String(Boolean(state.running))}
                    >
                      <${Icon} name=${state.running ? "busy" : "operations"} />
                      Run
                    </button>
                  </footer>
                `
          }
        </form>
      <//>
      ${state.envelope && html`<div ref=${result}><${Result} envelope=${state.envelope} /></div>`}
      ${withCode && html`<${AsCode} name=${tool.name} body=${body} />`}
    </div>
  `;
}

function Result({ envelope }) {
  const [view, setView] = useState("Readable");
  const tools = html`
    <span role="status">
      <${Badge} tone=${envelope.ok ? "good" : "bad"}>${envelope.ok ? "Done" : "Failed"}<//>
    </span>
    ${
      envelope.meta.duration_ms != null &&
      html`<small>${duration(envelope.meta.duration_ms)}</small>`
    }
    ${
      envelope.data != null &&
      html`
        <${Choice}
          label="Show as"
          options=${["Readable", "JSON"]}
          value=${view}
          onChange=${setView}
        />
      `
    }
  `;
  return html`
    <${Panel} title="Result" tools=${tools}>
      <${Outcome} envelope=${envelope} raw=${view === "JSON"} />
    <//>
  `;
}

function AsCode({ name, body }) {
  const [language, setLanguage] = useState("Python");
  const { data, error } = useLoaded(() => post(`snippets/${name}`, body), [body], { delay: 150 });
  const languages = html`
    <${Choice}
      label="Language"
      options=${["Python", "Command"]}
      value=${language}
      onChange=${setLanguage}
    />
  `;
  return html`
    <${Panel} title="The same call" tools=${languages}>
      <div class="outcome">
        ${
          error
            ? html`<${Problem} tone="plain" error=${error} />`
            : data && html`<${Code} text=${data[language.toLowerCase()]} />`
        }
      </div>
    <//>
  `;
}
