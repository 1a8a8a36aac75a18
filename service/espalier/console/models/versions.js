// A model's versions: which one is the champion, and how any two differ.

import { call, get, modelPath, versionPath } from "../kit/api.js";
import {
  button,
  empty,
  field,
  folded,
  form,
  headline,
  html,
  input,
  note,
  row,
  section,
  select,
  table,
} from "../kit/dom.js";
import { attempt, attemptOnce, slot, warnings } from "../kit/feedback.js";
import { count, figure, percent, time } from "../kit/format.js";
import { kindName } from "../kit/kinds.js";
import { go, versionLink } from "../kit/routes.js";
import { mainScores } from "./scores.js";

const MOST_LISTED = 50;
const API_LIMIT = 1000; // Of each list in a diff.

export async function versionsTab({ version, history }) {
  const { model } = version;
  const champion = history.aliases.champion ?? null;
  const path = `${modelPath(model)}/aliases/champion`;
  const moves = champion ? (await get(path)).history : [];
  const [status, why] = [slot(), input({ maxlength: 1000, placeholder: "Optional" })];

  // `expected` refuses the move if someone else has made one since this page was drawn.
  const move = (question, method, to, more) =>
    confirm(question) &&
    attemptOnce(status, "Moving the champion", async () => {
      const moved = await call(method, to, {
        json: { expected: champion, note: why.value || undefined, ...more },
      });
      const words = [
        `Version ${moved.version} is now the champion.`,
        ...moved.warnings.map(({ message }) => message),
      ];
      go(versionLink(version, "versions"), words.join(" "), status);
    });
  const promote = (number) =>
    move(`Promote version ${number}? Callers of ${model} will get it at once.`, "PUT", path, {
      version: number,
    });
  const rollBack = () =>
    move(`Roll ${model} back to its previous champion?`, "POST", `${path}/rollback`);

  const versionRow = (each) => [
    [
      html("a", { href: versionLink({ model, version: each.version }) }, `Version ${each.version}`),
      Object.entries(history.aliases)
        .filter(([, at]) => at === each.version)
        .map(([name]) => [" ", html("span", { class: "badge" }, name)]),
    ],
    each.version !== champion &&
      button("Promote", () => promote(each.version), {
        "aria-label": `Promote version ${each.version}`,
      }),
    kindName(each),
    count(each.leaves),
    count(each.depth),
    [
      mainScores(each, each.scores ?? {})
        .slice(0, 2)
        .map(([label, shown], at) => [at > 0 && ", ", label, " ", shown]),
      each.scores && html("span", { class: "range" }, ` ${each.scores.method}`),
    ],
    figure(each.parent),
    time(each.created),
    each.description,
  ];
  const moveRow = (each) => [
    time(each.time),
    each.action,
    figure(each.from),
    figure(each.to),
    each.caller,
    each.note,
  ];
  return [
    section(
      "Versions",
      note(
        champion
          ? `Callers that name no version get the champion, version ${champion}.`
          : "There is no champion. Promote a version to fix what callers get.",
      ),
      table(
        [
          "Version",
          "Serve",
          "Kind",
          "#Leaves",
          "#Depth",
          "Scores",
          "#Made from",
          "Created",
          "Description",
        ],
        history.versions.map(versionRow).reverse(),
      ),
      row(field("Note on a move", why), moves.length > 1 && button("Roll back", rollBack)),
      status,
      moves.length > 0 &&
        folded(
          "History of the champion",
          table(["Time", "Action", "#From", "#To", "By", "Note"], moves.map(moveRow).reverse()),
        ),
    ),
    section(
      "Compare",
      comparison(
        version,
        history.versions.map((each) => each.version),
      ),
    ),
  ];
}

function comparison({ model, version, parent }, numbers) {
  if (numbers.length < 2)
    return empty("There is only one version. Train or save another, and compare them here.");
  const choices = numbers.map((number) => [number, `Version ${number}`]);
  const before = numbers.includes(parent)
    ? parent
    : numbers.findLast((number) => number !== version);
  const [from, to, result] = [select(choices, before), select(choices, version), slot()];
  const compare = () =>
    attempt(result, "Comparing", async () =>
      diffView(
        await get(`${versionPath({ model, version: to.value })}/diff`, { against: from.value }),
      ),
    );
  compare();
  return [
    form(compare, row(field("From", from), field("To", to), html("button", {}, "Compare"))),
    result,
  ];
}

/** An ensemble has no rule to show, and its numbers differ from row to row. */
const outcomeText = ({ rule, prediction }) =>
  rule ?? (prediction === null ? "The ensemble's value" : [prediction].flat().join(", "));

function diffView({ options, rules, outcomes, warnings: notices }) {
  const listing = (title, headings, entries, cells) =>
    entries.length > 0 &&
    folded(
      title,
      table(headings, entries.slice(0, MOST_LISTED).map(cells)),
      entries.length > MOST_LISTED &&
        note(`These are the first ${MOST_LISTED}. The API lists more.`),
    );
  const size = ({ length }) => count(length) + (length >= API_LIMIT ? "+" : "");
  const ruleRow = ({ rule, support }) => [rule, count(support)];
  const shares = (some) =>
    some
      .flat()
      .slice(0, 6)
      .map((each) => percent(each))
      .join(", ");
  const withShares = ({ rule, probabilities, observed }) => [
    rule,
    probabilities && ` (${shares(probabilities)}${observed ? `; seen ${shares(observed)}` : ""})`,
  ];
  const lists = [
    listing(
      "Options that differ",
      ["Option", "From", "To"],
      Object.entries(options),
      ([name, { from, to }]) => [name, JSON.stringify(from), JSON.stringify(to)],
    ),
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
  ].filter(Boolean);
  for (const list of lists.slice(0, Object.keys(options).length ? 2 : 1)) list.open = true;
  return [
    headline([
      outcomes && [`of ${count(outcomes.rows)} rows change outcome`, count(outcomes.changed)],
      ...["added", "removed", "changed"].map(
        (name) => rules && [`rules ${name}`, size(rules[name])],
      ),
      rules && ["rules unchanged", count(rules.unchanged)],
    ]),
    !rules && note("Rules are compared only between single trees."),
    warnings(notices),
    lists,
  ];
}
