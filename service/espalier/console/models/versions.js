// A model's versions: which one callers get, and what can be done with each.

import { badge, cards, html, note, row, section, table } from "../kit/dom.js";
import { slot } from "../kit/feedback.js";
import { time } from "../kit/format.js";
import { targetName } from "../kit/kinds.js";
import { versionLink } from "../kit/routes.js";
import { championOf } from "./champion.js";
import { deleteModel, deleteVersion } from "./deleting.js";
import { comparison } from "./diff.js";
import { cutoffText, editsOf, scoresOf, shapeOf } from "./summary.js";

export async function versionsTab({ version, history }) {
  const { model, versions, aliases } = history;
  const [champion, status] = [await championOf(history), slot()];
  const numbers = versions.map((each) => each.version);

  function afterDeleting(number) {
    const left = numbers.filter((each) => each !== number);
    const shown = left.includes(version.version) ? version.version : left.at(-1);
    return shown ? versionLink({ model, version: shown }, "versions") : "#/";
  }

  function versionRow(each) {
    const [number, own] = [each.version, slot()];
    const names = Object.keys(aliases).filter((name) => aliases[name] === number);
    const line = (words) => words && html("div", {}, words);
    return [
      [
        html("a", { href: versionLink({ model, version: number }) }, `Version ${number}`),
        names.map((name) => [" ", badge(name)]),
        each.description && html("small", { class: "description" }, each.description),
        own,
      ],
      targetName(each),
      [line(shapeOf(each)), line(editsOf(each))],
      cutoffText(each),
      scoresOf(each),
      [line(time(each.created)), each.parent && html("small", {}, `from version ${each.parent}`)],
      html(
        "div",
        { class: "actions" },
        champion.promotion(number, own),
        names.map((name) => champion.removal(name, own)),
        !names.length && deleteVersion(history, number, afterDeleting(number), own),
      ),
    ];
  }

  const headings = ["Version", "Predicts", "Model", "Cutoff", "Scores", "Made", ""];
  return [
    section(
      "Versions",
      note(servingText(history)),
      cards(table(headings, versions.map(versionRow).reverse())),
      row(champion.rollback(status), deleteModel(model, status, "Delete the model")),
      status,
      champion.history,
    ),
    section("Compare", comparison(version, numbers)),
  ];
}

function servingText({ aliases, serving }) {
  const callers = "Callers that name no version";
  if (aliases.champion) return `${callers} get the champion, version ${aliases.champion}.`;
  if (!serving) return `The champion was removed. ${callers} are refused until you promote one.`;
  return `There is no champion. ${callers} get the latest, until you promote one.`;
}
