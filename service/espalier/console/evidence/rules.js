// A tree's rules, ranked by the rate of one class.

import { totalCells, totalHeadings } from "../drawing/scale.js";
import { medianText } from "../drawing/survival.js";
import { download, get, versionPath } from "../kit/api.js";
import {
  button,
  cards,
  empty,
  field,
  fill,
  html,
  input,
  note,
  row,
  select,
  table,
  ticked,
  valuesOf,
} from "../kit/dom.js";
import { attempt, attemptOnce, slot, warnings } from "../kit/feedback.js";
import { count, counted, figure, leaves, percent } from "../kit/format.js";
import {
  averageName,
  classLabels,
  exposureOf,
  hasLeaves,
  isRate,
  isSurvival,
  oneTreeOnly,
  predictedName,
  watchedClass,
} from "../kit/kinds.js";
import { DIALECTS } from "../kit/options.js";
import { choices, remember, versionLink, withChoices } from "../kit/routes.js";
import { isFigure, share, withRange } from "../models/scores.js";

const MOST_RULES = 200;
const FEW_ROWS = 30;
const endsOf = (version) =>
  ["high", "low"].map((end) => [end, `The ${end}est ${averageName(version)}`]);

// Each has a label, and gives the figure of a rule that is to come first. `sign` is -1 for "low".
const ORDERS = new Map([
  ["rank", ["The training rate", ({ rank }) => -rank]],
  [
    "sure",
    ["The interval's safer end", ({ interval }, sign) => sign * interval?.[sign < 0 ? 1 : 0]],
  ],
  ["holdout", ["The held-out rate", ({ holdout }, sign) => sign * (holdout.rate ?? NaN)]],
  ["rows", ["The most rows", ({ support }) => support]],
]);

export function rulesTab({ version }) {
  if (!hasLeaves(version)) return empty(oneTreeOnly("Rules apply", version));
  const [path, chosen, labels] = [`${versionPath(version)}/rules`, choices(), classLabels(version)];
  const onchange = () => (remember(valuesOf(controls)), rank());
  const controls = {
    class: select(labels ?? endsOf(version), chosen.class ?? (labels && watchedClass(version)), {
      onchange,
    }),
    dialect: select([["", "Hidden"], ...DIALECTS], chosen.dialect, { onchange }),
  };
  // These only arrange what the server has answered.
  const orders = [...ORDERS]
    .filter(([name]) => name !== "holdout" || version.metrics.holdout)
    .map(([name, [label]]) => [name, label]);
  const order = select(orders, chosen.order, { name: "order", onchange: arrange });
  const few = input({ type: "number", min: 0, value: chosen.few ?? FEW_ROWS, oninput: arrange });
  const hide = input({ type: "checkbox", checked: Boolean(chosen.hide), onchange: arrange });
  const asked = () => ({ ...valuesOf(controls), target: [version.target].flat()[0] });
  const [result, status, body] = [slot(), slot(), html("div")];
  let answer = null;

  function show() {
    const view = { order: order.value, few: few.valueAsNumber, hide: hide.checked };
    return answer && fill(body, rankedView(version, answer, { ...valuesOf(controls), ...view }));
  }

  function arrange() {
    remember({ order: order.value, few: few.value || "0", hide: hide.checked && "few" });
    show();
  }

  function rank() {
    answer = null;
    attempt(result, "Ranking", async (progress) => {
      const found = await get(path, asked());
      if (progress.isWanted()) answer = found;
      return show();
    });
  }

  const save = () =>
    attemptOnce(status, "Writing the rules", () =>
      download(version, "rules", "-rules.csv", { query: asked(), headers: { Accept: "text/csv" } }),
    );
  rank();
  const made = row(
    field("Rank by", controls.class),
    field("Sort by", order),
    field("Mark leaves under (rows)", few),
    ticked("Hide them", hide),
    field("SQL", controls.dialect),
    button("Download CSV", save),
  );
  made.classList.add("ranking");
  return [made, status, result];
}

