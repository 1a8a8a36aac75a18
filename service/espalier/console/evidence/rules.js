// A tree's rules, ranked by the rate of one class.

import { get, send, versionPath } from "../kit/api.js";
import {
  button,
  empty,
  field,
  html,
  note,
  row,
  saveFile,
  select,
  table,
  valuesOf,
} from "../kit/dom.js";
import { attempt, attemptOnce, slot, warnings } from "../kit/feedback.js";
import { count, figure, percent } from "../kit/format.js";
import { classLabels, isEnsemble, oneTreeOnly, watchedClass } from "../kit/kinds.js";
import { choices, remember } from "../kit/routes.js";
import { isFigure, share, withRange } from "../models/scores.js";

const MOST_RULES = 200;
const DIALECTS = [
  ["", "Hidden"],
  ["standard", "Standard"],
  ["postgresql", "PostgreSQL"],
  ["sqlite", "SQLite"],
  ["duckdb", "DuckDB"],
  ["mysql", "MySQL"],
];
const ENDS = [
  ["high", "The highest mean"],
  ["low", "The lowest mean"],
];

export function rulesTab({ version }) {
  if (isEnsemble(version)) return empty(oneTreeOnly("Rules apply"));
  const [path, chosen, labels] = [`${versionPath(version)}/rules`, choices(), classLabels(version)];
  const onchange = () => (remember(valuesOf(controls)), rank());
  const controls = {
    class: select(labels ?? ENDS, chosen.class ?? (labels && watchedClass(version)), { onchange }),
    dialect: select(DIALECTS, chosen.dialect, { onchange }),
  };
  const asked = () => ({ ...valuesOf(controls), target: [version.target].flat()[0] });
  const [result, status] = [slot(), slot()];
  function rank() {
    const query = asked();
    attempt(result, "Ranking", async () => rankedView(await get(path, query), query));
  }
  const save = () =>
    attemptOnce(status, "Writing the rules", async () => {
      const request = { query: asked(), headers: { Accept: "text/csv" } };
      const response = await send("GET", path, request);
      saveFile(await response.blob(), `${version.model}-${version.version}-rules.csv`);
    });
  rank();
  return [
    row(
      field("Rank by", controls.class),
      field("SQL", controls.dialect),
      button("Download CSV", save),
    ),
    status,
    result,
  ];
}

function rankedView(
  { rules, classes, target, warnings: notices, ...whole },
  { class: label, dialect },
) {
  const [shown, name] = classes ? [share, `Rate of ${label}`] : [figure, `Mean ${target}`];
  const figures = (rows, each) => [
    count(rows),
    withRange(each.rate, each.interval, shown),
    isFigure(each.lift) ? each.lift.toFixed(2) : "–",
    [
      percent(each.cumulative_class),
      html("span", { class: "range" }, ` in ${percent(each.cumulative_rows)}`),
    ],
  ];
  const cells = (each, at) => [
    at + 1,
    [each.rule, dialect && html("code", {}, each.where)],
    ...figures(each.support, each),
    ...(whole.holdout ? figures(each.holdout.rows, each.holdout) : []),
  ];
  const headings = ["#Rank", "Rule", "#Training rows", `#${name}`, "#Lift", "#Caught so far"];
  if (whole.holdout) headings.push("#Held-out rows", `#${name}`, "#Lift", "#Caught so far");
  return [
    warnings(notices),
    note(
      `Over all rows it is ${shown(whole.training.rate)} in training`,
      whole.holdout && ` and ${shown(whole.holdout.rate)} held out`,
      ", and lift is a rule's figure over that. Ranges are 95% intervals. ",
      `“60% in 20%” means that the rules so far catch 60% of ${classes ? label : "the total"} in 20% of the rows. `,
      "The training rows chose the rules, and so flatter them. ",
      whole.holdout ? "Trust the held-out figures." : "To check them, train with rows held out.",
    ),
    html("div", { class: "ranked" }, table(headings, rules.slice(0, MOST_RULES).map(cells))),
    rules.length > MOST_RULES &&
      note(
        `These are the first ${MOST_RULES} of ${count(rules.length)} rules. The CSV has them all.`,
      ),
  ];
}
