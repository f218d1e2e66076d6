// The frame around the pages, and the state that outlives a visit to one.

import { html, useEffect, useErrorBoundary, useMemo, useRef } from "../vendor/preact-htm.js";
import { appName, get } from "./api.js";
import { useConversation } from "./chat/conversation.js";
import { entriesOf } from "./chat/entries.js";
import { ChatPage } from "./chat/page.js";
import { spoken } from "./format.js";
import { HealthPage } from "./health/page.js";
import { useLoaded, useWindowEvent } from "./hooks.js";
import { forget } from "./kept.js";
import { OperationsPage, openSearch } from "./operations/page.js";
import { PluginsPage } from "./plugins/page.js";
import { SettingsNotice } from "./settings.js";
import { ThemeSwitch } from "./theme.js";
import { Icon } from "./ui/icons.js";
import { Notice, Problem } from "./ui/parts.js";

const PAGES = {
  chat: ChatPage,
  operations: OperationsPage,
  plugins: PluginsPage,
  health: HealthPage,
};

export function Shell({ address }) {
  const [, wanted, detail] = address.split("/");
  const page = Object.hasOwn(PAGES, wanted) ? wanted : "chat";
  const { data: info, error } = useLoaded(() => get("info"), [], { every: 2000 });
  const catalog = useLoaded(
    async () => info && get("tools", {}, { exact: true, slow: true }),
    [info?.instance, info?.revision],
  );
  const tools = catalog.data?.tools;
  const conversation = useConversation(tools);
  const { events, open } = conversation;
  const entries = useMemo(() => entriesOf(events, open), [events, open]);
  const main = useRef();
  const failure = error ?? catalog.error;

  useWindowEvent("keydown", (event) => {
    const isTyping = event.target.matches("input, textarea");
    if (event.key !== "/" || event.metaKey || isTyping) return;
    event.preventDefault();
    const search = main.current.querySelector("input[type=search]");
    if (!search?.checkVisibility()) return openSearch();
    search.focus();
    search.select();
  });

  useEffect(() => {
    document.title = `${spoken(page)} · ${appName}`;
  }, [page]);

  return html`
    <div class="shell">
      <button class="skip" onClick=${() => main.current.focus()}>Skip to the page</button>
      <header class="brand">
        <img src="static/icon.svg" alt="" width="26" height="26" />
        <strong>${appName}</strong>
      </header>
      <nav aria-label="Pages">
        ${Object.keys(PAGES).map(
          (name) => html`
            <a href="#/${name}" aria-current=${name === page ? "page" : null}>
              <${Icon} name=${name} />
              ${spoken(name)}
              ${
                name === "chat" &&
                page !== "chat" &&
                entries.some((entry) => entry.approval) &&
                html`<span class="dot warn" role="status" aria-label="A call waits for approval" />`
              }
            </a>
          `,
        )}
      </nav>
      <footer>
        ${
          info?.document &&
          html`
            <span class="document" title="The open document">
              <${Icon} name="file" />
              <span>${info.document}</span>
            </span>
          `
        }
        <span class="version">${info && `Version ${info.version}`}</span>
        <${ThemeSwitch} />
      </footer>
      <main ref=${main} tabindex="-1">
        <div class="banners stack ${failure ? "offline" : ""}">
          ${failure && html`<${Problem} error=${failure} />`}
          ${!failure && info && html`<${SettingsNotice} settings=${info.settings} />`}
        </div>
        ${
          info && tools
            ? html`
                <${Contained} key=${page}>
                  <${PAGES[page]}
                    info=${info}
                    tools=${tools}
                    detail=${detail}
                    conversation=${{ ...conversation, entries }}
                  />
                <//>
              `
            : !failure && html`<p class="nothing">Loading…</p>`
        }
      </main>
    </div>
  `;
}

/** A page that cannot be drawn says so, and leaves the others working. */
function Contained({ children }) {
  const [error, retry] = useErrorBoundary((raised) => console.error(raised));
  if (!error) return children;

  function startAfresh() {
    forget("");
    location.reload();
  }

  return html`
    <div class="banners">
      <${Notice} tone="bad" title="This page could not be shown: ${error.message}">
        <button onClick=${retry}>Try again</button>
        <button onClick=${startAfresh}>Clear what this tab has kept</button>
      <//>
    </div>
  `;
}
