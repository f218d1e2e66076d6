import { html } from "../../vendor/preact-htm.js";

const RING = "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17z";

const PATHS = {
  chat: "M6 4.5h12a2.5 2.5 0 0 1 2.5 2.5v7a2.5 2.5 0 0 1-2.5 2.5h-6.5l-4.5 4v-4h-1a2.5 2.5 0 0 1-2.5-2.5v-7a2.5 2.5 0 0 1 2.5-2.5z",
  operations: "M13.5 3 5 13.5h6.5L10.5 21 19 10.5h-6.5z",
  plugins: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  health: "M3 12.5h4l3-7.5 4 14 3-6.5h4",
  file: "M6 3.5h7.5L18.5 8.5v12H6zM13 4v5h5",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7.5 7.5h9v9h-9z",
  add: "M12 5v14M5 12h14",
  remove: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  back: "M14.5 6l-6 6 6 6",
  forward: "M9.5 6l6 6-6 6",
  copy: "M9 9h11v11H9zM5.5 15H4V4h11v1.5",
  check: "M5 12.5l4.5 4.5L19 7.5",
  lock: "M5.5 11h13v9h-13zM8 11V8a4 4 0 0 1 8 0v3",
  good: `${RING}M8.5 12.3l2.4 2.4 4.6-5`,
  bad: `${RING}M9.3 9.3l5.4 5.4M14.7 9.3l-5.4 5.4`,
  plain: `${RING}M12 11.5V16M12 8v.1`,
  halted: `${RING}M8.5 12h7`,
  warn: "M12 4 3 19.5h18zM12 10v4M12 16.8v.1",
  busy: "M12 3.5a8.5 8.5 0 1 0 8.5 8.5",
  system: `${RING}M12 3.5v17M12 8h7.5M12 12h8.5M12 16h7.5`,
  light:
    "M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM12 3v1.5M12 19.5V21M3 12h1.5M19.5 12H21M5.6 5.6l1.1 1.1M17.3 17.3l1.1 1.1M5.6 18.4l1.1-1.1M17.3 6.7l1.1-1.1",
  dark: "M10 4a8.3 8.3 0 1 0 10 10 8 8 0 0 1-10-10z",
};

export function Icon({ name }) {
  return html`
    <svg class="icon icon-${name}" viewBox="0 0 24 24" aria-hidden="true">
      <path d=${PATHS[name]} />
    </svg>
  `;
}
