import { html } from "../../vendor/preact-htm.js";
import { appName, get } from "../api.js";
import { counted, spoken } from "../format.js";
import { useLoaded } from "../hooks.js";
import { ReloadButton } from "../settings.js";
import { Icon } from "../ui/icons.js";
import { Badge, Code, Empty, Failure, Hint, Notice, usePaged } from "../ui/parts.js";

const TONES = { loaded: "good", configured: "info", changed: "bad", error: "bad", missing: "bad" };
const ISOLATION = { none: "None", process: "Own process", sandbox: "Sandbox", remote: "Remote" };

export function PluginsPage({ info }) {
  const load = () => get("plugins", {}, { slow: true });
  const { data, error } = useLoaded(load, [info.instance, info.revision], { every: 3000 });
  const plugins = data?.plugins;
  const isBroken = (plugin) => Boolean(plugin.error || plugin.crash_loop);
  const broken = plugins?.filter(isBroken) ?? [];
  const sound = plugins?.filter((plugin) => !isBroken(plugin)) ?? [];
  // Otherwise the notice above the page has the button, or the reason why it would not help.
  const { changed, watched, reloading, error: unreadable } = info.settings;
  const offersReload = !unreadable && !reloading && (watched || !changed);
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
      <${Failure} error=${error} />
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
        ${[...broken, ...sound].map((plugin) => html`<${Plugin} plugin=${plugin} offersReload=${offersReload} />`)}
      </div>
    </div>
  `;
}

function stateOf({ status, error, crash_loop, pending, object_group }) {
  // The application imports these by itself, so the host cannot tell whether it has.
  if (object_group && status === "configured") return ["good", "Allowed"];
  if (crash_loop) return ["bad", "Crash loop"];
  if (status === "loaded" && error) return ["warn", "Reload failed"];
  if (status === "loaded" && pending) return ["warn", "Loaded, with changes pending"];
  return [TONES[status], status === "configured" ? "Not loaded yet" : spoken(status)];
}

function Plugin({ plugin, offersReload }) {
  const { name, status, manifest, error, hint } = plugin;
  const [tone, state] = stateOf(plugin);
  const [operations, more] = usePaged(plugin.operations, 12);
  return html`
    <article class="card plugin" aria-label=${name}>
      <header>
        <h2>${name}</h2>
        ${manifest && html`<small>${manifest.version}</small>`}
        <${Badge} tone=${tone}>${state}<//>
      </header>
      ${manifest?.description && html`<p class="muted">${manifest.description}</p>`}
      <dl>
        ${plugin.transport && html`<${Server} ...${plugin} />`}
        ${
          (!plugin.transport || plugin.distribution) &&
          html`
            <div>
              <dt>Distribution</dt>
              <dd>${distributionOf(plugin)}</dd>
            </div>
          `
        }
        <div>
          <dt>Pin</dt>
          <dd title=${plugin.digest}>
            ${plugin.digest ? html`<code>${plugin.digest.slice(0, 19)}…</code>` : "Not pinned"}
            ${plugin.digest && status === "changed" && html`<${Badge} tone="bad">Does not match<//>`}
          </dd>
        </div>
        ${plugin.object_group ? html`<${AsObject} ...${plugin} />` : html`<${Terms} ...${plugin} />`}
        ${plugin.points.length > 0 && html`<${Points} points=${plugin.points} />`}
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
            ${error && status === "loaded" && html`<p>The version from before still runs.</p>`}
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
        plugin.crash_loop &&
        html`
          <${Notice}
            tone="bad"
            title="Its ${plugin.transport ? "server" : "worker"} keeps crashing: ${plugin.last_crash}."
          >
            <a href="#/health/${name}">See its recent errors</a>
          <//>
        `
      }
      ${
        plugin.pending &&
        html`
          <${Notice} tone="warn" title=${plugin.pending}>
            ${status === "loaded" && html`<p>It still runs as shown here.</p>`}
            ${offersReload && html`<${ReloadButton} />`}
          <//>
        `
      }
      ${
        plugin.grant_hint &&
        !plugin.pending &&
        html`
          <${Notice} tone="warn" title="It needs a capability that it has not been granted.">
            <${Hint} text=${plugin.grant_hint} />
          <//>
        `
      }
    </article>
  `;
}

function Terms(plugin) {
  return html`
    <div>
      <dt>Isolation</dt>
      <dd>${ISOLATION[plugin.isolation]}</dd>
    </div>
    <div>
      <dt>Capabilities</dt>
      <dd class="badges">
        <${Capabilities}
          ...${plugin.capabilities}
          known=${plugin.status === "loaded" || plugin.transport}
        />
      </dd>
    </div>
    ${plugin.sandbox && html`<${Reach} ...${plugin} />`}
    <${Listed} label="Limited to" items=${plugin.settings.operations} none="No operation" />
    <${Listed} label="Always confirmed" items=${plugin.settings.confirm} />
  `;
}

function Server({ transport, target }) {
  return html`
    <div class="across">
      <dt>MCP server, over ${transport === "http" ? "HTTP" : transport}</dt>
      <dd><code>${target}</code></dd>
    </div>
  `;
}

/** An empty list is shown only if there is a word for it, in `none`. */
function Listed({ label, items, none }) {
  if (!items || !(items.length || none)) return null;
  return html`
    <div class="across">
      <dt>${label}</dt>
      <dd class="links">${items.length ? items.map((one) => html`<code>${one}</code>`) : none}</dd>
    </div>
  `;
}

/** A live object has neither isolation nor capabilities, whatever its settings say. */
function AsObject({ object_group }) {
  return html`
    <div>
      <dt>Group</dt>
      <dd><code>${object_group}</code></dd>
    </div>
    <div>
      <dt>Runs</dt>
      <dd>Inside ${appName}, with all its rights</dd>
    </div>
  `;
}

function Points({ points }) {
  return html`
    <div class="across">
      <dt>Implements</dt>
      <dd class="links">
        ${points.map(
          ({ name, priority }) => html`
            <span><code>${name}</code> <small>priority ${priority}</small></span>
          `,
        )}
      </dd>
    </div>
  `;
}

function distributionOf({ built_in, distribution, distribution_version }) {
  if (built_in) return `Built into ${appName}`;
  return [distribution, distribution_version].filter(Boolean).join(" ") || "Not installed";
}

function Reach({ sandbox, capabilities }) {
  const whenGranted = (capability, list) => (capabilities.granted.includes(capability) ? list : []);
  const lists = {
    "May read": whenGranted("file_read", sandbox.read),
    "May write": whenGranted("file_write", sandbox.write),
    "May connect to": whenGranted("network_access", sandbox.hosts ?? ["any host"]),
    "Variables passed": sandbox.pass_env,
  };
  return Object.entries(lists).map(
    ([label, items]) => html`<${Listed} label=${label} items=${items} />`,
  );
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
