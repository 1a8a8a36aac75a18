// A version at a glance: its scores, and its tree or what its trees rely on.

import { headline, html, note, section } from "../dom.js";
import { TreeView } from "../drawing/tree.js";
import { warnings } from "../feedback.js";
import { count } from "../format.js";
import { hasTwoClasses, isEnsemble, kindName, oneTreeOnly } from "../kinds.js";
import { versionLink } from "../routes.js";
import { impurityBars } from "./plots.js";
import { mainScores } from "./scores.js";

export async function overviewTab({ version, nodes }) {
  const { training, validation } = version.metrics;
  const first = [version.target].flat()[0];
  const hasSeveral = Array.isArray(version.target);
  const method = version.scores?.method;
  const isLater = method && method === version.metrics.forward?.method;
  const isMany = isEnsemble(version);
  const link = (tab, label) => html("a", { href: versionLink(version, tab) }, label);
  return [
    headline([
      ...mainScores(version, version.scores ?? {}),
      isMany ? ["Trees", count(version.trees)] : ["Leaves", count(version.leaves)],
      [isMany ? "Greatest depth" : "Depth", count(version.depth)],
      version.rows !== null && ["Training rows", count(version.rows)],
    ]),
    note(
      version.imported_from && `Imported from ${version.imported_from}. `,
      isLater && `The model splits on a date, and does worse on later rows (${method}). `,
      validation
        ? `Scores are on ${isLater ? "those" : "held-out"} rows. `
        : training && "Scores are on the training rows, which flatter the model. ",
      validation?.method === "out-of-bag" && "Each is scored by the trees that never saw it. ",
      validation?.optimistic &&
        !isLater &&
        "The same rows chose the tree, so new ones will do a little worse. ",
      hasSeveral && `They are for ${first}, and the report has every target's. `,
      "Next, ",
      !isMany && [link("prune", "change its size"), " or "],
      isMany && hasTwoClasses(version) && !version.imported_from && [link("prune", "choose a cutoff"), " or "],
      link("explain", "try a row"),
      ".",
    ),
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
