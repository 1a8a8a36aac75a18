// The control for where a split divides a feature: a threshold to type or pick, or levels to tick.

import { field, html, input, select, ticked } from "../kit/dom.js";
import { featureValue } from "../kit/format.js";

const GROUPED = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/;
const PLAIN = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const CLOCK = /^(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$/;

/**
 * `get` and `set` take a split's `threshold` or `levels`, and `isAt` says whether it shows one.
 * `isApart` says whether a split only divides missing from present.
 */
export function boundaryControl(feature, cuts) {
  if (feature.levels && !feature.ordered) return levelsControl(feature, cuts);
  const { control, read, rank } = feature.levels ? ordered(feature) : typed(feature);
  // The server lists the levels that go left, even where they have an order.
  const thresholdOf = ({ threshold, levels }) => levels?.at(-1) ?? threshold;
  return {
    element: field(`${feature.name} up to`, control),
    sides: feature.type === "date" ? ["the earlier", "the later"] : ["the lower", "the higher"],
    isApart: (split) => split.threshold === null || takesEveryLevel(split, feature),
    get: () => ({ threshold: read() }),
    set(split) {
      control.value = featureValue(feature, thresholdOf(split));
      control.dispatchEvent(new Event("change"));
    },
    isAt: (split) => read() !== null && thresholdOf(split) === read(),
    enable: (isOn) => (control.disabled = !isOn),
    tick: (split) => featureValue(feature, thresholdOf(split), 4),
    /** The position among splits in order, which may lie between two, or null. */
    placeAmong(splits) {
      if (control.disabled || read() === null) return null;
      const next = splits.findIndex((split) => rank(thresholdOf(split)) >= rank(read()));
      if (next >= 0 && thresholdOf(splits[next]) === read()) return next;
      return next > 0 ? next - 0.5 : null;
    },
  };
}

const takesEveryLevel = (split, { levels }) =>
  Boolean(levels) && split.levels?.length === levels.length;

function ordered({ levels }) {
  const control = select(levels.slice(0, -1));
  return { control, read: () => control.value, rank: (level) => levels.indexOf(level) };
}

function typed(feature) {
  const control = input({ required: true });
  const isDate = feature.type === "date";
  const example = featureValue(feature, feature.range?.[1] ?? 1.5);
  const remedy = feature.clock ? "a time" : "a number, with a point before any decimals";
  // The server reads a date, and says what is wrong with one.
  const read = () => (isDate ? control.value.trim() || null : numberIn(control.value, feature));
  const check = () =>
    control.setCustomValidity(
      read() === null && !isDate ? `Write ${remedy}, such as ${example}` : "",
    );
  for (const name of ["input", "change"]) control.addEventListener(name, check);
  return { control, read, rank: (value) => value };
}

/** Reads a number as the console writes one. Anything else, such as 1,5, is null and no guess. */
function numberIn(written, { clock }) {
  const text = written.trim().replace("−", "-");
  if (clock) {
    const [whole, sign, hours, minutes, seconds = 0] = text.match(CLOCK) ?? [];
    return whole ? (sign ? -1 : 1) * (3600 * hours + 60 * minutes + Number(seconds)) : null;
  }
  const value = Number(text.replaceAll(",", ""));
  return (PLAIN.test(text) || GROUPED.test(text)) && Number.isFinite(value) ? value : null;
}

/** The levels stand in the order in which the cuts take them, which is that of their outcomes. */
function levelsControl(feature, cuts) {
  const order = new Set([...cuts.flatMap(({ split }) => split.levels ?? []), ...feature.levels]);
  const boxes = [...order].map((value) => input({ type: "checkbox", value }));
  const chosen = () => boxes.filter(({ checked }) => checked).map(({ value }) => value);
  const isAt = ({ levels = [] }) => {
    const own = new Set(chosen());
    return levels.length === own.size && levels.every((level) => own.has(level));
  };
  const element = html(
    "fieldset",
    { class: "levels" },
    html("legend", {}, `${feature.name} is one of`),
    html(
      "div",
      {},
      boxes.map((box) => ticked(box.value, box)),
    ),
  );
  return {
    element,
    sides: ["the ticked", "the others"],
    isApart: (split) => takesEveryLevel(split, feature),
    get: () => ({ levels: chosen() }),
    set: ({ levels }) => boxes.forEach((box) => (box.checked = levels.includes(box.value))),
    isAt,
    enable: (isOn) => (element.disabled = !isOn),
    tick: ({ levels }) => `${levels.length} ticked`,
    placeAmong: (splits) =>
      !element.disabled && splits.some(isAt) ? splits.findIndex(isAt) : null,
  };
}
