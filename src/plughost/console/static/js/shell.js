// The frame around the pages, and the state that outlives a visit to one.

import { html, useEffect, useRef } from "../vendor/preact-htm.js";
import { appName, get } from "./api.js";
import { useConversation } from "./chat/conversation.js";
import { ChatPage } from "./chat/page.js";
import { spoken } from "./format.js";
import { HealthPage } from "./health/page.js";
import { useLoaded } from "./hooks.js";
import { OperationsPage } from "./operations/page.js";
import { PluginsPage } from "./plugins/page.js";
import { ThemeSwitch } from "./theme.js";
import { Icon } from "./ui/icons.js";
import { Problem } from "./ui/parts.js";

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
  const tools = useLoaded(() => get("tools"), [info?.revision]).data?.tools;
  const conversation = useConversation();
  const main = useRef();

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
                conversation.waiting &&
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
        ${error && html`<div class="offline"><${Problem} error=${error} /></div>`}
        ${
          info &&
          tools &&
          html`
            <${PAGES[page]}
              info=${info}
              tools=${tools}
              detail=${detail}
              conversation=${conversation}
            />
          `
        }
      </main>
    </div>
  `;
}
