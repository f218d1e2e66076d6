import { html, useEffect, useRef } from "../../vendor/preact-htm.js";
import uPlot from "../../vendor/uplot.js";
import { moment } from "../format.js";

// Mid-tones, which read on both themes, so that a canvas need not be redrawn when it changes.
const COLOURS = [
  "#5472f0",
  "#12a594",
  "#e08a1e",
  "#c257c9",
  "#e5604f",
  "#3aa3d9",
  "#86a32a",
  "#8b8fa3",
];
const AXIS = {
  stroke: "#858b9b",
  font: "11px Inter, system-ui, sans-serif",
  ticks: { show: false },
};
const HEIGHT = 170;

/** After those, each hue is a golden angle from the last, so none comes twice. */
export const colourAt = (index) => COLOURS[index] ?? `hsl(${(index * 137.508) % 360} 55% 42%)`;

/** Lines over `times`. Each of `lines` has a `name`, a `colour` and `values`, null where none. */
export function Chart({ label, times, lines, format, least }) {
  const box = useRef();
  const plot = useRef();
  const data = [times, ...lines.map((line) => line.values)];

  useEffect(() => {
    const size = () => ({ width: box.current.clientWidth, height: HEIGHT });
    const chart = new uPlot({ ...size(), ...options(lines, format, least) }, data, box.current);
    const resizing = new ResizeObserver(() => box.current && chart.setSize(size()));
    resizing.observe(box.current);
    plot.current = chart;
    return () => {
      resizing.disconnect();
      chart.destroy();
    };
  }, [lines.map((line) => line.name + line.colour).join()]);

  useEffect(() => plot.current.setData(data));

  return html`<div class="chart" ref=${box} role="img" aria-label=${label} />`;
}

function options(lines, format, least) {
  const clock = (seconds) => moment(new Date(seconds * 1000));
  const timeOfDay = (seconds, step) =>
    new Date(seconds * 1000).toLocaleTimeString([], {
      hourCycle: "h23",
      timeStyle: step < 60 ? "medium" : "short",
    });
  return {
    padding: [10, 26, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { size: 7 } },
    scales: { y: { range: (chart, min, max) => [0, Math.max(max ?? 0, least) * 1.05] } },
    axes: [
      {
        ...AXIS,
        size: 28,
        gap: 8,
        space: 64,
        incrs: [15, 30, 60, 120],
        grid: { show: false },
        values: (chart, ticks, axis, space, step) => ticks.map((tick) => timeOfDay(tick, step)),
      },
      {
        ...AXIS,
        size: 58,
        space: 26,
        grid: { stroke: "#858b9b2b", width: 1 },
        values: (chart, ticks) => ticks.map(format),
      },
    ],
    series: [
      { label: "Time", value: (chart, seconds) => (seconds == null ? "" : clock(seconds)) },
      ...lines.map(({ name, colour }) => ({
        label: name,
        stroke: colour,
        width: 1.75,
        points: { show: false, size: 5, fill: colour, filter: lonePoints },
        value: (chart, value) => (value == null ? "–" : format(value)),
      })),
    ],
  };
}

/** A value between two gaps makes no line, so it gets a dot. */
function lonePoints(chart, series) {
  const values = chart.data[series];
  return [...values.keys()].filter(
    (at) => values[at] != null && values[at - 1] == null && values[at + 1] == null,
  );
}
