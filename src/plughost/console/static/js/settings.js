// Settings that have changed on disk since the server read them.

import { html, useState } from "../vendor/preact-htm.js";
import { post } from "./api.js";
import { Hint, Notice, Problem } from "./ui/parts.js";

export function SettingsNotice({ settings: { error, changed, watched, reloading } }) {
  if (error) {
    return html`
      <${Notice} tone="bad" title="The settings cannot be read, so the earlier ones still hold.">
        <p>${error.message}</p>
        <${Hint} text=${error.hint} />
      <//>
    `;
  }
  if (reloading) return html`<${Notice} tone="busy" title="Reloading the plugins." />`;
  if (!changed || watched) return null;
  return html`
    <${Notice} tone="warn" title="The settings have changed, and are not yet in force.">
      <${ReloadButton} />
    <//>
  `;
}

export function ReloadButton() {
  const [{ busy, error }, setState] = useState({});

  function reload() {
    setState({ busy: true });
    post("page/reload").then(
      () => setState({}),
      (error) => setState({ error }),
    );
  }

  return html`
    <button disabled=${busy} onClick=${reload}>Apply the changes</button>
    ${error && html`<${Problem} error=${error} />`}
  `;
}
