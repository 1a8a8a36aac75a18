// From a file to a version.

import { get } from "../kit/api.js";
import {
  field,
  fill,
  folded,
  form,
  html,
  linkButton,
  note,
  row,
  section,
  select,
  submit,
} from "../kit/dom.js";
import { slot, warnings } from "../kit/feedback.js";
import { counted } from "../kit/format.js";
import { runJob } from "../kit/jobs.js";
import { sizeOf } from "../kit/kinds.js";
import { inScreenWords, sets } from "../kit/remedies.js";
import { go, versionLink } from "../kit/routes.js";
import { freeName, nameChoice } from "../models/naming.js";
import { withOptions } from "../rows/file.js";
import { checking } from "./check.js";
import { columnTable } from "./columns.js";
import { holdoutChoice } from "./holdout.js";
import { pointsChoice } from "./points.js";
import { isAmbiguous, riskChoice } from "./risk.js";
import { settings } from "./settings.js";

const MOST_NAMED = 5;

/**
 * `first` is the inspection of the file before any choice. `request` sends the file, so that only
 * the columns which the version uses are ever stored.
 */
export async function trainingForm(first, request, draft, models) {
  const declared = (await get("openapi.json")).components.schemas.VersionOptions.properties;
  const names = first.columns.map(({ name }) => name);
  const [columns, holdout] = [columnTable(first, draft), holdoutChoice(first.columns, draft)];
  const [chosen, risk] = [settings(names, declared, draft), riskChoice(names, draft)];
  const points = pointsChoice(draft);
  const target = select([["", "Choose a column"], ...names], "", { required: true });
  sets("target", draft.bind("target", target));
  const model = nameChoice("Model name", freeName(request.body.name, models), models, draft);
  const [ofTable, ofSpelling, verdict, status] = [slot(), slot(), slot(), slot()];
  const aim = html("span");
  let latest = first;
  const more = folded("More options", chosen.more, chosen.spelling);
  more.open = chosen.isAnyOfMore();

  const ofReading = () => ({
    target: target.value || undefined,
    holdout: holdout.option(),
    ...risk.options(),
    ...columns.options(),
    ...chosen.ofReading(),
  });

  const suitPoints = () => points.suit(chosen.takes("points") && !risk.shape(), latest);

  function suit() {
    risk.suit();
    chosen.suit(risk.shape());
    suitPoints();
    const { weight, group, time } = chosen.ofReading();
    const heldOutBy = holdout.option()?.column;
    columns.suit({
      target: target.value,
      ...risk.roles(),
      weight,
      group,
      time,
      holdout: heldOutBy,
    });
    aim.textContent = risk.aboutTarget() ?? aimOf(latest);
  }

  function show(inspection, asked) {
    risk.show((latest = inspection));
    suitPoints();
    const found = { ...latest, problems: latest.problems.filter((each) => !isAmbiguous(each)) };
    columns.show(found, asked);
    const general = (notices) => notices.filter(({ column }) => !names.includes(column));
    fill(ofTable, warnings(general(found.warnings)));
    aim.textContent = risk.aboutTarget() ?? aimOf(found);
    fill(
      verdict,
      general(found.problems).map(({ message }) => remedy(inScreenWords(message))),
      pointer(found.problems, columns, remedy, "Training would refuse "),
      pointer(found.warnings, columns, remark, "Read the warning beside "),
    );
    const isUnclear = found.problems.some(({ code }) => code === "ambiguous_spelling");
    // Once they are in sight they stay, or they would jump away from whoever is choosing.
    if ((isUnclear || chosen.isSpelled()) && !ofSpelling.hasChildNodes()) {
      fill(ofSpelling, html("h3", {}, "How numbers and dates are written"), chosen.spelling);
    }
  }

  function train() {
    const options = { ...ofReading(), ...chosen.options(), ...points.options() };
    model.publish(status, "Training", options.target, async (name, progress) => {
      const sent = withOptions(request, { model: name, ...options });
      const version = await runJob("train", sent, progress);
      const size = `${version.pruning ? "and pruned to" : "with"} ${sizeOf(version)}`;
      go(versionLink(version), `Version ${version.version} is trained, ${size}.`, status);
    });
  }

  const unchosen = { ignore: [], protected: [], categorical: [], ordered: {}, missing_values: {} };
  const check = checking(request, unchosen, ofReading, show);
  const made = form(
    train,
    html(
      "div",
      { class: "beside wide-first training" },
      section(
        "1. Check the columns",
        note(
          `${counted(first.rows, "row")} and ${counted(names.length, "column")}. `,
          "Untick what the model must not use. ",
          "A protected column is never used either, and the report compares outcomes by it. ",
          "Separate several missing values with semicolons, as in “unknown; -999”. ",
          linkButton("Skip to the target", () => target.focus()),
        ),
        ofTable,
        ofSpelling,
        columns.element,
      ),
      section(
        "2. Train",
        risk.first,
        field("Target", target, aim),
        risk.element,
        model.element,
        chosen.ofKind,
        points.element,
        holdout.element,
        more,
        chosen.keeping,
        verdict,
        row(submit("Train")),
        status,
        check.element,
      ),
    ),
  );
  made.addEventListener("input", () => {
    suit();
    check.follow();
  });
  suit();
  show(first, {});
  check.follow();
  return made;
}

const remedy = (words) => html("p", { class: "remedy" }, words);
const remark = (words) => html("p", { class: "remark" }, words);

/** Names the columns that these notices stand beside, which may be far out of sight. */
function pointer(notices, columns, say, words) {
  const meant = columns.names.filter((name) => notices.some(({ column }) => column === name));
  const link = (name, at) => [at > 0 && ", ", linkButton(name, () => columns.visit(name))];
  const rest = meant.length > MOST_NAMED ? ` and ${meant.length - MOST_NAMED} more` : "";
  return meant.length > 0 && say([words, meant.slice(0, MOST_NAMED).map(link), rest, "."]);
}

function aimOf({ task, columns }) {
  const classes = columns.find(({ role }) => role === "target")?.levels;
  if (task === "regression") return "The model will predict a number.";
  if (classes) return `The model will predict one of ${counted(classes, "class", "classes")}.`;
  return "The column to predict.";
}
