// Small plots: axes, lines with a band, and bars.

import { fill, html, svg } from "../kit/dom.js";
import { figure } from "../kit/format.js";
import { swatch } from "./outcome.js";

export const [BLUE, GREY, AMBER] = ["#1f5f8b", "#8a97a2", "#c77700"];

/** An axis has `at`, from a value to its share of the length, and `ticks`, as [share, label]. */
export function linearAxis(title, low, high, { label = figure, isWhole = false } = {}) {
  if (low === high) [low, high] = [low - (isWhole ? 0 : 0.5), high + (isWhole ? 1 : 0.5)];
  const rough = (high - low) / 6;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(isWhole ? 1 : 0, unit * [1, 2, 5, 10].find((each) => each * unit >= rough));
  const at = (value) => (value - low) / (high - low);
  const first = Math.ceil(low / step);
  const values = Array.from({ length: 7 }, (_, index) => (first + index) * step);
  const ticks = values
    .filter((value) => at(value) < 1.001)
    .map((value) => [at(value), label(value)]);
  return { title, at, ticks };
}

export function logAxis(title, high, low = 1) {
  const at = (value) => Math.log(value / low) / Math.log(Math.max(high, low + 1) / low);
  const steps = high / low > 300 ? [1] : [1, 2, 5];
  const values = [0, 1, 2, 3, 4, 5, 6].flatMap((power) => steps.map((each) => each * 10 ** power));
  const within = values.filter((value) => value >= low && value <= high);
  const ticks = (within.length > 1 ? within : [low, high]).map((v) => [at(v), figure(v)]);
  return { title, at, ticks };
}

export function axisAround(title, values, options) {
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  return linearAxis(title, low - 0.06 * (high - low), high + 0.06 * (high - low), options);
}

/**
 * `marks` gets functions from values to pixels. The plot is drawn again at each width, so that its
 * text is the same size on any screen, and by `redraw`. An `x` that `isUpright` has every label,
 * turned on its side, where others leave out those that would collide.
 */
export function plot({ title, x, y, marks, height = 240 }) {
  const longest = ({ ticks }) => Math.max(2, ...ticks.map(([, label]) => label.length));
  const left = 28 + 6.5 * longest(y);
  const [top, bottom] = [10, height - 38];
  if (x.isUpright) height += 6.5 * longest(x) - 10;
  const minWidth = x.isUpright ? `${left + 16 + 12 * x.ticks.length}px` : "";
  const element = html("div", { class: "plot", style: { height: `${height}px`, minWidth } });

  function redraw() {
    const right = element.clientWidth - 16;
    if (right <= left) return;
    const across = (share) => left + share * (right - left);
    const up = (share) => bottom - share * (bottom - top);
    const text = (attributes, words) =>
      svg("text", { "text-anchor": "middle", ...attributes }, words);
    let taken = -Infinity;
    function below([share, label]) {
      const [middle, half] = [across(share), 3.3 * label.length];
      if (x.isUpright) {
        const transform = `translate(${middle + 4} ${bottom + 6}) rotate(-90)`;
        return text({ transform, "text-anchor": "end" }, label);
      }
      const at = Math.min(middle, element.clientWidth - half);
      if (at - half < taken + 6) return null;
      taken = at + half;
      return text({ x: at, y: bottom + 16 }, label);
    }
    fill(
      element,
      svg(
        "svg",
        { width: element.clientWidth, height, role: "img", "aria-label": title },
        y.ticks.map(([share, label]) => [
          svg("path", { class: "grid", d: `M${left} ${up(share)}H${right}` }),
          text({ x: left - 6, y: up(share) + 4, "text-anchor": "end" }, label),
        ]),
        x.ticks.map(below),
        text({ class: "title", x: across(0.5), y: height - 4 }, x.title),
        text({ class: "title", transform: `translate(11 ${up(0.5)}) rotate(-90)` }, y.title),
        marks({ x: (value) => across(x.at(value)), y: (value) => up(y.at(value)), across, up }),
      ),
    );
  }

  new ResizeObserver(redraw).observe(element);
  // A slider below the plot lines up with its axis, allowing for half of the thumb at each end.
  const sliderStyle = { marginLeft: `${left - 8}px`, width: `calc(100% - ${left}px)` };
  return Object.assign(element, { redraw, sliderStyle });
}

const through = (points, to) => points.map(([x, y]) => `${to.x(x)},${to.y(y)}`).join(" ");

export const line = (to, points, stroke) =>
  svg("polyline", { class: "line", points: through(points, to), stroke });
export const band = (to, lower, upper) =>
  svg("polygon", { class: "band", points: through([...lower, ...[...upper].reverse()], to) });
export const dot = (to, [x, y], colour, r = 3) =>
  svg("circle", { cx: to.x(x), cy: to.y(y), r, fill: colour });
export const marker = (to, x) =>
  svg("path", { class: "marker", d: `M${to.x(x)} ${to.up(0)}V${to.up(1)}` });
export const legend = (...keys) =>
  html(
    "div",
    { class: "legend" },
    keys.map(([colour, label]) => swatch(colour, label)),
  );

/** Each entry has `label`, `value`, `text`, and perhaps a `spread` and a `remark`. */
export function bars(entries, most) {
  const low = Math.min(0, ...entries.map(({ value }) => value));
  const high = most ?? Math.max(0, ...entries.map(({ value, spread = 0 }) => value + spread));
  const at = (value) => (100 * (Math.max(low, value) - low)) / (high - low || 1);
  const span = (from, to) => ({ left: `${at(from)}%`, width: `${at(to) - at(from)}%` });
  return html(
    "ul",
    { class: "bars" },
    entries.map(({ label, value, text, spread, remark }) =>
      html(
        "li",
        {},
        html("span", { class: "label", title: label }, label),
        html(
          "span",
          { class: "track" },
          html("i", {
            class: value < 0 && "against",
            style: span(Math.min(0, value), Math.max(0, value)),
          }),
          spread > 0 && html("i", { class: "spread", style: span(value - spread, value + spread) }),
        ),
        html("span", { class: "number" }, text),
        remark && html("small", {}, remark),
      ),
    ),
  );
}
