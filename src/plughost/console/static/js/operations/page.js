import { html, useEffect, useLayoutEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { get } from "../api.js";
import { counted } from "../format.js";
import { useLoaded } from "../hooks.js";
import { useKept } from "../kept.js";
import { Icon } from "../ui/icons.js";
import { Markdown } from "../ui/markdown.js";
import { Badge, Empty, Failure, Search, usePaged } from "../ui/parts.js";
import { Runner } from "./runner.js";

let isSearchWanted = false;

export function openSearch() {
  isSearchWanted = true;
  location.hash = "#/operations";
}

export function OperationsPage({ info, tools, detail }) {
  const tool = tools.find(({ name }) => name === detail);
  if (!tools.length) {
    return html`
      <div class="page">
        <header class="page-header"><h1>Operations</h1></header>
        <${Empty} icon="operations" title="No operations yet">
          <p>They come from the plugins that you allow.</p>
          <a href="#/plugins">See the plugins</a>
        <//>
      </div>
    `;
  }
  return html`
    <div class="operations ${tool ? "chosen" : ""}">
      <${Catalog} tools=${tools} current=${detail} />
      <div class="operation" key=${detail}>
        ${
          tool
            ? html`<${Operation} tool=${tool} info=${info} />`
            : html`
                <${Empty}
                  icon="operations"
                  title=${detail ? `There is no operation named ${detail}` : "Choose an operation"}
                >
                  <p>Press / to search by name or in plain words.</p>
                <//>
              `
        }
      </div>
    </div>
  `;
}

function Catalog({ tools, current }) {
  const [query, setQuery] = useKept("search", "");
  const { found, isSettled, error } = useSearch(tools, query.trim());
  const [shown, more] = usePaged(found, 200);
  const [entered, setEntered] = useState(null);
  const box = useRef();

  useLayoutEffect(() => {
    if (!isSearchWanted) return;
    isSearchWanted = false;
    box.current.querySelector("input").focus();
    box.current.querySelector("input").select();
  });

  // Enter may come before the server has ranked the operations.
  useEffect(() => {
    if (entered === null || (entered === query && !found.length && !isSettled)) return;
    if (entered === query) box.current.querySelector("a")?.click();
    setEntered(null);
  });

  function navigate(event) {
    const stops = [...box.current.querySelectorAll("input, a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Enter" && event.target === stops[0]) {
      setEntered(event.target.value);
    }
  }

  return html`
    <div class="catalog" ref=${box} onKeyDown=${navigate}>
      <header class="page-header">
        <h1>Operations</h1>
        <small role="status">
          ${query ? `${found.length} of ${tools.length}` : counted(tools.length, "operation")}
        </small>
      </header>
      <${Search} label="Search operations" value=${query} onInput=${setQuery} />
      <${Failure} error=${error} />
      <ul aria-label="Operations">
        ${shown.map(
          (tool, at) => html`
            <li key=${tool.name}>
              <a
                href="#/operations/${tool.name}"
                aria-current=${tool.name === current ? "true" : null}
                tabindex=${at === 0 || tool.name === current ? 0 : -1}
              >
                <span>
                  <code>${tool.name}</code>
                  ${
                    !tool.permitted &&
                    html`
                      <${Icon} name="lock" />
                      <span class="unseen">not permitted</span>
                    `
                  }
                </span>
                <span class="muted one-line">${tool.description}</span>
              </a>
            </li>
          `,
        )}
        ${!found.length && html`<li class="nothing">${isSettled ? "Nothing matches." : "Searching…"}</li>`}
        ${more && html`<li>${more}</li>`}
      </ul>
    </div>
  `;
}

/** Those that contain every word, at once; then those that the server finds to fit the meaning. */
function useSearch(tools, query) {
  const rank = () => get("page/matches", { q: query }, { slow: true });
  const find = async () => ({ query, ...(query && (await rank())) });
  const { data, error } = useLoaded(find, [query, tools], { delay: 120 });
  const isSettled = data?.query === query;
  const ranked = (isSettled && data.names) || [];
  const words = query.toLowerCase().split(/\s+/);
  const containing = (textOf) =>
    tools.filter((tool) => words.every((word) => textOf(tool).toLowerCase().includes(word)));
  const found = [
    ...containing((tool) => tool.name),
    ...containing((tool) => [tool.name, tool.description, tool.plugin, ...tool.tags].join(" ")),
    ...ranked.flatMap((match) => tools.find(({ name }) => name === match) ?? []),
  ];
  return { found: [...new Set(found)], isSettled, error };
}

function Operation({ tool, info }) {
  return html`
    <article aria-label=${tool.name}>
      <a class="back" href="#/operations">
        <${Icon} name="back" />
        Operations
      </a>
      <header class="stack">
        <h2><code>${tool.name}</code></h2>
        <${Markdown} text=${tool.description} />
        <div class="badges">
          <a class="badge info" href="#/plugins">
            <${Icon} name="plugins" />
            ${tool.plugin}
          </a>
          <${Badge}>${tool.read_only ? "Read-only" : "Has side effects"}<//>
          ${tool.streams && html`<${Badge}>Streams<//>`}
          ${tool.confirm && html`<${Badge} tone="warn">Needs confirmation<//>`}
          ${tool.required_capabilities.map((name) => html`<${Badge}><code>${name}</code><//>`)}
        </div>
      </header>
      <${Runner} tool=${tool} place="operation ${tool.name}" info=${info} withCode />
    </article>
  `;
}
