import { html, useEffect, useLayoutEffect, useRef } from "../../vendor/preact-htm.js";
import { submitOnEnter, useWindowEvent } from "../hooks.js";
import { Icon } from "../ui/icons.js";
import { Markdown } from "../ui/markdown.js";
import { Badge, Problem } from "../ui/parts.js";
import { CallCard } from "./call-card.js";
import { Matches } from "./matches.js";
import { Welcome } from "./welcome.js";

export function ChatPage({ info, tools, conversation }) {
  const { entries, busy } = conversation;
  const { model } = info.chat;
  const last = entries.at(-1);
  const thinking = busy && last?.type !== "text" && (last?.type !== "call" || last.envelope);
  const log = useFollowing(entries);
  const box = useRef();

  // A plugin wrote these words, so the person reads them before they are sent as their own.
  function suggest(request) {
    conversation.setDraft(request);
    box.current.focus();
  }

  return html`
    <div class="chat">
      <header class="page-header">
        <h1>Chat</h1>
        <${Badge} tone=${model ? "info" : "plain"}>${model ?? "No model"}<//>
        ${
          entries.length > 0 &&
          html`
            <button class="quiet" disabled=${busy} onClick=${conversation.clear}>
              <${Icon} name="add" />
              New chat
            </button>
          `
        }
      </header>
      <div class="log" ...${log}>
        ${!entries.length && html`<${Welcome} info=${info} tools=${tools} onPick=${suggest} />`}
        <div
          class="thread"
          role="log"
          aria-label="Conversation"
          aria-busy=${String(busy && !conversation.waiting)}
        >
          ${entries.map(
            (entry) => html`
              <${Entry} entry=${entry} tools=${tools} conversation=${conversation} />
            `,
          )}
          ${
            thinking &&
            html`
              <div class="thinking" role="status" aria-label="Thinking">
                <i />
                <i />
                <i />
              </div>
            `
          }
        </div>
      </div>
      <${Composer}
        box=${box}
        conversation=${conversation}
        placeholder=${model ? "Ask, or say what to do" : "Describe a task"}
      />
    </div>
  `;
}

/** Properties for a scrolling box that keeps to its end, unless the reader has scrolled up. */
function useFollowing(entries) {
  const ref = useRef();
  const atEnd = useRef(true);

  function follow() {
    if (atEnd.current && entries.length) ref.current.scrollTop = ref.current.scrollHeight;
  }

  useWindowEvent("resize", follow);
  useLayoutEffect(() => {
    if (entries.at(-1)?.type === "user") atEnd.current = true;
    follow();
  }, [entries]);

  function onScroll({ target }) {
    atEnd.current = target.scrollHeight - target.scrollTop - target.clientHeight < 60;
  }
  return { ref, onScroll };
}

function Entry({ entry, tools, conversation }) {
  const canRetry = entry.retry && !conversation.busy && entry === conversation.entries.at(-1);
  switch (entry.type) {
    case "user":
      return html`<p class="said">${entry.text}</p>`;
    case "text":
      return html`<${Markdown} text=${entry.text} />`;
    case "call":
      return html`
        <${CallCard}
          call=${entry}
          tool=${tools.find(({ name }) => name === entry.name)}
          onDecide=${conversation.decide}
        />
      `;
    case "matches":
      return html`<${Matches} names=${entry.names} tools=${tools} />`;
    case "stopped":
      return html`
        <${Problem} tone="plain" error=${entry}>
          ${canRetry && html`<button onClick=${() => conversation.send(null)}>Continue</button>`}
        <//>
      `;
    default:
      return html`
        <${Problem} error=${entry}>
          ${canRetry && html`<button onClick=${() => conversation.send(null)}>Try again</button>`}
        <//>
      `;
  }
}

function Composer({ box, conversation, placeholder }) {
  const { busy, draft, setDraft } = conversation;

  useEffect(() => {
    const idle =
      document.activeElement === document.body || box.current.form.contains(document.activeElement);
    if (!busy && idle) box.current.focus();
  }, [busy]);

  function submit(event) {
    event.preventDefault();
    const message = box.current.value;
    if (!busy && message.trim()) conversation.send(message);
  }

  return html`
    <form class="composer" onSubmit=${submit}>
      <textarea
        ref=${box}
        rows="1"
        aria-label="Message"
        placeholder=${placeholder}
        value=${draft}
        onInput=${(event) => setDraft(event.target.value)}
        onKeyDown=${submitOnEnter}
      />
      ${
        busy
          ? html`
              <button key="stop" type="button" onClick=${conversation.stop}>
                <${Icon} name="stop" />
                Stop
              </button>
            `
          : html`
              <button key="send" class="primary square" aria-label="Send" disabled=${!draft.trim()}>
                <${Icon} name="send" />
              </button>
            `
      }
    </form>
  `;
}
