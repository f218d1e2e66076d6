// One operation's form, its result, and the same call as code.

import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { useHeldFocus } from "../hooks.js";
import { DOUBLE_PRESS_MS, submitOnEnter, useArming } from "../presses.js";
import { Icon } from "../ui/icons.js";
import { Choice, Hint, Notice, Panel } from "../ui/parts.js";
import { membersOf } from "./draft.js";
import { Members, MostBytes } from "./fields.js";
import { LOST, lostFields, useForm } from "./form.js";
import { contentsOfFiles, faultOf, pickedIn } from "./picked.js";
import { AsCode, Result } from "./result.js";
import { isRunning, latestRun, useRun } from "./runs.js";
import { stopReading } from "./streams.js";

/** `place` names it among what the tab keeps, and `info` is the server's. */
export function Runner({ tool, place, info, withCode }) {
  const form = useForm(place, tool);
  const [run, start] = useRun(place);
  const { lost, ...toSend } = form.toSend();
  const body = JSON.stringify(toSend);
  const picked = pickedIn(form.shape, toSend.arguments);
  const mostBytes = info.limits.input_bytes;
  // An edit withdraws the question, since consent is for the arguments that were on show.
  const [asked, setAsked] = useState();
  const [refusal, setRefusal] = useState();
  const [answers, setAnswers] = useState(0);
  const sent = useRef();
  const box = useRef();
  const holdingFocus = useHeldFocus();

  useEffect(() => {
    if (answers) showAnswer(box.current);
  }, [answers]);

  // A stream may never end, so it must not go on where nobody sees it.
  useEffect(() => () => stopReading(latestRun(place)?.id), [place]);

  function answer(fields, why) {
    form.showFaults(fields);
    setRefusal(why && { why, body });
    setAnswers((count) => count + 1);
  }

  function submit(event) {
    event.preventDefault();
    const last = latestRun(place);
    const isEcho = sent.current === body && Date.now() - last?.at < DOUBLE_PRESS_MS;
    if (!tool.permitted || (isEcho && (!tool.read_only || isRunning(last)))) return;
    const fileFault = faultOf(picked, mostBytes);
    if (isRunning(last))
      setRefusal({ why: "The last call is still running, so this was not sent.", body });
    else if (lost.length) answer(lostFields(lost), form.text !== undefined && `${LOST}.`);
    else if (fileFault)
      answer(undefined, !box.current.querySelector(".picked [aria-invalid]") && `${fileFault}.`);
    else if (tool.confirm) setAsked(body);
    else call(false);
  }

  async function call(confirmed) {
    const before = latestRun(place)?.id;
    const files = await contentsOfFiles(picked).catch((error) =>
      answer(undefined, `${error.message}.`),
    );
    // Another press may have started a call while the files were read.
    if (!files || !box.current || latestRun(place)?.id !== before || isRunning(latestRun(place)))
      return;
    sent.current = body;
    setAsked(undefined);
    const order = { ...toSend, files, operation: tool.name, confirmed };
    const { streams } = tool;
    const ending = start(order, {
      instance: info.instance,
      hasSecret: form.shape.hasSecret,
      streams,
    });
    if (streams) setAnswers((count) => count + 1);
    answer((await ending)?.meta.fields);
  }

  async function switchTo(view) {
    if ((view === "JSON") === (form.text !== undefined)) return;
    try {
      await (view === "JSON" ? form.switchToJson() : form.switchToFields());
      setRefusal(undefined);
    } catch (error) {
      const cause = error.message.replace(/\.$/, "");
      answer(
        error.fields,
        `The ${view === "JSON" ? "JSON view" : "form"} cannot show this: ${cause}.`,
      );
    }
  }

  const needs = tool.required_capabilities.join(", ");
  const views =
    form.shape.members?.length > 0 &&
    html`
      <${Choice}
        label="Edit as"
        options=${["Form", "JSON"]}
        value=${form.text === undefined ? "Form" : "JSON"}
        onChange=${switchTo}
      />
    `;

  return html`
    <div class="runner" ref=${box}>
      ${
        !tool.permitted &&
        html`
          <${Notice} tone="warn" title="This operation is not permitted.">
            ${needs && html`<p>It needs ${needs}.</p>`}
            <${Hint} text=${tool.hint} />
          <//>
        `
      }
      <${Panel} title="Arguments" tools=${views}>
        <form onSubmit=${submit} novalidate ...${holdingFocus}>
          <div class="fields">
            <${MostBytes.Provider} value=${mostBytes}><${Arguments} form=${form} /><//>
            ${refusal?.body === body && html`<p class="fault" role="alert">${refusal.why}</p>`}
          </div>
          ${
            asked === body
              ? html`
                  <${Confirmation}
                    onCancel=${() => setAsked(undefined)}
                    onConfirm=${() => call(true)}
                  />
                `
              : html`
                  <footer>
                    <button
                      class="primary"
                      disabled=${!tool.permitted}
                      aria-busy=${String(isRunning(run))}
                    >
                      <${Icon} name=${isRunning(run) ? "busy" : "operations"} />
                      Run
                    </button>
                    ${
                      run?.streams &&
                      isRunning(run) &&
                      html`
                        <button type="button" onClick=${() => stopReading(run.id)}>
                          <${Icon} name="stop" />
                          Stop
                        </button>
                      `
                    }
                  </footer>
                `
          }
        </form>
      <//>
      ${run && html`<div class="result"><${Result} key=${run.id} run=${run} tool=${tool} info=${info} editedAt=${form.editedAt} /></div>`}
      ${withCode && html`<${AsCode} tool=${tool} form=${form.toShow()} />`}
    </div>
  `;
}

/** Bring the first fault into view, or else the result. */
function showAnswer(runner) {
  const fault = runner.querySelector(".fault");
  if (!fault) return runner.querySelector(".result")?.scrollIntoView({ block: "nearest" });
  runner.querySelector("[aria-invalid]")?.focus({ preventScroll: true });
  fault.scrollIntoView({ block: "center" });
}

function Arguments({ form: { shape, text, draft, setDraft, setText, maskText } }) {
  if (text !== undefined) {
    return html`
      <textarea
        class="json tall"
        aria-label="Arguments as JSON"
        spellcheck=${false}
        value=${text}
        onInput=${(event) => setText(event.target.value)}
        onBlur=${shape.hasSecret ? maskText : null}
        onKeyDown=${(event) => (event.ctrlKey || event.metaKey) && submitOnEnter(event)}
      />
    `;
  }
  if (!membersOf(shape, draft).length) return html`<p class="muted">It takes none.</p>`;
  return html`<${Members} shape=${shape} node=${draft} onChange=${setDraft} />`;
}

function Confirmation({ onCancel, onConfirm }) {
  const bar = useRef();
  useEffect(() => bar.current.focus(), []);
  return html`
    <footer class="approval ${useArming()}" ref=${bar} tabindex="-1">
      <p role="alert"><strong>This operation needs confirmation.</strong></p>
      <button type="button" onClick=${onCancel}>Cancel</button>
      <button type="button" class="primary" onClick=${onConfirm}>Confirm and run</button>
    </footer>
  `;
}
