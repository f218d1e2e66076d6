// What came of a form's call, and the same call as code.

import { html, useState } from "../../vendor/preact-htm.js";
import { post } from "../api.js";
import { counted, duration, moment } from "../format.js";
import { useLoaded } from "../hooks.js";
import { isAudited, Outcome } from "../ui/outcome.js";
import { Badge, Choice, Code, Notice, Panel, Problem } from "../ui/parts.js";
import { Items } from "./items.js";

function stateOf({ ok, lost, trouble, stopped }) {
  if (stopped) return ["plain", "Stopped"];
  if (ok !== undefined) return ok ? ["good", "Done"] : ["bad", "Failed"];
  if (lost) return lost === "not run" ? ["plain", "Not run"] : ["warn", "Outcome unknown"];
  return trouble ? ["warn", "No answer yet"] : ["busy", "Running"];
}

export function RunBadge({ run }) {
  const [tone, label] = stateOf(run);
  return html`<${Badge} tone=${tone}>${label}<//>`;
}

export function Result({ run, tool, info, editedAt }) {
  const [view, setView] = useState("Readable");
  const { envelope } = run;
  const took = envelope?.meta.duration_ms;
  const tools = html`
    <span role="status"><${RunBadge} run=${run} /></span>
    <small>${moment(new Date(run.at))}${took != null && `, ${duration(took)}`}</small>
    ${run.streams && html`<small class="numeric">${counted(run.count ?? 0, "item")}</small>`}
    ${editedAt > run.at && html`<${Badge} tone="warn">For earlier arguments<//>`}
    ${
      (envelope?.data != null || run.count > 0) &&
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
  const how = { raw: view === "JSON", audited: isAudited(tool, info) };
  let body = html`<${NoResult} run=${run} tool=${tool} />`;
  if (run.streams) body = html`<${Items} run=${run} ...${how} />`;
  else if (envelope) body = html`<${Outcome} envelope=${envelope} ...${how} />`;
  return html`<${Panel} title="Result" tools=${tools}>${body}<//>`;
}

function NoResult({ run: { ok, lost, trouble }, tool }) {
  let why = trouble && `${trouble.message} The call may have run, so the page keeps asking.`;
  if (lost === "not run") why = "The request did not reach the server. It is safe to run it again.";
  else if (lost && ok !== undefined) why = "The server no longer has the result.";
  else if (lost) why = "The server no longer knows of this call. It may have been restarted.";
  return (
    why &&
    html`
      <div class="outcome">
        <${Notice} tone=${trouble ? "bad" : "plain"} title=${why}>
          ${
            lost === "unknown" &&
            !tool.read_only &&
            html`<a href="#/health/${tool.name}">Look for it in the audit trail</a>`
          }
        <//>
      </div>
    `
  );
}

export function AsCode({ tool, form: { lost, ...form } }) {
  const [language, setLanguage] = useState("Python");
  const load = () => post(`page/forms/${tool.name}`, form);
  const { data, error } = useLoaded(load, [tool, JSON.stringify(form)], { delay: 150 });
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
