// The options of training that each have one control.

import { field, html, input, offer, row, select, ticked } from "../kit/dom.js";
import { KINDS, hasPoints } from "../kit/kinds.js";
import { DATE_ORDERS, DECIMAL_MARKS, LABELS } from "../kit/options.js";
import { sets } from "../kit/remedies.js";

const ABOUT = {
  tree: "Can be read whole, as rules.",
  scorecard: "Adds up points from a few small tables. Fits on a page, and often beats one tree.",
  forest: "Averages many trees. Often more accurate, but has no rules to read.",
  extra_trees: "A forest whose cuts are drawn at random. It has no rules to read.",
  boosting: "Each tree corrects those before. Often the most accurate, but has no rules to read.",
};
const OF_KIND = ["max_splits", "n_estimators", "prune", "early_stopping"];
// A card has lines and is never pruned, and so these read differently.
const OF_A_CARD = {
  keep_data: "Keep the columns used on the server, for plots and the report",
  max_depth: "Most features in a line",
  min_samples_leaf: "Fewest rows in a line, or a share",
};
const NOT_OF_RISKS = ["task", "class_weight"];
const SPELLING = ["decimal", "date_order", "last_year"];
const OF_READING = ["task", "weight", "group", "time", ...SPELLING];

/** By option. An empty control, or a box that was never clicked, leaves the server's default. */
function controlsFor(names) {
  const size = (placeholder, max) => input({ type: "number", min: 1, max, placeholder });
  const fraction = (placeholder, max) =>
    input({ type: "number", min: 0, max, step: "any", placeholder });
  const box = (checked) => input({ type: "checkbox", checked });
  const oneOf = (usual, others) => select([["", usual], ...Object.entries(others)]);
  const aColumn = () => select([["", "None"], ...names]);
  return {
    kind: select([...KINDS], "tree"),
    max_splits: size("31", 255),
    n_estimators: size("100", 10_000),
    prune: box(true),
    early_stopping: box(false),
    task: oneOf("Automatic", { classification: "A class", regression: "A number" }),
    learning_rate: fraction("0.1", 1),
    max_depth: size("No limit"),
    max_leaf_nodes: size("No limit"),
    min_samples_leaf: fraction("1"),
    missing: oneOf("Learn their side", { surrogate: "Use surrogates" }),
    thresholds: oneOf("Midpoints", { round: "Round numbers" }),
    class_weight: oneOf("None", { balanced: "Balanced" }),
    weight: aColumn(),
    group: aColumn(),
    time: aColumn(),
    decimal: select([["", "Automatic"], ...DECIMAL_MARKS]),
    date_order: select([["", "Automatic"], ...DATE_ORDERS]),
    last_year: input({ type: "number", min: 1100, max: 9999, placeholder: "2029" }),
    keep_data: box(true),
  };
}

/** `declared` is OpenAPI's account of each option, which says what kinds it applies to. */
export function settings(names, declared, draft) {
  const controls = controlsFor(names);
  for (const [name, control] of Object.entries(controls)) sets(name, draft.bind(name, control));
  const { kind, prune, max_depth: depth, max_leaf_nodes: leaves } = controls;
  const about = html("span");
  const laidOut = (name) =>
    (controls[name].type === "checkbox" ? ticked : field)(LABELS[name], controls[name]);
  const placed = ["kind", "keep_data", ...OF_KIND, ...SPELLING];
  const more = Object.keys(controls).filter((name) => !placed.includes(name));

  function valueOf(name) {
    const { type, value, disabled } = controls[name];
    if (disabled || !value) return undefined;
    return type === "checkbox" ? draft.get(name) : type === "number" ? Number(value) : value;
  }
  const valuesOf = (some) =>
    Object.fromEntries(
      some.map((name) => [name, valueOf(name)]).filter(([, value]) => value !== undefined),
    );

  /** Leaves only the controls that the chosen kind takes, and the `shape` of a risk, if any. */
  function suit(shape) {
    const kinds = declared[shape]?.["x-applies"]?.kinds ?? [...KINDS.keys()];
    for (const each of kind.options) each.disabled = !kinds.includes(each.value);
    if (!kinds.includes(kind.value)) [kind.value] = kinds;
    about.textContent = ABOUT[kind.value];
    for (const [name, control] of Object.entries(controls)) {
      const applies = declared[name]["x-applies"];
      const suitsKind = applies?.kinds.includes(kind.value) ?? true;
      offer(control, suitsKind && !(shape && NOT_OF_RISKS.includes(name)));
      if (applies && control.type === "number") {
        control.dataset.usual ??= control.placeholder;
        control.placeholder = applies[`${kind.value}_default`] ?? control.dataset.usual;
      }
    }
    for (const [name, words] of Object.entries(OF_A_CARD)) {
      const label = controls[name].closest("label") ?? controls[name].previousElementSibling;
      label.lastChild.data = hasPoints({ kind: kind.value }) ? words : LABELS[name];
    }
    if (shape === "event") controls.min_samples_leaf.placeholder = "7";
    // Until it is clicked, the box shows the server's default: no pruning for a tree that is sized.
    prune.checked = draft.get("prune") ?? !(depth.value || leaves.value);
  }

  return {
    ofKind: [field(LABELS.kind, kind, about), OF_KIND.map(laidOut)],
    more: row(more.map(laidOut)),
    spelling: row(SPELLING.map(laidOut)),
    keeping: laidOut("keep_data"),
    isSpelled: () => SPELLING.some(valueOf),
    isAnyOfMore: () => more.some(valueOf),
    suit,
    takes: (option) => declared[option]["x-applies"].kinds.includes(kind.value),
    ofReading: () => valuesOf(OF_READING),
    options: () => valuesOf(Object.keys(controls)),
  };
}
