// Trying a row: the account of its outcome, and for one tree its path. An outcome is on screen only
// while the fields hold the row that gave it.

import { TreeView } from "../drawing/tree.js";
import { cardOf, post } from "../kit/api.js";
import { button, empty, form, html, linkButton, note, row, section, submit } from "../kit/dom.js";
import { attempt, attemptOnce, slot, warnings } from "../kit/feedback.js";
import { runJob } from "../kit/jobs.js";
import { exposureOf, isRate } from "../kit/kinds.js";
import { keep, recalled } from "../kit/memory.js";
import { go, versionLink } from "../kit/routes.js";
import { rowDraft } from "../rows/draft.js";
import { rowForm } from "../rows/form.js";
import { pasteBox } from "../rows/paste.js";
import { explanationView } from "./explanation.js";
import { recordingForm } from "./recording.js";
import { riskView, timesChoice, withExposure } from "./risk.js";
import { wishForm } from "./wish.js";

export async function explainTab({ version, nodes: load }) {
  const [nodes, card, draft] = [await load(), await cardOf(version), rowDraft(version)];
  const tree = nodes && new TreeView(version, nodes, { ends: 6 });
  const fields = rowForm(withExposure(version), draft, edited);
  const wish = savableWish(version, () => draft.isExplained && explain());
  const times = timesChoice(version, () => draft.isExplained && explain());
  const recording = recordingForm(version, draft);
  const paste = pasteBox(withExposure(version), draft, begin, [
    !version.imported_from && button("Use a typical row", useTypical),
    button("Clear", clear),
  ]);
  const result = slot();
  const invitation = `Type or paste a row, to see its outcome and ${tree ? "its path" : "why"}.`;
  let isLit = false;

  function light(leaf) {
    if (isLit || leaf !== null) tree?.light(leaf);
    isLit = leaf !== null;
  }

  /** Takes the outcome away, and any that is on its way. */
  function withdraw(words) {
    draft.change({ isExplained: false });
    light(null);
    recording.offer(null);
    attempt(result, "Clearing", async () => empty(words));
  }

  function edited(name) {
    const { real, recorded, madeUp } = draft;
    // The subject of a decision that is recorded must not pass to the next.
    if (recorded || real?.recorded) draft.change({ recorded: null, subject: "" });
    draft.change({ madeUp: madeUp.filter((each) => each !== name) });
    if (!draft.madeUp.length) draft.change({ real: null });
    withdraw("Press Explain to see the outcome of this row.");
  }

  /** A clean slate, with these cells. */
  function begin(pairs) {
    draft.change({ madeUp: [], real: null, subject: "", recorded: null });
    fields.set(pairs);
    if (pairs.length) explain();
    else withdraw(invitation);
  }

  function clear() {
    paste.clear();
    begin([]);
  }

  async function useTypical() {
    clear();
    await explain({ isTypical: true });
    reveal();
  }

  async function tryChanges(changes) {
    const { cells, recorded, subject } = draft;
    const real = draft.real ?? { cells, recorded, subject, madeUp: draft.madeUp };
    const madeUp = [...new Set([...draft.madeUp, ...Object.keys(changes)])];
    draft.change({ real, madeUp, recorded: null });
    fields.set(new Map([...draft.cells, ...Object.entries(changes)]));
    await explain();
    result.querySelector(".made-up button")?.focus();
  }

  async function goBack() {
    draft.change({ ...draft.real, real: null });
    fields.set(draft.cells);
    await explain();
    result.querySelector(".counterfactuals button")?.focus();
  }

  const reveal = () =>
    result.querySelector(".verdict, .problem")?.scrollIntoView({ block: "nearest" });

  function explain({ isTypical } = {}) {
    const { model, version: number } = version;
    const options = {
      model,
      version: number,
      ...draft.reading,
      ...wish.options(),
      ...times.options(),
    };
    const json = { ...options, row: isTypical ? undefined : fields.row() };
    recording.offer(null);
    return attempt(result, "Explaining", async (progress) => {
      const answer = await post("what-if", json).catch((problem) => {
        if (progress.isWanted()) light(null);
        throw ofTheOnlyRow(problem);
      });
      if (!progress.isWanted() || !result.isConnected) return null;
      const required = version.features.filter((each) => each.required).map(({ name }) => name);
      if (isTypical) draft.change({ madeUp: required });
      const exposure = json.row?.[exposureOf(version)] ?? null;
      const given = exposure === null ? {} : { [exposureOf(version)]: exposure };
      const cells = Object.entries({ ...given, ...answer.row });
      fields.set(cells.filter(([name]) => !isTypical || required.includes(name)));
      draft.change({ isExplained: true });
      light(answer.explanation.leaf ?? null);
      recording.offer({ ...options, row: fields.row() });
      return [
        madeUpNotice(draft, goBack),
        warnings(answer.warnings),
        explanationView(version, answer.explanation, wish.lacks(answer), {
          card,
          onTry: tryChanges,
          risk:
            isRate(version) &&
            riskView(version, answer.explanation, nodes, {
              ...times.options(),
              exposure,
            }),
        }),
      ];
    });
  }

  if (draft.isExplained) explain();
  else withdraw(invitation);
  return html(
    "div",
    { class: "beside narrow-first explaining" },
    section(
      "Row",
      paste.element,
      form(
        () => explain().then(reveal),
        fields.element,
        times.element,
        wish.element,
        row(submit("Explain")),
      ),
      recording.element,
    ),
    html("div", {}, tree?.element, html("div", { "aria-live": "polite" }, result)),
  );
}

function ofTheOnlyRow(problem) {
  for (const each of [problem, ...(problem.errors ?? [])]) {
    each.message = each.message
      .replace(/, row 0:/, ":")
      .replace(/ Codes belong in categorical\.$/, ""); // Only training can choose a type.
  }
  return problem;
}

function madeUpNotice({ madeUp, real }, goBack) {
  if (!madeUp.length) return null;
  return html(
    "p",
    { class: "warning made-up" },
    real
      ? [`Only a trial, with made-up values for ${madeUp.join(", ")}. `, button("Undo it", goBack)]
      : `Made up from the median or commonest value in training: ${madeUp.join(", ")}.`,
  );
}

/** The wish outlasts a change of tab, and its favourable outcome can become the version's. */
function savableWish(version, onwish) {
  const [name, status] = [`wish/${version.model}`, slot()];
  const usual = { ...recalled(name) };
  usual.favourable = version.options.favourable ?? usual.favourable;
  const save = () =>
    attemptOnce(status, "Saving", async (progress) => {
      const favourable = wish.favourable();
      if (favourable === undefined) return note("Choose the favourable outcome first.");
      const json = { model: version.model, version: version.version, favourable };
      const made = await runJob("revise", { json }, progress);
      const words = `Saved as version ${made.version}, where ${favourable} is favourable.`;
      go(versionLink(made, "explain"), words, status);
    });
  function onchange() {
    keep(name, wish.options());
    onwish();
  }
  const hint = [
    "What the subject wants. ",
    // Whole points count toward the version's own favourable class, which so cannot change.
    !version.options.points && linkButton("Save as a version", save),
  ];
  const wish = wishForm(version, usual, onchange, hint);
  return { ...wish, element: [wish.element, status] };
}
