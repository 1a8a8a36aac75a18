// One explained decision: the outcome, what led to it, its reasons and what would change it.

import { POOLED, riskLines } from "../drawing/node.js";
import { bars } from "../drawing/plot.js";
import { badge, html, linkButton, note } from "../kit/dom.js";
import { chance, counted, figure, percent, signed } from "../kit/format.js";
import { cutoffOf, isRate, predictedName } from "../kit/kinds.js";
import { pointsWriter } from "../scorecard/card.js";
import { litCard, sumView } from "../scorecard/sum.js";

const MOST_CONTRIBUTIONS = 8;
// What each scale's contributions add up to.
const TOTALS = {
  probability: (label) => `The probability of ${label} moves`,
  value: () => "The prediction moves",
  log_odds: (label) => `The log odds of ${label} move`,
  log_value: () => "The logarithm of the prediction moves",
  class_score: (label) => `The score of ${label}, before it becomes a probability, moves`,
};

function onScale(scale, value) {
  if (scale === "probability") return percent(value, 1);
  return scale === "value" ? figure(value) : value.toFixed(4);
}

const effectText = (scale, value) => signed(value, (size) => onScale(scale, size));
const part = (name, title, ...body) => html("div", { class: name }, html("h3", {}, title), body);
const list = (entries, item) =>
  html(
    "ol",
    {},
    entries.map((each) => html("li", {}, item(each))),
  );

/** Said wherever something other than "the likeliest" picks the class. */
function whyThatClass({ options: { cutoff, loss }, classes }, prediction, probabilities) {
  const why = (...words) => html("p", { class: "why" }, words);
  if (loss) return why("Mistakes have unequal costs here, and this answer risks the least.");
  if (!cutoff) return null;
  const [label, least] = cutoffOf({ cutoff });
  const share = probabilities[classes.map(String).indexOf(label)];
  // As many digits as it takes to fall on the right side, and not to look certain.
  const isFair = (each) => each >= least === share >= least && each > 0 && each < 1;
  const rounded = [3, 4, 6, 9].map((places) => Number(share.toFixed(places)));
  const shown = rounded.find(isFair) ?? share;
  const side = share >= least ? "reaches" : "is below";
  return why(
    `The probability of ${label}, ${shown}, ${side} this version's cutoff of ${least}, `,
    `so the answer is ${prediction}.`,
  );
}

function verdict(version, explanation) {
  const { prediction, probabilities, observed, pooled, leaf, support } = explanation;
  const hasSeveral = Array.isArray(version.target);
  const measure = version.options.class_weight ? "weighted probability" : "probability";
  const lines = [version.target].flat().map((name, at) => {
    const own = (each) => (hasSeveral ? each[at] : each);
    const share =
      probabilities && own(probabilities)[own(version.classes).indexOf(own(prediction))];
    return html(
      "p",
      { class: "verdict" },
      `${predictedName(version, name)}: `,
      html("b", {}, probabilities ? String(own(prediction)) : figure(own(prediction), 6)),
      probabilities && html("span", {}, ` ${measure} ${chance(share)}`),
      observed &&
        html("span", {}, `, observed ${percent(observed[version.classes.indexOf(prediction)], 1)}`),
    );
  });
  lines.push(probabilities && !hasSeveral && whyThatClass(version, prediction, probabilities));
  if (leaf === undefined) return lines;
  const source = `From leaf ${leaf}, which holds ${counted(support, "training row")}. `;
  return [
    lines,
    note(source, pooled && POOLED),
    isRate(version) && riskLines(version, explanation),
  ];
}

function contributionBars({ class: label, scale, base, output, values }) {
  const entries = Object.entries(values)
    .filter(([, value]) => value)
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  if (entries.length > MOST_CONTRIBUTIONS + 1) {
    const rest = entries.splice(MOST_CONTRIBUTIONS);
    entries.push([`The other ${rest.length}`, rest.reduce((sum, [, value]) => sum + value, 0)]);
  }
  return [
    note(
      `${TOTALS[scale](label)} from an average of ${onScale(scale, base)} to ${onScale(scale, output)}.`,
    ),
    bars(entries.map(([name, value]) => ({ label: name, value, text: effectText(scale, value) }))),
  ];
}

/** Their effects are on the scale of the first target's contributions. */
function weightiestTrees({ trees, note: caveat, contributions }) {
  const [{ scale }] = [contributions].flat();
  const one = ({ tree, effect, path }) =>
    html(
      "div",
      {},
      html("b", {}, `Tree ${tree}: ${effectText(scale, effect)}`),
      path.length ? list(path, ({ text }) => text) : note("It has no splits."),
    );
  return part(
    "trees",
    "The trees that mattered most",
    html("p", {}, caveat),
    html("div", { class: "trio" }, trees.map(one)),
  );
}

/**
 * `lacks` says why there are no reasons or counterfactuals, and `onTry` takes the changes of one.
 * `risk` is what follows from a rate, and `card` is a scorecard's.
 */
export function explanationView(version, explanation, lacks, { onTry, risk, card } = {}) {
  const { rule, path, trees, reasons, counterfactuals, contributions } = explanation;
  const points = card && pointsWriter(card);
  const reason = ({ code, text, points_lost: lost }) => [
    code ? `${code}: ${text}` : text,
    card && [" · ", html("b", { class: "lost" }, `Points lost: ${points(lost)}`)],
  ];
  const change = ({ text, changes, score, exact: isExact }) => [
    text,
    card && `, with a score of ${points(score)}.`,
    " ",
    onTry && linkButton("Try it", () => onTry(changes)),
    isExact === false && html("small", { class: "remark" }, "A nearer change may exist."),
  ];
  const shares =
    contributions &&
    part("contributions", "Contributions", [contributions].flat().map(contributionBars));
  return html(
    "div",
    { class: "explanation" },
    verdict(version, explanation),
    rule && html("p", { class: "rule" }, rule),
    card && sumView(card, explanation),
    risk,
    html(
      "div",
      { class: "pair" },
      part("reasons", "Reasons", reasons?.length ? list(reasons, reason) : note(lacks.reasons)),
      !trees &&
        part(
          "counterfactuals",
          "What would change it",
          counterfactuals?.length ? list(counterfactuals, change) : note(lacks.counterfactuals),
        ),
      path?.length > 0 &&
        part(
          "path",
          "Path",
          list(path, ({ text, by_hand: isByHand }) => [
            text,
            isByHand && [" ", badge("split set by hand")],
          ]),
        ),
      !card && shares,
    ),
    card?.terms.length > 0 &&
      part("lines", "The lines that hold", litCard(version, card, explanation)),
    card && html("div", { class: "measure" }, shares),
    trees && [
      weightiestTrees(explanation),
      note("This version is an ensemble, and so has no rule or counterfactuals."),
    ],
  );
}
