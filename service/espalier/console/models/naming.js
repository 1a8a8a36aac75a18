// The name under which a model is trained or imported. One that is taken adds a version to
// someone's model, so it is never the default, and never used without a question.

import { getAll, modelPath } from "../kit/api.js";
import { field, html, input, warning } from "../kit/dom.js";
import { attempt, attemptOnce } from "../kit/feedback.js";
import { counted } from "../kit/format.js";
import { targetName } from "../kit/kinds.js";
import { ask } from "../kit/question.js";
import { sets } from "../kit/remedies.js";
import { editsOf } from "./summary.js";

export function freeName(fileName, models) {
  const stem = fileName
    .replace(/\.\w+$/, "")
    .toLowerCase()
    .replace(/[^a-z0-9._-]+/g, "-");
  const base = stem.replace(/^[._-]+|-+$/g, "").slice(0, 56) || "model";
  let name = base;
  for (let number = 2; models.some(({ model }) => model === name); number++) {
    name = `${base}-${number}`;
  }
  return name;
}

export function nameChoice(label, suggested, models, draft) {
  const control = input({
    value: suggested,
    required: true,
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,63}",
    title: "Up to 64 letters, digits, dots, dashes and underscores",
  });
  sets("model", draft.bind("model", control));
  const hint = html("span");
  const chosen = () => control.value.toLowerCase();

  function sayIfTaken() {
    const taken = models.find(({ model }) => model === chosen());
    hint.textContent = taken
      ? `Adds a version to this model, which predicts ${targetName(taken.newest)}.`
      : "A name in use gets a new version, with its policy.";
  }

  /**
   * Attempts `work` with the name. Another try at the same model and target is not asked again,
   * unless that model has since been edited by hand.
   */
  function publish(place, doing, target, work) {
    const name = chosen();
    const deed = JSON.stringify([name, target]);
    attemptOnce(place, "Checking the name", async () => {
      const history = await historyOf(name);
      const edited = history && editedVersion(history)?.version;
      const isAgreed = draft.get("agreed") === deed && (!edited || draft.get("edited") === edited);
      if (history && !isAgreed && !(await mayAdd(name, history, target))) return control.focus();
      draft.set("model", control.value);
      draft.set("agreed", deed);
      draft.set("edited", edited);
      attempt(place, doing, (progress) => work(name, progress));
    });
  }

  control.addEventListener("input", sayIfTaken);
  sayIfTaken();
  return { element: field(label, control, hint), publish };
}

/** Null for a free name. It is asked afresh, since it may have been taken after the page was drawn. */
const historyOf = (name) =>
  getAll(modelPath(name), "versions").catch((problem) => {
    if (problem.code === "model_not_found") return null;
    // Another key's model, of which this one may learn only that it is there.
    if (problem.code === "forbidden") return { versions: [] };
    throw problem;
  });

/** The latest version if it was edited by hand, or else the one that callers get if that was. */
const editedVersion = ({ versions, serving }) =>
  versions.findLast(
    ({ version, edited }, at) => edited > 0 && (version === serving || at === versions.length - 1),
  );

function mayAdd(name, history, target) {
  const edited = editedVersion(history);
  const { versions, serving, aliases } = history;
  const served = versions.find(({ version }) => version === serving) ?? versions.at(-1);
  const say = (...words) => html("p", {}, words);
  const parts = served && [
    say(`It has ${counted(versions.length, "version")}, and predicts ${targetName(served)}.`),
    target !== served.target &&
      warning(`The new version ${target ? `predicts ${target} instead` : "may predict another"}.`),
    edited &&
      warning(`Version ${edited.version} has ${editsOf(edited)}, which the new one will not have.`),
    aliases.champion && say(`Its callers keep the champion, version ${aliases.champion}.`),
    !aliases.champion &&
      serving &&
      warning("It has no champion, so callers get the new one at once."),
  ];
  const unseen = warning("Your key may not read it. Its callers may get the new version at once.");
  return ask(`There is already a model ${name}`, parts ?? unseen, "Add a version to it");
}
