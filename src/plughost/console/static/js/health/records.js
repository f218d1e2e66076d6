// The two tables of what has happened: recent errors, and the audit trail.

import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { get } from "../api.js";
import { capitalised, moment, spoken } from "../format.js";
import { useLoaded } from "../hooks.js";
import { Badge, Panel, Search, Table, usePaged } from "../ui/parts.js";

const ROWS = 8;
const POLLING = { every: 4000, delay: 100 };

export function RecentErrors({ sought = "" }) {
  const [query, setQuery] = useState(sought);
  const errors = useLoaded(() => get("errors", { q: query.trim() }), [query], POLLING).data?.errors;
  const anchor = useRef();

  useEffect(() => {
    if (sought) anchor.current.scrollIntoView();
  }, []);

  const row = (error) => html`
    <td class="when">${moment(new Date(error.ts * 1000))}</td>
    <td><code>${error.operation ?? error.plugin}</code></td>
    <td><${Badge} tone="bad">${error.code}<//></td>
    <td class="message">${error.msg}</td>
    <td><code class="identifier">${error.correlation_id}</code></td>
  `;
  return html`
    <div ref=${anchor}>
      <${Panel}
        title="Recent errors"
        tools=${html`
          <${Search} label="Correlation ID or text" value=${query} onInput=${setQuery} />
        `}
      >
        <${Records}
          records=${errors}
          row=${row}
          columns=${["Time", "Operation", "Code", "Message", "Correlation ID"]}
          empty=${query ? "No recent error matches." : "No call has failed."}
        />
      <//>
    </div>
  `;
}

export function AuditTrail() {
  const entries = useLoaded(() => get("audit"), [], POLLING).data?.entries;
  // The file is shared with other processes and open to editing, so nothing in it is taken on trust.
  const text = (value) => (typeof value === "string" ? value : null);
  const row = (entry) => html`
    <td class="when">${moment(new Date(entry.time))}</td>
    <td>
      <${Badge} tone=${entry.ok === false ? (entry.event === "refusal" ? "warn" : "bad") : "plain"}>
        ${spoken(entry.event)}
      <//>
    </td>
    <td><code>${text(entry.operation) ?? text(entry.plugin)}</code></td>
    <td class="message">${text(entry.error) ?? detailsOf(entry)}</td>
    <td><code class="identifier">${text(entry.correlation_id)}</code></td>
  `;
  return html`
    <${Panel}
      title="Audit trail"
      tools=${html`<small class="aside">Loads, refusals, and calls with side effects</small>`}
    >
      <${Records}
        records=${entries}
        row=${row}
        columns=${["Time", "Event", "Subject", "Outcome", "Correlation ID"]}
        empty="Nothing has been recorded."
      />
    <//>
  `;
}

function detailsOf({
  format,
  time,
  event,
  plugin,
  operation,
  ok,
  code,
  error,
  correlation_id,
  duration_ms,
  ...rest
}) {
  const details = Object.entries(rest).filter(([, value]) => value != null);
  const said = details.map(
    ([key, value]) => `${key} ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  return capitalised(said.join(", ") || "done");
}

function Records({ records, row, columns, empty }) {
  const [shown, more] = usePaged(records ?? [], ROWS);
  if (!shown.length) return html`<p class="nothing">${records ? empty : "Loading…"}</p>`;
  return html`
    <${Table}
      heading=${columns.map((column) => html`<th>${column}</th>`)}
    >
      ${shown.map((record) => html`<tr>${row(record)}</tr>`)}
    <//>
    ${more}
  `;
}
