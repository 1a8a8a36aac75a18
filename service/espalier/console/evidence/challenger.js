// Judging this version beside another, on a file's rows or on the recorded decisions.

import {
  empty,
  field,
  fill,
  form,
  html,
  input,
  listIn,
  note,
  offer,
  row,
  select,
  submit,
  valuesOf,
} from "../kit/dom.js";
import { attempt, slot } from "../kit/feedback.js";
import { runJob } from "../kit/jobs.js";
import { choices, remember, versionLink } from "../kit/routes.js";
import { fileChoice } from "../rows/file.js";
import { evaluationView } from "./evaluation.js";

const SOURCES = [
  ["file", "A file"],
  ["recorded", "The recorded decisions"],
];
const ALONE = "none";

export function challengerTab({ version, history }) {
  const [chosen, file, result] = [choices(), fileChoice(), slot()];
  const guarded = version.options.protected ?? [];
  const columns = [...guarded, ...version.features.map(({ name }) => name)];
  const controls = {
    against: rivalChoice(version, history, chosen.against),
    rows: select(SOURCES, chosen.rows),
    since: input({ type: "date", value: chosen.since }),
    until: input({ type: "date", value: chosen.until }),
    by: input({
      value: chosen.by,
      list: "columns",
      placeholder: guarded[0] ? `Such as ${guarded[0]}` : "None",
    }),
    cuts: input({ value: chosen.cuts, placeholder: "Such as 30; 50" }),
    bands: input({ value: chosen.bands, type: "number", min: 2 }),
    reference: input({ value: chosen.reference, placeholder: "The largest" }),
  };

  function suit() {
    const isRecorded = controls.rows.value === "recorded";
    offer(file.picker, !isRecorded);
    file.panel.hidden = isRecorded;
    for (const each of [controls.since, controls.until]) offer(each, isRecorded);
    for (const each of [controls.cuts, controls.reference]) offer(each, controls.by.value);
    offer(controls.bands, controls.by.value && !controls.cuts.value);
  }

  function judge() {
    const { against, rows, since, until, by, cuts, bands, reference } = valuesOf(controls);
    const options = {
      model: version.model,
      version: version.version,
      against: against === ALONE ? undefined : Number(against),
      by,
      bands: cuts ? listIn(controls.cuts) : bands && Number(bands),
      reference,
      repeats: 2, // This page shows no importance.
    };
    attempt(result, "Scoring the rows", async (progress) => {
      const request =
        rows === "recorded"
          ? { json: { ...options, decisions: { since, until } } }
          : file.request(options);
      return evaluationView(version, await runJob("evaluate", request, progress), by);
    });
  }

  const made = form(
    () => (remember(valuesOf(controls)), judge()),
    row(
      field("Against", controls.against),
      field("Rows", controls.rows),
      field("File of rows", file.picker),
      field("From (UTC)", controls.since),
      field("To (UTC)", controls.until),
    ),
    file.panel,
    row(
      field("Groups by column", controls.by),
      field("Cut a number or date at", controls.cuts),
      field("Or into so many bands", controls.bands),
      field("Reference group", controls.reference),
      submit("Compare"),
    ),
    html(
      "datalist",
      { id: "columns" },
      columns.map((value) => html("option", { value })),
    ),
  );
  made.classList.add("roomy");
  made.addEventListener("input", suit);
  made.addEventListener("change", () => remember(valuesOf(controls)));
  suit();
  if (chosen.rows === "recorded") judge();
  else fill(result, empty(chosen.rows ? AGAIN : START));
  return [
    history.versions.length > 1
      ? note(
          `Version ${version.version} is the challenger. Both versions score the same rows, and nothing is recorded or promoted.`,
        )
      : note(
          "This is the only version, so it is judged alone. For a challenger, train again under the same name, or ",
          html("a", { href: versionLink(version, "prune") }, "save another size or cutoff"),
          ".",
        ),
    made,
    result,
  ];
}

const START =
  "Choose a file of rows that training never saw, with their outcomes, or the recorded decisions. Then press Compare.";
const AGAIN =
  "The address keeps your choices, but cannot keep a file. Choose it, and press Compare.";

/** By default the champion, or else the version that this one came from, or else the newest. */
function rivalChoice({ version, parent }, { versions, aliases }, wanted) {
  const others = versions
    .map((each) => each.version)
    .filter((each) => each !== version)
    .reverse();
  const usual = [Number(wanted), aliases.champion, parent].find((each) => others.includes(each));
  const label = (number) => `Version ${number}${number === aliases.champion ? " · champion" : ""}`;
  const all = [...others.map((number) => [number, label(number)]), [ALONE, "No other version"]];
  return select(all, wanted === ALONE ? ALONE : usual);
}
