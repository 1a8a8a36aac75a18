// The one scale that a whole tree is drawn on: a class's probability, or the predicted number.

import { html } from "../kit/dom.js";
import { count, counted, figure, percent } from "../kit/format.js";
import { cutoffOf, exposureOf, isRate, isSurvival, watchedClass } from "../kit/kinds.js";
import { outcomeOf } from "./outcome.js";

const MOST_PLACES = 6;

/** Light enough throughout for dark text. */
const tint = (share) => `hsl(204 72% ${98 - 38 * share}%)`;

/** Says how a probability becomes a prediction, unless the likeliest class simply wins. */
export function decisionText(version) {
  const [label, cutoff] = cutoffOf(version.options);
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
  const kind = outcome.classes
    ? ofClass(version, outcome, position, wanted)
    : ofNumber(version, outcome);
  const values = nodes.map(kind.of);
  const low = outcome.classes ? 0 : values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const share = isRate(version)
    ? asRatios(values, high)
    : (value) => (value - low) / (high - low || 1);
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

/** Equal ratios are equal steps of colour. A rate of 0 is as pale as the least of the others. */
function asRatios(values, high) {
  const low = values.reduce((least, value) => (value > 0 ? Math.min(least, value) : least), high);
  return (value) => (high > low ? Math.log(Math.max(value, low) / low) / Math.log(high / low) : 0);
}

function ofNumber(version, { own, name }) {
  const of = (node) => own(node.prediction);
  if (!isRate(version)) {
    return { name, of, shown: (value) => figure(value), rows: (n) => counted(n.samples, "row") };
  }
  const shown = (value) => figure(value, 3);
  if (isSurvival(version)) {
    const rows = ({ events, samples }) => `${eventsText(events)} in ${count(samples)}`;
    return { name: "relative risk", of, shown, rows };
  }
  const unit = `per ${exposureOf(version)}`;
  const rows = ({ claims, exposure }) => `${total(claims)} in ${total(exposure)}`;
  return { name: `${name} ${unit}`, unit, of, shown, rows };
}

/** A sum, which weights or exposures can make a fraction. */
const total = (sum) => (sum >= 1000 ? count(Math.round(sum)) : figure(sum));
const eventsText = (events) => `${total(events)} ${events === 1 ? "event" : "events"}`;

/** The two totals behind a rate, as a table's heading and cell. Other targets have neither. */
export function totalHeadings(version) {
  if (isSurvival(version)) return ["#Events / expected"];
  return isRate(version) ? [`#${version.target} / ${exposureOf(version)}`] : [];
}

export function totalCells(version, entry) {
  const parts = isSurvival(version) ? ["events", "expected"] : ["claims", "exposure"];
  return isRate(version) ? [parts.map((name) => total(entry?.[name])).join(" / ")] : [];
}

/** The claims and exposure of a node, a rule or a sample, or its events and those expected. */
export function riskText(version, { claims, exposure, events, expected }) {
  if (isSurvival(version)) return `${eventsText(events)} where ${total(expected)} were expected`;
  return `${total(claims)} ${version.target} in ${total(exposure)} ${exposureOf(version)}`;
}

function ofClass(version, { own, classes }, position, wanted) {
  const labels = classes.map(String);
  const [decided, from] = cutoffOf(version.options);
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
