// How two versions differ.

import { get, versionPath } from "../kit/api.js";
import { cards, empty, field, folded, headline, note, row, select, table } from "../kit/dom.js";
import { attempt, slot, warnings } from "../kit/feedback.js";
import { capital, count, exact, figure, percent } from "../kit/format.js";
import { kindName } from "../kit/kinds.js";
import { LABELS } from "../kit/options.js";
import { choices, remember } from "../kit/routes.js";
import { cutoffText } from "./summary.js";

const MOST_LISTED = 50;
const LINE_HEADINGS = ["Line", "#Points", "#Rows"];
const API_LIMIT = 1000; // Of each list in a diff.

export function comparison({ model, version, parent }, numbers) {
  if (numbers.length < 2) {
    return empty("There is only one version. Train or save another, and compare them here.");
  }
  const known = (...some) => some.map(Number).find((number) => numbers.includes(number));
  const earlier = numbers.findLast((number) => number < version);
  const before = known(choices().from, parent, earlier, numbers[1]);
  const labelled = numbers.map((number) => [number, `Version ${number}`]);
  function onchange() {
    remember({ from: from.value, to: to.value });
    compare();
  }
  const from = select(labelled, before, { onchange });
  const to = select(labelled, known(choices().to, version), { onchange });
  const result = slot();
  const compare = () =>
    attempt(result, "Comparing", async () =>
      diffView(
        await get(`${versionPath({ model, version: to.value })}/diff`, { against: from.value }),
      ),
    );
  compare();
  return [row(field("From", from), field("To", to)), result];
}

function worded(value) {
  if (value === null) return "none";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return exact(value);
  if (typeof value === "string") return value;
  if (Array.isArray(value)) return value.map(worded).join(", ") || "none";
  const parts = Object.entries(value).map(([name, each]) => `${name}: ${worded(each)}`);
  return parts.join("; ") || "none";
}

function optionRow([name, { from, to }]) {
  const label = LABELS[name] ?? capital(name.replaceAll("_", " "));
  if (name === "kind") return [label, kindName({ kind: from }), kindName({ kind: to })];
  if (name === "cutoff") [from, to] = [from, to].map((cutoff) => cutoffText({ cutoff }));
  if (name !== "features" || !from || !to) return [label, worded(from), worded(to)];
  const only = (some, others) => worded(some.filter((each) => !others.includes(each)));
  return ["Features that the other lacks", only(from, to), only(to, from)];
}

/** Only one tree has a rule to show. Any other's numbers differ from row to row. */
const outcomeText = ({ rule, prediction }) =>
  rule ?? (prediction === null ? "Its own value for each row" : [prediction].flat().join(", "));

function diffView({ options, edits, rules, card, outcomes, warnings: notices }) {
  const listing = (title, headings, entries, cells) =>
    entries.length > 0 &&
    folded(
      title,
      cards(table(headings, entries.slice(0, MOST_LISTED).map(cells))),
      entries.length > MOST_LISTED &&
        note(`These are the first ${MOST_LISTED}. The API lists more.`),
    );
  const size = ({ length }) => count(length) + (length >= API_LIMIT ? "+" : "");
  const ruleRow = ({ rule, support }) => [rule, count(support)];
  const lineRow = ({ text, points, support }) => [text, exact(points), count(support)];
  const editRow = ({ text, note: why }) => [text, why];
  const shares = (some) =>
    some
      .flat()
      .slice(0, 6)
      .map((each) => percent(each))
      .join(", ");
  const withShares = ({ rule, probabilities, observed, interval }) => [
    rule,
    interval &&
      ` (its rows' own 95% interval: ${interval.map((end) => figure(end, 3)).join(" to ")})`,
    probabilities && ` (${shares(probabilities)}${observed ? `; seen ${shares(observed)}` : ""})`,
  ];
  const lists = [
    listing("Edits added", ["Edit", "Note"], edits?.added ?? [], editRow),
    listing("Edits removed", ["Edit", "Note"], edits?.removed ?? [], editRow),
    listing("Options that differ", ["Option", "From", "To"], Object.entries(options), optionRow),
    listing(
      "Rows that change outcome",
      ["#Rows", "From", "To"],
      outcomes?.changes ?? [],
      (each) => [count(each.count), outcomeText(each.from), outcomeText(each.to)],
    ),
    listing("Rules added", ["Rule", "#Rows"], rules?.added ?? [], ruleRow),
    listing("Rules removed", ["Rule", "#Rows"], rules?.removed ?? [], ruleRow),
    listing("Rules changed", ["From", "To"], rules?.changed ?? [], ({ from, to }) => [
      withShares(from),
      withShares(to),
    ]),
    listing("Lines added", LINE_HEADINGS, card?.added ?? [], lineRow),
    listing("Lines removed", LINE_HEADINGS, card?.removed ?? [], lineRow),
    listing("Points changed", ["Line", "#From", "#To"], card?.changed ?? [], ({ from, to }) => [
      to.text,
      exact(from.points),
      exact(to.points),
    ]),
  ].filter(Boolean);
  // Those up to the first list of rules are short, and say why the rules differ.
  const reasons = [edits?.added, edits?.removed, Object.keys(options)].filter((of) => of?.length);
  for (const list of lists.slice(0, reasons.length + 1)) list.open = true;
  const [parts, noun] = card ? [card, "lines"] : [rules, "rules"];
  const [was, now] = [card?.base.from, card?.base.to];
  return [
    headline([
      outcomes && [`of ${count(outcomes.rows)} rows change outcome`, count(outcomes.changed)],
      ...["added", "removed", "changed"].map(
        (name) => parts && [`${noun} ${name}`, size(parts[name])],
      ),
      parts && [`${noun} unchanged`, count(parts.unchanged)],
      card &&
        (was === now ? ["base, as it was", exact(now)] : [`base, from ${exact(was)}`, exact(now)]),
    ]),
    !parts && note("Rules are compared only between two trees, and lines between two scorecards."),
    warnings(notices),
    lists,
  ];
}
