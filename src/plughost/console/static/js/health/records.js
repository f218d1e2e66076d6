// The two tables of what has happened: recent errors, and the audit trail.

import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { get } from "../api.js";
import { capitalised, moment, spoken } from "../format.js";
import { useLoaded } from "../hooks.js";
import { Badge, Failure, Notice, Panel, Search, Table, usePaged } from "../ui/parts.js";

const ROWS = 8;
const POLLING = { every: 4000, delay: 100 };

export function Records({ sought = "" }) {
  const [query, setQuery] = useState(sought);
  const anchor = useRef();

  useEffect(() => {
    if (sought) anchor.current.scrollIntoView();
  }, []);

  return html`
    <div class="stack wide records" ref=${anchor}>
      <${Search} label="Correlation ID or text" value=${query} onInput=${setQuery} />
      <${RecentErrors} query=${query.trim()} />
      <${AuditTrail} query=${query.trim()} />
    </div>
  `;
}

function RecentErrors({ query }) {
  const { data, error } = useLoaded(() => get("errors", { q: query }), [query], POLLING);
  const row = (error) => html`
    <td class="when">${moment(new Date(error.ts * 1000))}</td>
    <td><code>${error.operation ?? error.plugin}</code></td>
    <td><${Badge} tone="bad">${error.code}<//></td>
    <td class="message">${error.msg}</td>
    <td><code class="identifier">${error.correlation_id}</code></td>
  `;
  return html`
    <${Panel}
      title="Recent errors"
      tools=${html`<small class="aside">Since the server started</small>`}
    >
      <${Rows}
        records=${data?.errors}
        error=${error}
        row=${row}
        columns=${["Time", "Operation", "Code", "Message", "Correlation ID"]}
        empty=${query ? "No recent error matches." : "No call has failed."}
      />
    <//>
  `;
}

function AuditTrail({ query }) {
  const find = (q) => get("audit", { q }, { slow: true });
  async function load() {
    const found = await find(query);
    if (found.entries.length || !query) return found;
    return { ...found, entries: (await find("")).entries };
  }
  const { data, error } = useLoaded(load, [query], POLLING);
  // The file is shared with other processes and open to editing, so nothing in it is taken on trust.
  const text = (value) => (typeof value === "string" ? value : null);
  const row = (entry) => html`
    <td class="when">${moment(new Date(entry.time))}</td>
    <td>
      <${Badge} tone=${entry.ok === false ? (entry.event === "refusal" ? "warn" : "bad") : "plain"}>
        ${spoken(entry.event)}
      <//>
    </td>
    <td>
      <code>${text(entry.operation) ?? text(entry.plugin)}</code>
      ${text(entry.caller) && html`<div class="muted caller" title="During the call ${text(entry.parent)}">called by <code>${entry.caller}</code></div>`}
    </td>
    <td class="message">${text(entry.error) ?? detailsOf(entry)}</td>
    <td><code class="identifier">${text(entry.correlation_id)}</code></td>
  `;
  return html`
    <${Panel}
      title="Audit trail"
      tools=${html`<small class="aside">Loads, refusals, and calls with side effects</small>`}
    >
      ${
        data?.why_none &&
        data.entries.length > 0 &&
        html`<div class="unmatched stack">
          <${Notice} title=${data.why_none} />
          <h3>The latest entries, whatever they are about</h3>
        </div>`
      }
      <${Rows}
        records=${data?.entries}
        error=${error}
        row=${row}
        columns=${["Time", "Event", "Subject", "Outcome", "Correlation ID"]}
        empty=${data?.why_none}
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
  caller,
  parent,
  ...rest
}) {
  const details = Object.entries(rest).filter(([, value]) => value != null);
  const said = details.map(
    ([key, value]) => `${key} ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  return capitalised(said.join(", ") || "done");
}

function Rows({ records, error, row, columns, empty }) {
  const [shown, more] = usePaged(records ?? [], ROWS);
  const heading = columns.map((column) => html`<th>${column}</th>`);
  return html`
    <${Failure} error=${error} />
    ${
      shown.length
        ? html`
            <${Table} heading=${heading}
              >${shown.map(
                (record) =>
                  html`<tr>
                    ${row(record)}
                  </tr>`,
              )}<//
            >
          `
        : html`<p class="nothing">${records ? empty : "Loading…"}</p>`
    }
    ${more}
  `;
}
