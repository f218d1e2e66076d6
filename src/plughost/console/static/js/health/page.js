import { html, useState } from "../../vendor/preact-htm.js";
import { get } from "../api.js";
import { count, duration, percent, spoken } from "../format.js";
import { useLoaded } from "../hooks.js";
import { memberOf } from "../json.js";
import { Badge, Choice, Failure, Panel, Table } from "../ui/parts.js";
import { Chart, colourAt } from "./chart.js";
import { Records } from "./records.js";

const TONES = { excellent: "good", good: "good", degraded: "warn", critical: "bad" };
const PERCENTILES = ["p50", "p95", "p99"];
const FEW_ERRORS = 0.05;
const MANY_ERRORS = 0.2;

export function HealthPage({ detail }) {
  const { data, error } = useLoaded(() => get("health"), [], { every: 2000 });
  const plugins = Object.entries(data?.plugins ?? {}).map(([name, report], at) => ({
    name,
    colour: colourAt(at),
    lately: memberOf(data.activity.plugins, name),
    ...report,
  }));
  return html`
    <div class="page">
      <header class="page-header">
        <h1>Health</h1>
        ${
          data &&
          html`
            <small class="aside" role="status">
              <span class="dot ${error ? "bad" : "good"}" />
              ${error ? "Out of date" : "Live"}
            </small>
          `
        }
      </header>
      <${Failure} error=${error} />
      ${
        data &&
        html`
          <div class="stack wide">
            <${Totals} plugins=${plugins} />
            <${Charts} plugins=${plugins} activity=${data.activity} />
            <${ByPlugin} plugins=${plugins} />
            <${Records} key=${detail} sought=${detail} />
          </div>
        `
      }
    </div>
  `;
}

function Totals({ plugins }) {
  const total = (key) => plugins.reduce((sum, plugin) => sum + plugin[key], 0);
  const totals = {
    "Calls since start": count(total("calls")),
    "Running now": count(total("in_flight")),
    "Error rate since start": total("calls") ? percent(total("failures") / total("calls")) : "–",
    "Crashes since start": count(total("crashes")),
  };
  return html`
    <dl class="totals">
      ${Object.entries(totals).map(
        ([label, value]) => html`
          <div class="card">
            <dt>${label}</dt>
            <dd>${value}</dd>
          </div>
        `,
      )}
    </dl>
  `;
}

function Charts({ plugins, activity }) {
  const [percentile, setPercentile] = useState("p95");
  const active = plugins.filter(({ lately }) => lately);
  // A server that has only just had its first calls shows one minute, not a corner of five.
  const firstCalls = active.map(({ lately }) => lately.calls.findIndex(Boolean));
  const from = Math.max(
    0,
    Math.min(activity.times.length - 60 / activity.step_s, ...firstCalls) - 1,
  );

  function chart(title, measure, format, least, tools) {
    const lines = active.map(({ name, colour, lately }) => ({
      name,
      colour,
      values: lately[measure].slice(from),
    }));
    return html`
      <${Panel} title=${title} tools=${tools}>
        ${
          lines.length
            ? html`
                <${Chart}
                  label="${title} over time, by plugin"
                  times=${activity.times.slice(from)}
                  lines=${lines}
                  format=${format}
                  least=${least}
                />
              `
            : html`<p class="nothing chart">No calls in the last five minutes.</p>`
        }
      <//>
    `;
  }

  const percentiles = html`
    <${Choice}
      label="Percentile"
      options=${PERCENTILES}
      value=${percentile}
      onChange=${setPercentile}
    />
  `;
  return html`
    <h2 class="section">The last five minutes</h2>
    <div class="charts">
      ${chart(
        "Calls",
        "calls",
        count,
        4,
        html`<small class="aside">per ${activity.step_s} s</small>`,
      )}
      ${chart("Error rate", "error_rate", percent, 0.1)}
      ${chart("Latency", `${percentile}_ms`, duration, 1, percentiles)}
    </div>
  `;
}

function ByPlugin({ plugins }) {
  if (!plugins.length) return null;
  const columns = ["Calls", "Running", "Error rate", "Refused", ...PERCENTILES, "Workers", "Crashes"];
  const figures = (plugin) => [
    count(plugin.calls),
    count(plugin.in_flight),
    plugin.calls ? percent(plugin.failures / plugin.calls) : "–",
    count(plugin.refusals),
    ...PERCENTILES.map((name) =>
      plugin.calls > plugin.refusals ? duration(plugin[`${name}_ms`]) : "–",
    ),
    count(plugin.workers),
    count(plugin.crashes),
  ];
  const heading = html`
    <th>Plugin</th>
    <th>Health</th>
    ${columns.map((name) => html`<th class="numeric">${name}</th>`)}
  `;
  const row = (plugin) => html`
    <tr>
      <td class="named">
        <span class="dot" style=${{ color: plugin.colour }} />
        <span>${plugin.name}</span>
      </td>
      <td><${Verdict} plugin=${plugin} /></td>
      ${figures(plugin).map((figure) => html`<td class="numeric">${figure}</td>`)}
    </tr>
  `;
  const period = html`
    <small class="aside">
      Since the server started. Errors include refusals; latency is of the latest 200 runs.
    </small>
  `;
  return html`
    <${Panel} title="By plugin" tools=${period}>
      <${Table} heading=${heading}>${plugins.map(row)}<//>
    <//>
  `;
}

function Verdict({ plugin }) {
  const [tone, label] = verdictOn(plugin);
  return html`<${Badge} tone=${tone}>${label}<//>`;
}

/** The host's label counts only the calls that ran, and since the start. It must not hide more. */
function verdictOn({ label, loaded, crash_loop, calls, failures, lately }) {
  if (!loaded) return ["plain", "Not loaded"];
  if (crash_loop) return ["bad", "Crash loop"];
  if (["degraded", "critical"].includes(label)) return [TONES[label], spoken(label)];
  const sum = (numbers = []) => numbers.reduce((total, one) => total + one, 0);
  const failed = lately?.calls.map((number, at) => number * lately.error_rate[at]);
  const [overall, recent] = [failures / calls || 0, sum(failed) / sum(lately?.calls) || 0];
  if (overall > MANY_ERRORS) return ["warn", "Many refusals"];
  if (recent > MANY_ERRORS) return ["warn", "Recent errors"];
  return [TONES[label], Math.max(overall, recent) > FEW_ERRORS ? "Good" : spoken(label)];
}
