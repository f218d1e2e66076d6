import { html } from "../../vendor/preact-htm.js";
import { pretty } from "../json.js";
import { Code, Notice, Problem } from "./parts.js";
import { Value } from "./value.js";

/** What an envelope holds: its warnings, its error and its data. */
export function Outcome({ envelope, raw }) {
  const { ok, data, error, meta } = envelope;
  const shown = raw
    ? html`<${Code} text=${pretty(data)} />`
    : html`<div><${Value} value=${data} /></div>`;
  return html`
    <div class="stack outcome">
      ${meta.warnings?.map((warning) => html`<${Notice} tone="warn"><p>${warning}</p><//>`)}
      ${
        error &&
        html`
          <${Problem} error=${error}>
            <p class="reference">
              <code>${error.code}</code>
              ${
                meta.correlation_id &&
                html`
                  <a href="#/health/${meta.correlation_id}" title="Find it under Health">
                    ${meta.correlation_id}
                  </a>
                `
              }
            </p>
          <//>
        `
      }
      ${(ok || data != null) && shown}
    </div>
  `;
}
