// Finding recorded decisions, and the page of one.

import { get, post } from "../kit/api.js";
import {
  button,
  empty,
  field,
  form,
  html,
  input,
  note,
  row,
  section,
  submit,
  table,
  valuesOf,
} from "../kit/dom.js";
import { attempt, attemptOnce, done, loaded, slot, warnings } from "../kit/feedback.js";
import { counted, figure, time } from "../kit/format.js";
import { keep, recalled } from "../kit/memory.js";
import { ask } from "../kit/question.js";
import { sets } from "../kit/remedies.js";
import { choices, go, remember, versionLink } from "../kit/routes.js";
import { replayView } from "./replay.js";

const NONE =
  "No decisions match. One is kept only when it is recorded: by its caller, or on the Explain tab.";

export function decisionsPage() {
  const chosen = choices();
  const filters = {
    subject: input({ value: recalled("subject") }), // An address is kept in the browser's history.
    model: input({ value: chosen.model }),
    since: input({ type: "date", value: chosen.since }),
    until: input({ type: "date", value: chosen.until }),
  };
  for (const [option, control] of Object.entries(filters)) sets(option, control);
  const [id, result] = [input({ required: true }), slot()];
  function search() {
    for (const control of Object.values(filters)) control.value = control.value.trim();
    const { subject, ...rest } = valuesOf(filters);
    keep("subject", subject ?? null);
    remember(rest);
    attempt(result, "Searching", () => results({ subject, ...rest, order: "newest" }, [], result));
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

/** A class that is a number, such as the year 2024, stays as it is written. */
const valueText = (value) =>
  [value]
    .flat()
    .map((each) => (typeof each === "number" && each % 1 ? figure(each, 6) : String(each)))
    .join(", ");

/** That of claims or of survival has two parts. */
function outcomeText(outcome) {
  const { claims, exposure, time: followed, event } = outcome;
  if (exposure !== undefined)
    return `${valueText(claims)} in an exposure of ${valueText(exposure)}`;
  if (event !== undefined) return `${event ? "the event" : "censoring"} at ${valueText(followed)}`;
  return valueText(outcome);
}

function answerText({ prediction, probabilities, expected, events }) {
  const parts = [prediction].flat().map((each) => (probabilities ? String(each) : figure(each, 6)));
  // Beside events, what is expected is the leaf's and not the row's.
  const isOfRow = typeof expected === "number" && events === undefined;
  return parts.join(", ") + (isOfRow ? `, so ${figure(expected)} expected` : "");
}

async function results(filter, earlier, place) {
  const { decisions, next } = await post("decisions/search", filter);
  const all = [...earlier, ...decisions];
  async function more() {
    await attempt(place, "Searching", () => results({ ...filter, after: next }, all, place));
    place.querySelectorAll("tbody a")[all.length]?.focus();
  }
  const cells = (each) => [
    html("a", { href: `#/decisions/${each.id}` }, time(each.time)),
    each.subject ?? "–",
    `${each.model}, version ${each.version}`,
    each.erased ? "Erased" : html("b", {}, answerText(each.answer)),
    each.outcomes.length ? outcomeText(each.outcomes.at(-1).outcome) : "–",
    each.caller ?? "–",
  ];
  if (!all.length) return empty(NONE);
  const headings = ["Time", "Subject", "Model", "Answer", "Outcome", "Caller"];
  const { subject, model } = filter;
  const whose = `every decision on ${subject} by ${model ?? "any model"}, of any date`;
  return [
    note(`${next ? "The latest " : ""}${counted(all.length, "decision")}, newest first.`),
    html("div", { class: "decisions" }, table(headings, all.map(cells))),
    next && row(button("Show earlier ones", more)),
    subject && eraser("Erase this subject's decisions", whose, { subject, model }),
  ];
}

function eraser(label, what, json) {
  const status = slot();
  async function erase() {
    const loss = html("p", {}, "Rows, answers and outcomes go for good. A mark of each stays.");
    if (!(await ask(`Erase ${what}?`, loss, "Erase for good"))) return;
    attemptOnce(status, "Erasing", async () => {
      const { erased } = await post("decisions/erase", json);
      const words = `Erased ${counted(erased, "decision")}. Kept tables and backups are untouched.`;
      go(location.hash, words, status);
    });
  }
  return [row(button(label, erase)), status];
}

export async function decisionPage(id) {
  const decision = await get(`decisions/${encodeURIComponent(id)}`).catch((problem) => {
    if (problem.code !== "decision_not_found") throw problem;
  });
  if (!decision) {
    const search = html("a", { href: "#/decisions" }, "Search for it");
    return empty("No decision has that id, or it has expired. ", search);
  }
  const heading = [
    html("h1", {}, decision.subject ? `Decision on ${decision.subject}` : "Decision"),
    note(
      `${decision.id}, made ${time(decision.time)} by `,
      html("a", { href: versionLink(decision) }, `${decision.model}, version ${decision.version}`),
      decision.caller && ` for ${decision.caller}`,
      ".",
    ),
  ];
  if (decision.erased) {
    return [heading, empty(`Its row and answer were erased ${time(decision.erased)}.`)];
  }
  const cells = Object.entries(decision.row).map(([name, value]) => [
    name,
    typeof value === "string" ? value : (JSON.stringify(value ?? undefined) ?? "missing"),
  ]);
  return [
    heading,
    decision.matches && done("Replayed by the same version, with the same outcome."),
    warnings(decision.warnings),
    html(
      "div",
      { class: "beside narrow-first" },
      section(
        "As recorded",
        html("p", {}, "The answer was ", html("b", {}, answerText(decision.answer)), "."),
        decision.outcomes.map((each, at) =>
          html(
            "p",
            {},
            at ? "That was replaced by " : "The outcome was ",
            html("b", {}, outcomeText(each.outcome)),
            `, as sent ${time(each.time)}.`,
          ),
        ),
        table(["Column", "Value"], cells),
        eraser("Erase this decision", "this decision", { decision: decision.id }),
      ),
      decision.explanation &&
        section(
          "Replayed",
          loaded("Replaying", () => replayView(decision)),
        ),
    ),
  ];
}
