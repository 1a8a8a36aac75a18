// The first page: a file to start from, and the models there are.

import { getAll } from "../kit/api.js";
import { cards, empty, html, section, table } from "../kit/dom.js";
import { loaded, slot, warnings } from "../kit/feedback.js";
import { time } from "../kit/format.js";
import { targetName } from "../kit/kinds.js";
import { versionLink } from "../kit/routes.js";
import { upload } from "../training/upload.js";
import { deleteModel } from "./deleting.js";
import { importForm } from "./exchange.js";
import { scoresOf, shapeOf } from "./summary.js";

export async function homePage() {
  const listModels = () => getAll("models", "models");
  let first = listModels();
  // The forms work without the list, whose own place says why it failed.
  const models = first.then((answer) => answer.models).catch(() => []);
  const list = loaded("Listing models", async () => {
    const answer = first ?? listModels();
    first = null;
    return listing(await answer);
  });
  return [
    html("h1", {}, "Train a decision tree"),
    await upload(models),
    section(
      "Models",
      list,
      loaded("Loading", async () => importForm(await models)),
    ),
  ];
}

function listing({ models, warnings: notices }) {
  const headings = ["Model", "Predicts", "Latest", "Scores", "Made", "Champion", ""];
  const newestFirst = models.toSorted((a, b) => b.newest.created.localeCompare(a.newest.created));
  return [
    warnings(notices),
    models.length
      ? cards(table(headings, newestFirst.map(modelRow)))
      : empty("No models yet. The first one that you train will be listed here."),
  ];
}

function modelRow({ model, newest, aliases: { champion } }) {
  const link = (version, label) => html("a", { href: versionLink({ model, version }) }, label);
  const status = slot();
  return [
    [link(newest.version, model), status],
    targetName(newest),
    `Version ${newest.version}: ${shapeOf(newest)}`,
    scoresOf(newest),
    time(newest.created),
    champion ? link(champion, `Version ${champion}`) : "None",
    deleteModel(model, status, "Delete"),
  ];
}
