// One target of a version: its classes or its scale, and their colours.

import { html } from "../kit/dom.js";
import { figure } from "../kit/format.js";
import { predictedName } from "../kit/kinds.js";

// The first six can be told apart with the common kinds of colour blindness.
const PALETTE = [
  "#2b7bb0",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#d55e00",
  "#56b4e9",
  "#6b5b95",
  "#8a8f3a",
];
const MOST_KEYS = 16;

export const colourAt = (at) => PALETTE[at] ?? `hsl(${(at * 137.5) % 360} 50% 52%)`;
export const swatch = (background, ...label) =>
  html("span", { class: "key" }, html("i", { style: { background } }), label);

export function outcomeOf(version, nodes, position = 0) {
  const own = (each) => (Array.isArray(version.target) ? each?.[position] : each);
  const classes = own(version.classes) ?? null;
  const kind = classes ? ofClasses(classes) : ofNumbers(nodes.map((node) => own(node.prediction)));
  const name = own(version.target);
  return { own, classes, name, title: predictedName(version, name), ...kind };
}

function ofClasses(classes) {
  const colours = new Map(classes.map((label, at) => [label, colourAt(at)]));
  const legend = (shown = classes) => [
    shown.slice(0, MOST_KEYS).map((label) => swatch(colours.get(label), String(label))),
    shown.length > MOST_KEYS && `and ${shown.length - MOST_KEYS} more`,
  ];
  return { colour: (label) => colours.get(label), text: String, legend };
}

function ofNumbers(values) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const share = (value) => (value - low) / (high - low || 1);
  const colour = (value) => `hsl(204 62% ${82 - 60 * share(value)}%)`;
  const steps = [...new Set([low, (low + high) / 2, high])];
  const legend = () => steps.map((value) => swatch(colour(value), figure(value)));
  return { colour, text: (value) => figure(value), legend };
}
