// Finding a recorded decision, and replaying it.

import { TreeView } from "../drawing/tree.js";
import { get, nodesOf, post, versionPath } from "../kit/api.js";
import {
  button,
  empty,
  field,
  fill,
  form,
  html,
  input,
  note,
  row,
  section,
  submit,
  table,
} from "../kit/dom.js";
import { attempt, done, slot, warnings } from "../kit/feedback.js";
import { figure, time } from "../kit/format.js";
import { hasCounterfactuals } from "../kit/kinds.js";
import { go, versionLink } from "../kit/routes.js";
import { explanationView } from "./explanation.js";

const NONE =
  "No decisions match. One is kept only when it is recorded: by its caller, or under a model's Explain tab.";

export function decisionsPage() {
  const filters = {
    subject: input(),
    model: input(),
    since: input({ type: "date" }),
    until: input({ type: "date" }),
  };
  const [id, result] = [input({ required: true }), slot()];
  function search() {
    const given = Object.entries(filters).map(([name, { value }]) => [
      name,
      value.trim() || undefined,
    ]);
    attempt(result, "Searching", () => results(Object.fromEntries(given), [], result));
  }
  search();
  return [
    html("h1", {}, "Find a decision"),
    form(
      search,
      row(
        field("Subject", filters.subject),
        field("Model", filters.model),
        field("From (UTC)", filters.since),
        field("To (UTC)", filters.until),
        submit("Search"),
      ),
    ),
    form(
      () => go(`#/decisions/${encodeURIComponent(id.value.trim())}`),
      row(field("Or by its id", id), html("button", {}, "Open")),
    ),
    result,
  ];
}

const outcomeText = ({ outcome }) => [outcome].flat().map(String).join(", ");

async function results(filter, earlier, place) {
  const { decisions, next } = await post("decisions/search", filter);
  const all = [...earlier, ...decisions];
  const more = () =>
    attempt(place, "Searching", () => results({ ...filter, after: next }, all, place));
  const cells = (each) => [
    html("a", { href: `#/decisions/${each.id}` }, time(each.time)),
    each.subject ?? "–",
    `${each.model}, version ${each.version}`,
    each.erased ? "Erased" : [each.answer.prediction].flat().map(String).join(", "),
    each.outcomes.length ? outcomeText(each.outcomes.at(-1)) : "–",
    each.caller ?? "–",
  ];
  if (!all.length) return empty(NONE);
  return [
    table(["Time", "Subject", "Model", "Answer", "Outcome", "Caller"], all.map(cells)),
    next && button("Show later ones", more),
  ];
}

export async function decisionPage(id) {
  const path = `decisions/${encodeURIComponent(id)}`;
  const decision = await get(path);
  const heading = [
    html("h1", {}, decision.subject ? `Decision on ${decision.subject}` : "Decision"),
    note(
      `${decision.id}, made ${time(decision.time)} by `,
      html("a", { href: versionLink(decision) }, `${decision.model}, version ${decision.version}`),
      decision.caller && ` for ${decision.caller}`,
      ".",
    ),
  ];
  if (decision.erased)
    return [heading, empty(`Its row and answer were erased ${time(decision.erased)}.`)];
  const cells = Object.entries(decision.row).map(([name, value]) => [
    name,
    typeof value === "string" ? value : (JSON.stringify(value ?? undefined) ?? "missing"),
  ]);
  const answered = [decision.answer.prediction]
    .flat()
    .map((each) => figure(each, 12))
    .join(", ");
  return [
    heading,
    decision.matches && done("Replayed by the same version, with the same outcome."),
    warnings(decision.warnings),
    html(
      "div",
      { class: "beside narrow-first" },
      section(
        "As recorded",
        html("p", {}, "The answer was ", html("b", {}, answered), "."),
        decision.outcomes.map((each, at) =>
          html(
            "p",
            {},
            at ? "That was replaced by " : "The outcome was ",
            html("b", {}, outcomeText(each)),
            `, as sent ${time(each.time)}.`,
          ),
        ),
        table(["Column", "Value"], cells),
      ),
      decision.explanation && fill(html("div"), await replay(path, decision)),
    ),
  ];
}

async function replay(path, decision) {
  const version = await get(versionPath(decision));
  const nodes = await nodesOf(version);
  const hasWish = (decision.options.favourable ?? version.options.favourable ?? null) !== null;
  let { explanation } = decision;
  // What the caller was told stands. A bare answer is given the fullest account there is.
  if (!decision.options.include?.length) {
    const include = [
      "contributions",
      hasWish && "reasons",
      hasWish && hasCounterfactuals(version) && version.classes && "counterfactuals",
    ];
    explanation = (await get(path, { include: include.filter(Boolean) })).explanation;
  }
  const tree = nodes && new TreeView(version, nodes, { ends: 6 });
  tree?.light(explanation.leaf);
  const lack = (name) => {
    if (!hasWish) return "This version names no favourable outcome.";
    return explanation[name] ? "There are none." : "These were not asked for.";
  };
  return [
    tree?.element,
    explanationView(version, explanation, {
      reasons: lack("reasons"),
      counterfactuals: lack("counterfactuals"),
    }),
  ];
}
