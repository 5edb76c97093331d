// A chart of the last seconds. Its legend reads out the second under the pointer, or else the latest.

import { h, show, svg } from "../lib/dom.js";
import { sum, timeOfDay } from "../lib/format.js";

const HEIGHT = 100;
const BAR_WIDTH = 0.75;

/** `update` takes the Unix seconds, and series of {name, tone, values}, with null for a gap. */
export function chart({ title, format, isStacked = false }) {
  const [values, legend] = [h("div.axis.values"), h("div.legend")];
  const plot = svg("svg", {
    role: "img",
    "aria-label": title,
    preserveAspectRatio: "none",
    onpointermove,
    onpointerleave,
  });
  const times = h("div.axis.times", h("span", "2 min ago"), h("span", "1 min ago"), h("span", "now"));
  let [seconds, series, pointedAt] = [[], [], null];

  function onpointermove(event) {
    const box = plot.getBoundingClientRect();
    const at = Math.floor(((event.clientX - box.left) / box.width) * seconds.length);
    pointedAt = Math.min(Math.max(at, 0), seconds.length - 1);
    draw();
  }

  function onpointerleave() {
    pointedAt = null;
    draw();
  }

  function draw() {
    const heights = seconds.flatMap((_, at) =>
      isStacked ? stackBelow(series, at) : series.map((one) => one.values[at]),
    );
    const top = roundUp(Math.max(2, ...heights));
    const y = (value) => HEIGHT * (1 - value / top);
    const levels = [top, top / 2, 0];
    plot.setAttribute("viewBox", `0 0 ${seconds.length} ${HEIGHT}`);
    show(
      values,
      levels.map((level) => h("span", format(level))),
    );
    show(
      plot,
      levels.map((level) => svg("line.grid", { x2: seconds.length, y1: y(level), y2: y(level) })),
      series.map((one, index) => (isStacked ? bars(one, series.slice(0, index), y) : curve(one, y))),
      pointedAt !== null && svg("line.cursor", { x1: pointedAt + 0.5, x2: pointedAt + 0.5, y2: HEIGHT }),
    );
    show(
      legend,
      pointedAt !== null && h("span", timeOfDay(seconds[pointedAt] * 1000)),
      series.map((one) => h(`span.swatch.${one.tone}`, one.name, h("b", format(one.values.at(pointedAt ?? -1))))),
    );
  }

  const element = h(
    "section.card.stack",
    h("div.row.spread", h("h2", title), legend),
    h("div.chart", values, plot, times),
  );
  const update = (...data) => {
    [seconds, series] = data;
    draw();
  };
  return { element, update };
}

const stackBelow = (series, at) => sum(series.map((one) => one.values[at]));

function bars({ tone, values }, below, y) {
  const bar = (value, at) => {
    const base = stackBelow(below, at);
    return value ? `M${at} ${y(base)}V${y(base + value)}h${BAR_WIDTH}V${y(base)}z` : "";
  };
  return svg(`path.bars.${tone}`, { d: values.map(bar).join("") });
}

/** A value between two gaps is a dot. */
function curve({ tone, values }, y) {
  const step = (value, at) => (value === null ? "" : `${values[at - 1] == null ? "M" : "L"}${at + 0.5} ${y(value)}h0`);
  return svg(`path.curve.${tone}`, { d: values.map(step).join("") });
}

/** To a number whose half is round too. */
function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * [1, 2, 4, 6, 8, 10].find((step) => step * magnitude >= value);
}
