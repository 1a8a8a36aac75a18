// A tree's rules, ranked by the rate of one class.

import { get, send, versionPath } from "../api.js";
import { button, empty, field, html, note, row, saveFile, select, table, valuesOf } from "../dom.js";
import { attempt, attemptOnce, slot, warnings } from "../feedback.js";
import { count, percent } from "../format.js";
import { isEnsemble, oneTreeOnly, watchedClass } from "../kinds.js";
import { choices, remember } from "../routes.js";
import { isFigure, share, withRange } from "./scores.js";

const MOST_RULES = 200;
const DIALECTS = [
  ["", "Hidden"],
  ["standard", "Standard"],
  ["postgresql", "PostgreSQL"],
  ["sqlite", "SQLite"],
  ["duckdb", "DuckDB"],
  ["mysql", "MySQL"],
];

export async function rulesTab({ version }) {
  if (isEnsemble(version)) return empty(oneTreeOnly("Rules apply"));
  const path = `${versionPath(version)}/rules`;
  if (!version.classes || Array.isArray(version.target)) {
    const { rules } = await get(path);
    return [
      note("One rule for each leaf. Only the rules of one target's classes are ranked."),
      listing(["Rule", "#Training rows"], rules, ({ rule, support }) => [rule, count(support)]),
    ];
  }
  const [chosen, labels] = [choices(), version.classes.map(String)];
  const onchange = () => (remember(valuesOf(controls)), rank());
  const controls = {
    class: select(labels, chosen.class ?? watchedClass(version), { onchange }),
    dialect: select(DIALECTS, chosen.dialect, { onchange }),
  };
  const [result, status] = [slot(), slot()];
  function rank() {
    const query = valuesOf(controls);
    attempt(result, "Ranking", async () => rankedView(await get(path, query), query));
  }
  const save = () =>
    attemptOnce(status, "Writing the rules", async () => {
      const request = { query: valuesOf(controls), headers: { Accept: "text/csv" } };
      const response = await send("GET", path, request);
      saveFile(await response.blob(), `${version.model}-${version.version}-rules.csv`);
    });
  rank();
  return [
    row(field("Rank by", controls.class), field("SQL", controls.dialect), button("Download CSV", save)),
    status,
    result,
  ];
}

const listing = (headings, rules, cells) => [
  table(headings, rules.slice(0, MOST_RULES).map(cells)),
  rules.length > MOST_RULES && note(`These are the first ${MOST_RULES} of ${count(rules.length)} rules.`),
];

function rankedView({ rules, warnings: notices = [] }, { class: label, dialect }) {
  const hasHoldout = rules.some(({ holdout }) => holdout);
  const figures = (rows, each) => [
    count(rows),
    withRange(each.rate, each.interval, share),
    isFigure(each.lift) ? each.lift.toFixed(2) : "–",
    `${percent(each.cumulative_class)} in ${percent(each.cumulative_rows)}`,
  ];
  const cells = (each, at) => [
    at + 1,
    [each.rule, dialect && html("code", {}, each.where)],
    ...figures(each.support, each),
    ...(hasHoldout ? figures(each.holdout?.rows ?? 0, each.holdout ?? {}) : []),
  ];
  const headings = ["#Rank", "Rule", "#Training rows", `#Rate of ${label}`, "#Lift", "#Caught so far"];
  if (hasHoldout) headings.push("#Held-out rows", "#Held-out rate", "#Lift", "#Caught so far");
  return [
    warnings(notices),
    note(
      `Each rate has its 95% interval, and lift is the rate over that of all rows. “60% in 20%” means that the rules so far catch 60% of ${label} in 20% of the rows. `,
      hasHoldout
        ? "The training rows chose the rules, so trust the held-out figures."
        : "The training rows chose the rules, and so flatter them. To check them, train with rows held out.",
    ),
    html("div", { class: "ranked" }, listing(headings, rules, cells)),
  ];
}
