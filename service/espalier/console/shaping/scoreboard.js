// A version's scores and what they rest on. A draft's also say how they have changed.

import { headline, html, note } from "../kit/dom.js";
import { count, signed } from "../kit/format.js";
import { cardSize, hasLeaves, hasPoints, hasTwoClasses, ofFirstTarget } from "../kit/kinds.js";
import { versionLink } from "../kit/routes.js";
import { sampleText, samplesView } from "../models/samples.js";
import { SCORES, isFigure, mainScores, scoresOfNumbers, withRange } from "../models/scores.js";

// Accuracy ignores any edit that changes no prediction, and the Brier score does not.
const FOLLOWED = ["accuracy", "auc", "brier"];

/** Names the part of `metrics` that the headline's scores come from. */
function sampleOf({ metrics, scores }) {
  if (metrics.holdout) return "holdout";
  if (scores?.method && scores.method === metrics.forward?.method) return "forward";
  return metrics.validation ? "validation" : "training";
}

/** For a draft, `earlier` has the tree before its last edit, and the version that it began as. */
export function scoreboard(version, earlier = []) {
  if (earlier.length) return headline(changedFigures(version, earlier));
  return headline([
    ...mainScores(version, version.metrics.holdout ?? version.scores),
    ...sizes(version).map(([label, size]) => [label, count(size)]),
    version.rows !== null && ["Training rows", count(version.rows)],
  ]);
}

function sizes(version) {
  const named = (size, one, many = `${one}s`) => [size === 1 ? one : many, size];
  const { trees, leaves, depth } = version;
  if (hasLeaves(version)) return [named(leaves, "Leaf", "Leaves"), ["Depth", depth]];
  if (!hasPoints(version)) return [named(trees, "Tree"), ["Greatest depth", depth]];
  const { terms, lines } = cardSize(version);
  return [named(terms, "Term"), named(lines, "Line")];
}

/** A change too small to show has neither sign. */
const changeText = (change, shown) =>
  /[1-9]/.test(shown(change)) ? signed(change, shown) : `±${shown(0)}`;

function changedFigures(draft, [before, first]) {
  const scoresOf = (version) => ofFirstTarget(version, version.metrics[sampleOf(draft)]);
  const scores = scoresOf(draft);
  function changes(of, shown) {
    const since = (old, words) =>
      isFigure(of(old)) &&
      html("span", { class: "change" }, changeText(of(draft) - of(old), shown), words);
    return [
      before.version === null && since(before, " by this edit"),
      since(first, ` on version ${first.version}`),
    ];
  }
  const followed = draft.classes ? FOLLOWED : scoresOfNumbers(draft).slice(0, FOLLOWED.length);
  const figures = followed
    .filter((name) => isFigure(scores[name]))
    .map((name) => {
      const { label, shown } = SCORES.get(name);
      return [
        [label, changes((version) => scoresOf(version)[name], shown)],
        withRange(scores[name], scores.intervals?.[name], shown),
      ];
    });
  return [...figures, [["Leaves", changes(({ leaves }) => leaves, count)], count(draft.leaves)]];
}

export function scoresInDetail(version) {
  const isDraft = version.version === null;
  return [
    note(
      version.imported_from && `Imported from ${version.imported_from}. `,
      sourceOfScores(version),
      Array.isArray(version.target) &&
        `They are for ${version.target[0]}, and the report has every target's. `,
      isDraft
        ? `Until you publish, callers, the other tabs, the report and exports get version ${version.parent}.`
        : nextSteps(version),
    ),
    samplesView(version),
  ];
}

function nextSteps(version) {
  const link = (tab, label) => html("a", { href: versionLink(version, tab) }, label);
  const hasCutoffs = hasTwoClasses(version) && !version.imported_from;
  return [
    "Next, ",
    hasLeaves(version)
      ? [link("prune", "change its size"), " or "]
      : hasCutoffs && [link("prune", "choose a cutoff"), " or "],
    link("explain", "try a row"),
    ".",
  ];
}

function sourceOfScores(version) {
  const { metrics, samples, scores, edits } = version;
  const sample = sampleOf(version);
  const chosen = hasPoints(version) ? "the card's size" : "the tree";
  if (sample === "holdout") {
    return [
      `Scores are on the holdout, with 95% intervals: ${sampleText(samples.holdout)}. `,
      metrics.holdout.optimistic
        ? `Those rows helped to choose ${chosen}, so new ones will do a little worse. `
        : edits.length
          ? "Those rows shaped nothing, unless edits were chosen by watching these scores. "
          : "Those rows shaped nothing. ",
    ];
  }
  if (sample === "forward") {
    return `The model splits on a date, and does worse on later rows (${scores.method}). Scores are on those rows. `;
  }
  if (sample === "training") {
    return metrics.training && "Scores are on the training rows, which flatter the model. ";
  }
  const { method, optimistic } = metrics.validation;
  return [
    "Scores are on held-out rows",
    edits.length ? ", with the edits repeated in each fold. " : ". ",
    method === "out-of-bag" && "Each is scored by the trees that never saw it. ",
    optimistic && `The same rows chose ${chosen}, so new ones will do a little worse. `,
  ];
}
