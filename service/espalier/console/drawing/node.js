// What is shown of one node: its box in the tree, and its details once it is chosen.

import { html, note } from "../kit/dom.js";
import { count, counted, figure, leaves, percent } from "../kit/format.js";
import { averageName, isRate, isSurvival } from "../kit/kinds.js";
import { lineage } from "./branches.js";
import { swatch } from "./outcome.js";
import { decisionText, riskText } from "./scale.js";
import { survivalPlot } from "./survival.js";

const MOST_CLASSES = 12;
const LONGEST_BRANCH = 40;
export const POOLED = "Its value is pooled with other leaves', to keep the constraints.";

/** The classes that a node holds, as [label, rows], in the legend's order. */
function mixOf(node, outcome) {
  const held = outcome.own(node.counts).map((rows, at) => [outcome.classes[at], rows]);
  const largest = new Set([...held].sort((a, b) => b[1] - a[1]).slice(0, MOST_CLASSES));
  return held.filter((each) => each[1] && largest.has(each));
}

function mixBar(node, outcome) {
  const part = ([label, rows]) =>
    html("i", {
      style: { width: `${(100 * rows) / node.samples}%`, background: outcome.colour(label) },
    });
  return html("span", { class: "mix" }, mixOf(node, outcome).map(part));
}

const branchText = ({ branch, or_missing }) =>
  or_missing && !branch.endsWith("missing") ? `${branch} or missing` : branch;

/** A split is read in the boxes that it leads to, so it is they that say who set it. */
function handMark({ parent, by_hand, children }) {
  const acts = [parent?.by_hand && "set", by_hand && !children.length && "snipped"].filter(Boolean);
  return (
    acts.length > 0 && [" ", html("span", { class: "by-hand" }, `${acts.join(" and ")} by hand`)]
  );
}

export function nodeFace(node, scale) {
  const { outcome } = scale;
  const { parent } = node;
  const prediction = outcome.own(node.prediction);
  const hasGaps = parent && branchText(node) !== node.branch;
  return [
    html(
      "span",
      {
        class: parent?.levels ? "test levels" : "test",
        title: parent && `${parent.feature} ${branchText(node)}`,
      },
      html("span", {}, parent?.feature ?? "All rows"),
      " ",
      parent && html("b", {}, node.branch),
      hasGaps && [" ", html("small", {}, "or missing")],
    ),
    " ",
    html(
      "span",
      { class: "holds" },
      html("b", {}, scale.text(node)),
      " ",
      html("span", {}, scale.unit ?? scale.name),
      node.observed && [" ", html("small", {}, `(${percent(node.observed[scale.at])} seen)`)],
    ),
    " ",
    html(
      "span",
      { class: "support" },
      scale.rows(node),
      " ",
      outcome.classes &&
        !node.children.length &&
        html(
          "b",
          { title: `Predicts ${prediction}`, style: { borderColor: outcome.colour(prediction) } },
          html("span", { class: "unseen" }, "predicts "),
          String(prediction),
        ),
    ),
    outcome.classes?.length > 2 && mixBar(node, outcome),
    handMark(node),
  ];
}

export const nodeName = (node) =>
  node.children.length ? `Node ${node.id}, above ${leaves(node.leaves)}` : `Leaf ${node.id}`;

export function nodeDetails(node, scale, version) {
  const { outcome } = scale;
  const [root, ...rest] = lineage(node);
  const classKey = ([label, rows]) => swatch(outcome.colour(label), `${label}: ${count(rows)}`);
  const [decision, shift] = [
    decisionText(version),
    outcome.classes && shiftText(node, scale, version),
  ];
  return [
    html(
      "p",
      { class: "node-rule" },
      // The leaves beneath decide, so this outcome is not one that the tree gives.
      node.children.length > 0 && html("small", {}, "If it were a leaf: "),
      node.rule,
    ),
    rest.some(({ parent }) => parent.surrogates.length) &&
      note("It also holds rows with gaps, which other features placed here."),
    html(
      "p",
      {},
      `${counted(node.samples, "training row")}, ${percent(node.samples / root.samples, 1)} of all. `,
      outcome.classes && mixOf(node, outcome).map(classKey),
    ),
    Boolean(shift || decision) &&
      note(`The probability of ${scale.name} is ${scale.text(node)}${shift}. `, decision),
    isRate(version) && riskLines(version, node),
    node.curve && survivalPlot(version, node, root),
    node.pooled && note(POOLED),
    node.children.length > 0 && note(gapsAt(node)),
  ];
}

/** What a node's rate rests on. An explanation has the same figures. */
export function riskLines(version, node) {
  const [shown, { interval, prediction }] = [(value) => figure(value, 3), node];
  const own = isSurvival(version) ? node.events / node.expected : node.claims / node.exposure;
  return html(
    "p",
    { class: "risk" },
    `${riskText(version, node)}: a ${averageName(version)} of `,
    html("b", {}, shown(own)),
    interval && ` (95% interval ${interval.map(shown).join(" to ")})`,
    ". ",
    version.shrinkage > 0 &&
      !node.pooled &&
      shown(own) !== shown(prediction) &&
      `Shrinkage towards the nodes above makes it ${shown(prediction)}.`,
  );
}

/** Says why a node's probability is not just its rows' share. */
function shiftText(node, scale, { shrinkage, options }) {
  const share = scale.outcome.own(node.counts)[scale.at] / node.samples;
  const causes = [
    options.weight && "row weights",
    node.observed && "class weights",
    shrinkage > 0 && node.parent && "shrinkage towards the nodes above",
  ].filter(Boolean);
  if (!causes.length || percent(share, 1) === percent(scale.of(node), 1)) return "";
  return `: the rows' ${percent(share, 1)}, after ${causes.join(" and ")}`;
}

function gapsAt(split) {
  const standIns = split.surrogates.map(
    ({ feature, agreement }) => `${feature} (agrees on ${figure(100 * agreement, 3)}%)`,
  );
  const placed = standIns.length ? `is placed by ${standIns.join(", then ")}, or else ` : "";
  const { branch } = split.children.find(({ side }) => side === split.missing);
  const brief = branch.length > LONGEST_BRANCH ? `${branch.slice(0, LONGEST_BRANCH)}…` : branch;
  return `A row with no ${split.feature} ${placed}takes the branch “${brief}”.`;
}
