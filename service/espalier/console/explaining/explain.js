// Trying a row: the account of its outcome, and for one tree its path.

import { TreeView } from "../drawing/tree.js";
import { post, runJob } from "../kit/api.js";
import {
  button,
  empty,
  field,
  fill,
  folded,
  form,
  html,
  input,
  note,
  row,
  section,
  select,
  submit,
  ticked,
} from "../kit/dom.js";
import { attempt, attemptOnce, slot, warnings } from "../kit/feedback.js";
import { hasCounterfactuals } from "../kit/kinds.js";
import { go, versionLink } from "../kit/routes.js";
import { lastRows, rowForm } from "../rows/form.js";
import { typicalRow } from "../rows/typical.js";
import { explanationView } from "./explanation.js";

const lastWishes = new Map(); // By model, so that the choice outlives a change of tab.

export async function explainTab({ version, nodes: load }) {
  const nodes = await load();
  const [tree, fields, wish] = [
    nodes && new TreeView(version, nodes, { ends: 6 }),
    rowForm(version),
    wishForm(version, again),
  ];
  const result = fill(
    slot(),
    empty(
      tree
        ? "Type or paste a row, and its path will light up in the tree."
        : "Type or paste a row, to see its outcome and what led to it.",
    ),
  );
  const [pasting, recording] = [slot(), slot()];
  const subject = input({ placeholder: "Such as a case number" });
  const request = (more) => ({
    model: version.model,
    version: version.version,
    rows: [{ ...Object.fromEntries(fields.values()), ...more }],
    ...wish.options(),
  });

  function again() {
    if (lastRows.has(version.model)) explain();
  }

  function explainWith(pairs) {
    fields.set(pairs);
    explain();
  }

  async function explainAndShow() {
    await explain();
    result.querySelector(".verdict, .problem")?.scrollIntoView({ block: "nearest" });
  }

  function explain() {
    return attempt(result, "Explaining", async (progress) => {
      const answer = await post("explain", request()).catch((problem) => {
        if (progress.isWanted()) tree?.light(null);
        throw problem;
      });
      if (!progress.isWanted()) return null;
      const [explanation] = answer.explanations;
      lastRows.set(version.model, fields.values());
      tree?.light(explanation.leaf);
      const onTry = (changes) => explainWith(Object.entries(changes));
      return [
        explanationView(version, explanation, wish.lacks(answer), onTry),
        warnings(answer.warnings),
      ];
    });
  }

  const useTypical = () =>
    attempt(pasting, "Finding a typical row", async () =>
      explainWith(await typicalRow(version, nodes)),
    );
  const paste = (text) =>
    attempt(pasting, "Reading the row", async () => {
      if (!text.trim()) return note("Paste a row first.");
      const absent = await fields.paste(text);
      explain();
      return (
        absent.length > 0 &&
        warnings([{ message: `Not in that row, so taken as missing: ${absent.join(", ")}.` }])
      );
    });
  const pasted = html("textarea", {
    rows: 2,
    placeholder: "Cells from a spreadsheet, or JSON",
    onpaste: (event) => {
      event.preventDefault();
      pasted.value = event.clipboardData.getData("text");
      paste(pasted.value);
    },
  });
  const record = () =>
    attemptOnce(recording, "Recording", async () => {
      let column = "subject";
      while (fields.values().has(column)) column += "_";
      const named = subject.value.trim()
        ? { ...request({ [column]: subject.value.trim() }), subject: column }
        : request();
      const {
        decisions: [id],
      } = await post("explain", { ...named, record: true });
      return html(
        "p",
        { class: "done" },
        "Recorded as ",
        html("a", { href: `#/decisions/${id}` }, id),
      );
    });

  if (lastRows.has(version.model)) explainWith(lastRows.get(version.model));
  return html(
    "div",
    { class: "beside narrow-first" },
    section(
      "Row",
      field("Paste a row", pasted),
      row(
        button("Read it", () => paste(pasted.value)),
        button(tree ? "Use a typical row" : "Use a mid-range row", useTypical),
      ),
      pasting,
      form(explainAndShow, fields.element, wish.element, row(submit("Explain"))),
      folded(
        "Record this decision",
        form(record, field("Subject", subject), row(html("button", {}, "Record"))),
        recording,
      ),
    ),
    html("div", {}, tree?.element, html("div", { "aria-live": "polite" }, result)),
  );
}

/** What the subject wants. It has no default, since a wrong guess would reverse every reason. */
function wishForm(version, onchange) {
  if (Array.isArray(version.target)) {
    const lack = "A model with several targets has no one favourable outcome.";
    return {
      options: () => ({ include: ["contributions"] }),
      lacks: () => ({ reasons: lack, counterfactuals: lack }),
    };
  }
  const outcomes = version.classes ?? ["high", "low"];
  const start = version.options.favourable ?? lastWishes.get(version.model);
  const choice = select([["", "Not chosen"], ...outcomes], start ?? "", { onchange });
  const favourable = () => outcomes[choice.selectedIndex - 1];
  const goal = input({ type: "number", step: "any", onchange });
  const isPolicy = (name) => version.options.fixed.includes(name);
  const fixed = version.features
    .filter(({ required }) => required)
    .map(({ name }) => [
      name,
      input({
        type: "checkbox",
        "aria-label": `Keep ${name} fixed`,
        checked: isPolicy(name),
        disabled: isPolicy(name),
        onchange,
      }),
    ]);
  const hasGoal = () => version.classes !== null || goal.value !== "";
  const canAdvise = hasCounterfactuals(version);
  const status = slot();

  function options() {
    lastWishes.set(version.model, favourable());
    if (favourable() === undefined) return { include: ["contributions"] };
    if (!hasGoal()) return { include: ["contributions", "reasons"], favourable: favourable() };
    const desired =
      favourable() === "high" ? [goal.valueAsNumber, null] : [null, goal.valueAsNumber];
    const wish = { favourable: favourable(), desired: version.classes ? undefined : desired };
    if (!canAdvise) return { include: ["contributions", "reasons"], ...wish };
    return {
      include: ["contributions", "reasons", "counterfactuals"],
      ...wish,
      fixed: fixed.filter(([, box]) => box.checked).map(([name]) => name),
    };
  }

  function lacks(answer) {
    const why = (code, words) => {
      if (favourable() === undefined) return "Choose the favourable outcome to see these.";
      return answer.warnings.some((each) => each.code === code)
        ? words
        : "None: this row has the favourable outcome.";
    };
    return {
      reasons: why("no_reasons", "No feature that was consulted counts against this row."),
      counterfactuals: version.imported_from
        ? "These need the training values, which an imported model lacks."
        : favourable() !== undefined && !hasGoal()
          ? "Give a value to reach, to see these."
          : why("no_counterfactual", "No allowed change gives the favourable outcome."),
    };
  }

  const save = () =>
    attemptOnce(status, "Saving", async (progress) => {
      if (favourable() === undefined) return note("Choose the favourable outcome first.");
      const json = { model: version.model, version: version.version, favourable: favourable() };
      const made = await runJob("revise", { json }, progress);
      go(
        versionLink(made, "explain"),
        `Saved as version ${made.version}, where ${favourable()} is favourable.`,
        status,
      );
    });
  const element = [
    field("Favourable outcome", choice, [
      "What the subject wants. ",
      button("Save as a version", save, { class: "link" }),
    ]),
    status,
    !version.classes && field("Value to reach", goal),
    canAdvise &&
      folded(
        "What cannot be changed",
        fixed.map(([name, box]) => ticked(name, box)),
      ),
  ];
  return { element, options, lacks };
}
