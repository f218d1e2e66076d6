import { html, useEffect, useLayoutEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { useWindowEvent } from "../hooks.js";
import { keep, useKept } from "../kept.js";
import { submitOnEnter, useArming } from "../presses.js";
import { Icon } from "../ui/icons.js";
import { Markdown } from "../ui/markdown.js";
import { Badge, Notice, Problem } from "../ui/parts.js";
import { CallCard } from "./call-card.js";
import { DRAFT } from "./conversation.js";
import { Matches } from "./matches.js";
import { Welcome } from "./welcome.js";

export function ChatPage({ info, tools, conversation }) {
  const { entries, busy, waiting, trouble, refusal } = conversation;
  const { model } = info.chat;
  const asking = entries.find((entry) => entry.approval);
  const isCalling = entries.some(
    (entry) => entry.type === "call" && !entry.envelope && !entry.ended,
  );
  const thinking = busy && !trouble && !isCalling && entries.at(-1)?.type !== "text";
  const log = useFollowing(entries);
  const box = useRef();

  // A plugin wrote these words, so the person reads them before they are sent as their own.
  function suggest(request) {
    keep(DRAFT, request);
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
            <button class="quiet" disabled=${busy && !trouble} onClick=${conversation.clear}>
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
          aria-busy=${String(Boolean(busy) && !asking)}
        >
          ${entries.map(
            (entry) => html`
              <${Entry}
                key=${entry.at}
                entry=${entry}
                info=${info}
                tools=${tools}
                conversation=${conversation}
              />
            `,
          )}
          ${
            thinking &&
            html`
              <div class="thinking" role="status" aria-label=${waiting ?? "Thinking"}>
                <i />
                <i />
                <i />
                ${waiting && html`<small>${waiting}</small>`}
              </div>
            `
          }
        </div>
      </div>
      <div class="above-composer stack">
        ${asking && html`<${OutOfSight} key=${asking.approval} call=${asking} log=${log.ref} />`}
        ${refusal && html`<${Problem} error=${refusal} />`}
        ${
          trouble &&
          !refusal &&
          conversation.open &&
          html`
            <${Notice} tone="bad" title="The connection to the server is lost.">
              The answer may be going on. The page keeps trying to catch up with it.
            <//>
          `
        }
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

/** Points to a call that waits for approval, while its buttons cannot be seen. */
function OutOfSight({ call, log }) {
  const [isSeen, setSeen] = useState(true);
  const bar = () => log.current.querySelector(".call:not(.match) > .approval");

  useEffect(() => {
    const sight = new IntersectionObserver((seen) => setSeen(seen.at(-1).isIntersecting));
    if (bar()) sight.observe(bar());
    return () => sight.disconnect();
  }, []);

  function show() {
    bar().parentElement.open = true;
    bar().scrollIntoView({ block: "end" });
    bar().focus();
  }

  return (
    !isSeen &&
    html`
      <${Notice} tone="warn" title="A call to ${call.name} waits for your approval.">
        <button onClick=${show}>Show it</button>
      <//>
    `
  );
}

function Entry({ entry, info, tools, conversation }) {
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
          info=${info}
          tool=${entry.tool ?? tools.find(({ name }) => name === entry.name)}
          progress=${conversation.progress[entry.id]}
          isCutOff=${Boolean(conversation.trouble)}
          onDecide=${conversation.decide}
        />
      `;
    case "matches":
      return html`<${Matches} entry=${entry} tools=${tools} info=${info} />`;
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
  const { busy, open } = conversation;
  const [draft, setDraft] = useKept(DRAFT, "");

  useEffect(() => {
    const idle =
      document.activeElement === document.body || box.current.form.contains(document.activeElement);
    if (!busy && idle) box.current.focus();
  }, [busy]);

  function submit(event) {
    event.preventDefault();
    const message = box.current.value;
    if (message.trim()) conversation.send(message);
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
        open
          ? html`<${Stop} onClick=${conversation.stop} />`
          : html`
              <button class="primary square" aria-label="Send" disabled=${busy || !draft.trim()}>
                <${Icon} name=${busy ? "busy" : "send"} />
              </button>
            `
      }
    </form>
  `;
}

function Stop({ onClick }) {
  return html`
    <button type="button" class=${useArming()} onClick=${onClick}>
      <${Icon} name="stop" />
      Stop
    </button>
  `;
}