function arranged(rules, { class: label, order }, classes) {
  const [[, of], sign] = [ORDERS.get(order), !classes && label === "low" ? -1 : 1];
  const key = (rule) => (Number.isNaN(of(rule, sign)) ? -Number.MAX_VALUE : of(rule, sign));
  return rules.map((rule, at) => ({ ...rule, rank: at + 1 })).sort((a, b) => key(b) - key(a));
}

function rankedView(version, { rules, classes, target, warnings: notices, ...whole }, view) {
  const { class: label, dialect, order, few, hide } = view;
  const ofNumbers = isRate(version) ? predictedName(version, target) : `Mean ${target}`;
  const [shown, name] = classes ? [share, `Rate of ${label}`] : [figure, ofNumbers];
  const exposure = exposureOf(version);
  const caught = isSurvival(version) ? "the events" : exposure ? target : "the total";
  const isFew = ({ support }) => support < few;
  const listed = arranged(rules, view, classes).filter((rule) => !(hide && isFew(rule)));
  // A running total means nothing in another order, or with some of its terms hidden.
  const isWhole = order === "rank" && listed.length === rules.length;
  const figures = (rows, each) =>
    [
      [
        count(rows),
        totalCells(version, each).map((text) => html("span", { class: "range" }, ` ${text}`)),
      ],
      withRange(each.rate, each.interval, shown),
      isFigure(each.lift) ? each.lift.toFixed(2) : "–",
      isWhole && [
        percent(each.cumulative_class),
        html(
          "span",
          { class: "range" },
          ` in ${percent(each[exposure ? "cumulative_exposure" : "cumulative_rows"])}`,
        ),
      ],
    ].filter(Boolean);
  const inTree = ({ leaf }) =>
    withChoices(versionLink(whole), { class: classes && label, node: String(leaf) });
  const cells = (each) => [
    [
      `${each.rank}. `,
      html("a", { href: inTree(each) }, `Leaf ${each.leaf}`),
      isFew(each) && [" ", html("span", { class: "few" }, "few rows")],
      each.by_hand && [" ", html("span", { class: "by-hand" }, "by hand")],
    ],
    [
      each.rule,
      isSurvival(version) &&
        html("div", { class: "note" }, `Median ${target}: ${medianText(each.median)}`),
      dialect && html("code", {}, each.where),
    ],
    ...figures(each.support, each),
    ...(whole.holdout ? figures(each.holdout.rows, each.holdout) : []),
  ];
  const sample = (title) => [title, `#${name}`, "#Lift", ...(isWhole ? ["#Caught so far"] : [])];
  const headings = ["Rank", "Rule", ...sample("#Training rows")];
  if (whole.holdout) headings.push(...sample("#Held-out rows"));
  const hidden = rules.filter(isFew);
  return [
    warnings(notices),
    note(
      `Over all rows it is ${shown(whole.training.rate)} in training`,
      whole.holdout && ` and ${shown(whole.holdout.rate)} held out`,
      ", and lift is a rule's figure over that. Ranges are 95% intervals. ",
      isWhole &&
        `“60% in 20%” means that the rules so far catch 60% of ${classes ? label : caught} in 20% of ${exposure ?? "the rows"}. `,
      totalHeadings(version).map(
        (parts) =>
          `Under a number of rows are their ${parts.slice(1).replace("Events", "events")}, whose ratio is the figure beside it, before any shrinkage. `,
      ),
      "The training rows chose the rules, and so flatter them. ",
      whole.holdout ? "Trust the held-out figures." : "To check them, train with rows held out.",
    ),
    listed.length < rules.length &&
      html(
        "p",
        { class: "warning", role: "status" },
        `Hidden: ${leaves(hidden.length)} with under ${counted(few, "training row")}. The CSV has them all.`,
      ),
    listed.length > 0 &&
      html(
        "div",
        { class: "ranked" },
        cards(table(headings, listed.slice(0, MOST_RULES).map(cells))),
      ),
    listed.length > MOST_RULES &&
      note(
        `These are the first ${MOST_RULES} of ${count(listed.length)} rules. The CSV has them all.`,
      ),
  ];
}
