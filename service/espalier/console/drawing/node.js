// What is shown of one node: its box in the tree, and its details once it is chosen.

import { html, note } from "../kit/dom.js";
import { count, counted, figure, leaves, percent } from "../kit/format.js";
import { lineage } from "./branches.js";
import { swatch } from "./outcome.js";

const MOST_CLASSES = 12;
export const POOLED = "Its value is pooled with other leaves', to keep the constraints.";

/** The classes that a node holds, as [label, rows], in the legend's order. */
function mixOf(node, outcome) {
  const held = outcome.own(node.counts).map((rows, at) => [outcome.classes[at], rows]);
  const largest = new Set([...held].sort((a, b) => b[1] - a[1]).slice(0, MOST_CLASSES));
  return held.filter((each) => each[1] && largest.has(each));
}

function mixBar(node, outcome) {
  const part = (share, background) =>
    html("i", { style: { width: `${100 * share}%`, background } });
  const value = outcome.own(node.prediction);
  return html(
    "span",
    { class: "mix" },
    outcome.classes
      ? mixOf(node, outcome).map(([label, rows]) =>
          part(rows / node.samples, outcome.colour(label)),
        )
      : part(0.04 + 0.96 * outcome.share(value), outcome.colour(value)),
  );
}

export function nodeFace(node, outcome) {
  const prediction = outcome.own(node.prediction);
  const share = outcome.classes && outcome.own(node.value)[outcome.classes.indexOf(prediction)];
  const seen = node.observed && percent(node.observed[outcome.classes.indexOf(prediction)]);
  const test = node.branch;
  return [
    html(
      "span",
      {
        class: node.parent?.levels ? "test levels" : "test",
        title: test && `${node.parent.feature} ${test}`,
      },
      html("span", {}, node.parent?.feature ?? "All rows"),
      " ",
      test && html("b", {}, test),
    ),
    html(
      "span",
      { class: "holds" },
      html("b", {}, outcome.text(prediction)),
      " ",
      outcome.classes && html("span", {}, percent(share), seen && ` (${seen} seen)`),
      " ",
      html("span", { class: "support" }, seen ? count(node.samples) : counted(node.samples, "row")),
    ),
    mixBar(node, outcome),
  ];
}

export function nodeDetails(node, outcome) {
  const [root, ...steps] = lineage(node);
  const tests = steps.map(({ parent, branch }) => `${parent.feature} ${branch}`);
  const classKey = ([label, rows]) => swatch(outcome.colour(label), `${label}: ${count(rows)}`);
  return [
    html(
      "p",
      {},
      html(
        "b",
        {},
        node.children.length ? `Node ${node.id}, above ${leaves(node.leaves)}` : `Leaf ${node.id}`,
      ),
      ` holds ${counted(node.samples, "training row")} (${percent(node.samples / root.samples, 1)})`,
      ` and predicts ${outcome.text(outcome.own(node.prediction))}. `,
      outcome.classes && mixOf(node, outcome).map(classKey),
    ),
    node.observed && note("Class weights shift the probability. The rows' own share is in brackets."),
    node.pooled && note(POOLED),
    tests.length > 0 && html("p", {}, `Reached when ${tests.join(", and ")}.`),
    node.children.length > 0 && note(gapsAt(node)),
  ];
}

function gapsAt(split) {
  const standIns = split.surrogates.map(
    ({ feature, agreement }) => `${feature} (agrees on ${figure(100 * agreement, 3)}%)`,
  );
  const placed = standIns.length ? `is placed by ${standIns.join(", then ")}, or else ` : "";
  const { branch } = split.children.find(({ side }) => side === split.missing);
  return `A row with no ${split.feature} ${placed}takes the branch “${branch}”.`;
}
