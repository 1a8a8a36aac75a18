// A version at a glance: its scores, and its tree or what its trees rely on.

import { TreeView } from "../drawing/tree.js";
import { headline, html, note, section } from "../kit/dom.js";
import { warnings } from "../kit/feedback.js";
import { count } from "../kit/format.js";
import { hasTwoClasses, isEnsemble, kindName, oneTreeOnly } from "../kit/kinds.js";
import { versionLink } from "../kit/routes.js";
import { sampleText, samplesView } from "../models/samples.js";
import { mainScores } from "../models/scores.js";
import { impurityBars } from "../plots/plots.js";

export async function overviewTab({ version, nodes }) {
  const first = [version.target].flat()[0];
  const hasSeveral = Array.isArray(version.target);
  const isMany = isEnsemble(version);
  const link = (tab, label) => html("a", { href: versionLink(version, tab) }, label);
  return [
    headline([
      ...mainScores(version, version.metrics.holdout ?? version.scores),
      isMany ? ["Trees", count(version.trees)] : ["Leaves", count(version.leaves)],
      [isMany ? "Greatest depth" : "Depth", count(version.depth)],
      version.rows !== null && ["Training rows", count(version.rows)],
    ]),
    note(
      version.imported_from && `Imported from ${version.imported_from}. `,
      sourceOfScores(version),
      hasSeveral && `They are for ${first}, and the report has every target's. `,
      "Next, ",
      !isMany && [link("prune", "change its size"), " or "],
      isMany &&
        hasTwoClasses(version) &&
        !version.imported_from && [link("prune", "choose a cutoff"), " or "],
      link("explain", "try a row"),
      ".",
    ),
    samplesView(version),
    warnings(version.warnings),
    isMany
      ? section(
          `${kindName(version)}: what it relies on`,
          html("div", { class: "measure" }, impurityBars(version)),
          note(oneTreeOnly("The drawing and the rules apply")),
        )
      : new TreeView(version, await nodes()).element,
  ];
}

function sourceOfScores({ metrics: { training, validation, forward, holdout }, samples, scores }) {
  if (holdout) {
    return [
      `Scores are on the holdout, with 95% intervals: ${sampleText(samples.holdout)}. `,
      holdout.optimistic
        ? "Those rows helped to choose the tree, so new ones will do a little worse. "
        : "Those rows shaped nothing. ",
    ];
  }
  if (scores?.method && scores.method === forward?.method) {
    return `The model splits on a date, and does worse on later rows (${scores.method}). Scores are on those rows. `;
  }
  if (!validation) return training && "Scores are on the training rows, which flatter the model. ";
  return [
    "Scores are on held-out rows. ",
    validation.method === "out-of-bag" && "Each is scored by the trees that never saw it. ",
    validation.optimistic && "The same rows chose the tree, so new ones will do a little worse. ",
  ];
}
