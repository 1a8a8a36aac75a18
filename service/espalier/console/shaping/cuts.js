// Choosing where one feature is cut, along a plot of what each cut would gain.

import { AMBER, BLUE, dot, line, linearAxis, marker, plot } from "../drawing/plot.js";
import { field, fill, html, input, linkButton, note, select } from "../kit/dom.js";
import { figure } from "../kit/format.js";
import { boundaryControl } from "./boundary.js";

const APART = "apart";
const TICKS = 5;

/** `split` gives what is chosen, as an edit takes it. */
export function cutChoice(version, feature, { candidates, cuts }, node, scale) {
  const [best] = candidates;
  const boundary = boundaryControl(feature, cuts);
  const { sides } = boundary;
  const missing = select(
    version.options.missing === "surrogate"
      ? [["", "By other features"]]
      : [
          ["", "Where they fit best"],
          ["left", `With ${sides[0]}`],
          ["right", `With ${sides[1]}`],
          [APART, "Apart from the rest"],
        ],
  );
  const known = [...cuts, ...candidates];
  const isAt = ({ split }) =>
    missing.value === APART ? boundary.isApart(split) : boundary.isAt(split);
  const placesGapsAlike = (split) =>
    !split.missing || ["", APART, split.missing].includes(missing.value);
  const matching = () => known.find((cut) => isAt(cut) && placesGapsAlike(cut.split));
  const reading = html("div", { class: "sides", "aria-live": "polite" });
  const curve = cuts.length > 1 && gainCurve(feature, cuts, boundary, take);

  function take(split, gaps = "") {
    missing.value = boundary.isApart(split) ? APART : gaps;
    if (missing.value !== APART) boundary.set(split);
    update();
  }

  function update() {
    const cut = matching();
    boundary.enable(missing.value !== APART);
    if (curve) curve.update(cut);
    fill(
      reading,
      cut
        ? [cut.left, cut.right].map((side) => sideLine(feature, side, scale))
        : note("This cut is not among those plotted. The tree shows its sides once it is set."),
      cut && note(`Gain ${figure(cut.gain, 3)}`, cut.gain >= best?.gain && ", the best", ". "),
    );
    toBest.hidden = !best || cut?.gain >= best.gain;
  }

  function split() {
    if (missing.value === APART)
      return { feature: feature.name, threshold: null, missing: "right" };
    return { feature: feature.name, ...boundary.get(), missing: missing.value || undefined };
  }

  const toBest = linkButton("Take the best cut", () => (take(best.split), missing.focus()));
  const element = html(
    "div",
    { class: "cut" },
    html(
      "div",
      { class: "settings", oninput: update },
      boundary.element,
      field("Missing values", missing),
    ),
    curve && curve.element,
    reading,
    toBest,
  );
  if (cuts.length) boundary.set(cuts[0].split); // In case the first shown has no threshold.
  const hasSetGaps = node.by_hand && node.children.some(({ or_missing }) => or_missing);
  if (node.feature === feature.name) take(node, hasSetGaps ? node.missing : "");
  else if (best) take(best.split);
  else update();
  return { element, split, rescale: (other) => ((scale = other), update()) };
}

const sideLine = ({ name }, side, scale) =>
  html(
    "p",
    {},
    html("span", { title: `${name} ${side.branch}` }, side.branch),
    " ",
    html("span", {}, html("b", {}, scale.text(side)), ` ${scale.labels ? scale.name : ""}`),
    " ",
    html("span", {}, scale.rows(side)),
  );

/** The cuts are evenly spaced, since along a skewed number most would lie in one corner. */
function gainCurve(feature, cuts, boundary, take) {
  const last = cuts.length - 1;
  const points = cuts.map(({ gain }, at) => [at, gain]);
  const ticked = new Set(
    Array.from({ length: TICKS }, (_, at) => Math.round((at * last) / (TICKS - 1))),
  );
  const ticks = [...ticked].map((at) => [at / last, boundary.tick(cuts[at].split)]);
  const y = linearAxis("Gain", 0, Math.max(...points.map(([, gain]) => gain)) || 1);
  let [place, pixels] = [null, null];
  const drawn = plot({
    title: `Gain along the cuts of ${feature.name}`,
    height: 118,
    x: { title: "", at: (value) => value / last, ticks },
    y: { ...y, ticks: y.ticks.filter((_, at) => at % 2 === 0) },
    marks(to) {
      pixels = to;
      return [
        line(to, points, BLUE),
        place !== null && marker(to, place),
        Number.isInteger(place) && dot(to, points[place], AMBER, 4),
      ];
    },
  });
  drawn.addEventListener("click", ({ clientX }) => {
    const [x, from, to] = [
      clientX - drawn.getBoundingClientRect().left,
      pixels.x(0),
      pixels.x(last),
    ];
    take(cuts[Math.min(last, Math.max(0, Math.round((last * (x - from)) / (to - from))))].split);
  });
  const slider = input({
    type: "range",
    max: last,
    "aria-label": "Cut",
    style: drawn.sliderStyle,
    oninput: () => take(cuts[slider.valueAsNumber].split),
  });

  function update(chosen) {
    // The best split may be a plotted cut with its sides swapped, or with levels that no row here has.
    const alike = cuts.findIndex(({ gain }) => Math.abs(gain - chosen?.gain) <= 1e-9 * gain);
    place = boundary.placeAmong(cuts.map(({ split }) => split)) ?? (alike < 0 ? null : alike);
    if (place !== null) slider.value = Math.floor(place);
    slider.setAttribute("aria-valuetext", cuts[slider.valueAsNumber].left.branch);
    drawn.redraw();
  }

  return { element: html("div", { class: "gains" }, drawn, slider), update };
}
