import { html, useMemo } from "../../vendor/preact-htm.js";
import { withAttachments } from "../files.js";
import { pretty } from "../json.js";
import { Code, Notice, Problem } from "./parts.js";
import { Data } from "./value.js";

export const isAudited = (tool, info) => info.audit.calls === "all" || (tool && !tool.read_only);

/** What an envelope holds: its warnings, its error and its data. */
export function Outcome({ envelope, raw, audited }) {
  const { ok, data, error, meta } = withAttachments(envelope);
  const text = useMemo(() => raw && pretty(data), [raw, data]);
  const reference = html`
    <p class="reference">
      ${error ? html`<code>${error.code}</code>` : "Audited as"}
      ${
        meta.correlation_id &&
        html`
          <a href="#/health/${meta.correlation_id}" title="Find it under Health">
            ${meta.correlation_id}
          </a>
        `
      }
    </p>
  `;
  return html`
    <div class="stack outcome">
      ${meta.warnings?.map((warning) => html`<${Notice} tone="warn"><p>${warning}</p><//>`)}
      ${error && html`<${Problem} error=${error}>${reference}<//>`}
      ${(ok || data != null) && (raw ? html`<${Code} text=${text} />` : html`<${Data} value=${data} />`)}
      ${ok && audited && reference}
    </div>
  `;
}
