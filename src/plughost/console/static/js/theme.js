import { html, useState } from "../vendor/preact-htm.js";
import { Icon } from "./ui/icons.js";

const NEXT = { system: "light", light: "dark", dark: "system" };

const chosen = () =>
  localStorage.getItem("theme") in NEXT ? localStorage.getItem("theme") : "system";

export function applyTheme() {
  document.documentElement.dataset.theme = chosen();
}

export function ThemeSwitch() {
  const [theme, setTheme] = useState(chosen);

  function change() {
    localStorage.setItem("theme", NEXT[theme]);
    applyTheme();
    setTheme(NEXT[theme]);
  }

  const label = `Theme: ${theme}. Switch to ${NEXT[theme]}`;
  return html`
    <button class="quiet square" title=${label} aria-label=${label} onClick=${change}>
      <${Icon} name=${theme} />
    </button>
  `;
}
