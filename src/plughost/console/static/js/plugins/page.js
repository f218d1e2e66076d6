import { html } from "../../vendor/preact-htm.js";
import { appName, get } from "../api.js";
import { counted, spoken } from "../format.js";
import { useLoaded } from "../hooks.js";
import { Icon } from "../ui/icons.js";
import { Badge, Code, Empty, Hint, Notice, usePaged } from "../ui/parts.js";

const TONES = { loaded: "good", configured: "info", changed: "bad", error: "bad", missing: "bad" };
const ISOLATION = { none: "None", process: "Own process", sandbox: "Sandbox" };

export function PluginsPage() {
  const plugins = useLoaded(() => get("plugins"), [], { every: 3000 }).data?.plugins;
  const broken = plugins?.filter((plugin) => plugin.error) ?? [];
  const sound = plugins?.filter((plugin) => !plugin.error) ?? [];
  return html`
    <div class="page">
      <header class="page-header">
        <h1>Plugins</h1>
        ${broken.length > 0 && html`<${Badge} tone="bad">${counted(broken.length, "problem")}<//>`}
        <small class="aside">
          <${Icon} name="lock" />
          Trust is changed only on the command line
        </small>
      </header>
      ${
        plugins?.length === 0 &&
        html`
          <${Empty} icon="plugins" title="No plugins are installed">
            <p>Install one with pip and allow it, or start your own:</p>
            <${Code} text="${appName} plugins new my_plugin" />
          <//>
        `
      }
      <div class="stack wide">
        ${[...broken, ...sound].map((plugin) => html`<${Plugin} plugin=${plugin} />`)}
      </div>
    </div>
  `;
}

function Plugin({ plugin }) {
  const { name, status, manifest, error, hint } = plugin;
  const [operations, more] = usePaged(plugin.operations, 12);
  return html`
    <article class="card plugin" aria-label=${name}>
      <header>
        <h2>${name}</h2>
        ${manifest && html`<small>${manifest.version}</small>`}
        <${Badge} tone=${TONES[status]}>${spoken(status)}<//>
      </header>
      ${manifest?.description && html`<p class="muted">${manifest.description}</p>`}
      <dl>
        <div>
          <dt>Distribution</dt>
          <dd>${distributionOf(plugin)}</dd>
        </div>
        <div>
          <dt>Pin</dt>
          <dd title=${plugin.digest}>
            ${plugin.digest ? html`<code>${plugin.digest.slice(0, 19)}…</code>` : "Not pinned"}
          </dd>
        </div>
        <div>
          <dt>Isolation</dt>
          <dd>${ISOLATION[plugin.isolation]}</dd>
        </div>
        <div>
          <dt>Capabilities</dt>
          <dd class="badges">
            <${Capabilities} ...${plugin.capabilities} known=${status === "loaded"} />
          </dd>
        </div>
        ${
          operations.length > 0 &&
          html`
            <div class="across">
              <dt>Operations</dt>
              <dd class="links">
                ${operations.map(
                  (one) => html`<a href="#/operations/${one}"><code>${one}</code></a>`,
                )}${more}
              </dd>
            </div>
          `
        }
      </dl>
      ${
        (error || hint) &&
        html`
          <${Notice} tone=${error ? "bad" : "plain"} title=${error}>
            <${Hint} text=${hint} />
            ${
              error &&
              !hint?.includes(`${appName} `) &&
              html`<${Hint} text="For the details, run: ${plugin.doctor}" />`
            }
          <//>
        `
      }
      ${
        plugin.grant_hint &&
        html`
          <${Notice}
            tone="warn"
            title="Some of its operations need a capability that it has not been granted."
          >
            <${Hint} text=${plugin.grant_hint} />
          <//>
        `
      }
    </article>
  `;
}

function distributionOf({ built_in, distribution, distribution_version }) {
  if (built_in) return `Built into ${appName}`;
  return [distribution, distribution_version].filter(Boolean).join(" ") || "Not installed";
}

function Capabilities({ asked, granted, known }) {
  const all = [...new Set([...asked, ...granted])];
  if (!all.length) return known ? "None asked" : "Known once it loads";
  return all.map((name) => {
    const [tone, icon, state] = standing(asked.includes(name), granted.includes(name));
    return html`
      <span class="badge ${tone}" title=${spoken(state)}>
        <${Icon} name=${icon} />
        <code>${name}</code>
        <span class="unseen">${state}</span>
      </span>
    `;
  });
}

function standing(asked, granted) {
  if (!granted) return ["warn", "lock", "asked, not granted"];
  return asked ? ["good", "check", "asked and granted"] : ["plain", "check", "granted, not asked"];
}
