// The one scale that a whole tree is drawn on: a class's probability, or the predicted number.

import { html } from "../kit/dom.js";
import { count, counted, figure, percent } from "../kit/format.js";
import { watchedClass } from "../kit/kinds.js";
import { outcomeOf } from "./outcome.js";

const MOST_PLACES = 6;

/** Light enough throughout for dark text. */
const tint = (share) => `hsl(204 72% ${98 - 38 * share}%)`;
const cutoffOf = ({ options }) => Object.entries(options.cutoff ?? {})[0];

/** Says how a probability becomes a prediction, unless the likeliest class simply wins. */
export function decisionText(version) {
  const [label, cutoff] = cutoffOf(version) ?? [];
  if (label === undefined) {
    return version.options.loss ? "Costs of mistakes decide, not the likeliest class." : null;
  }
  return `A cutoff decides: ${label} from ${Number((100 * cutoff).toPrecision(15))}% up.`;
}

/**
 * `of` gives the figure of a node, or of a side of a split, and `text` and `rows` word it. `wanted`
 * is the class to show, if this target has it.
 */
export function scaleOf(version, nodes, position, wanted) {
  const outcome = outcomeOf(version, nodes, position);
  const kind = outcome.classes ? ofClass(version, outcome, position, wanted) : ofNumber(outcome);
  const values = nodes.map(kind.of);
  const low = outcome.classes ? 0 : values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const share = (value) => (value - low) / (high - low || 1);
  function legend() {
    const ramp = html(
      "i",
      { style: { background: `linear-gradient(to right, ${tint(0)}, ${tint(1)})` } },
      kind.cutoff <= high && html("i", { style: { left: `${100 * share(kind.cutoff)}%` } }),
    );
    return html("span", { class: "ramp" }, kind.shown(low), ramp, kind.shown(high));
  }
  return {
    ...kind,
    outcome,
    legend,
    colour: (node) => tint(share(kind.of(node))),
    text: (node) => kind.shown(kind.of(node)),
  };
}

const ofNumber = ({ own, name }) => ({
  name,
  of: (node) => own(node.prediction),
  shown: (value) => figure(value),
  rows: (node) => counted(node.samples, "row"),
});

function ofClass(version, { own, classes }, position, wanted) {
  const labels = classes.map(String);
  const [decided, from] = cutoffOf(version) ?? [];
  const usual = position ? labels[0] : watchedClass(version);
  const name = [wanted, decided, usual].find((each) => labels.includes(each));
  const at = labels.indexOf(name);
  const cutoff = name === decided ? from : 1 - from; // NaN without one.
  const borders = [0, 1, decided === undefined ? 0.5 : cutoff];

  /** With as many places as it takes not to be rounded onto the cutoff, or past it. */
  function shown(rate) {
    const isFaithful = (places) => {
      const rounded = Number((100 * rate).toFixed(places));
      const side = (value, border) => Math.sign(Math.round(1e9 * (value - border)));
      return borders.every((border) => side(rounded / 100, border) === side(rate, border));
    };
    let places = rate === 0 || rate === 1 ? 0 : 1;
    while (places < MOST_PLACES && !isFaithful(places)) places++;
    return percent(rate, places);
  }

  return {
    name,
    labels,
    at,
    cutoff,
    shown,
    of: (node) => own(node.value)[at],
    rows: (node) => `${count(own(node.counts)[at])} of ${counted(node.samples, "row")}`,
  };
}
