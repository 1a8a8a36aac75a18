// The first page: a file to start from, and the models there are.

import { getAll } from "../kit/api.js";
import { empty, html, section, table } from "../kit/dom.js";
import { loaded, warnings } from "../kit/feedback.js";
import { versionLink } from "../kit/routes.js";
import { upload } from "../training/upload.js";
import { importForm } from "./exchange.js";

export function homePage() {
  const names = new Set();
  const list = loaded("Listing models", async () => {
    const { models, warnings: notices } = await getAll("models", "models");
    for (const { model } of models) names.add(model);
    if (!models.length)
      return [
        warnings(notices),
        empty("No models yet. The first one that you train will be listed here."),
      ];
    return [
      warnings(notices),
      table(["Model", "Latest version", "Champion"], models.map(modelRow)),
    ];
  });
  return [html("h1", {}, "Train a decision tree"), upload(names), section("Models", list, importForm())];
}

function modelRow({ model, latest, aliases }) {
  const link = (version, label) => html("a", { href: versionLink({ model, version }) }, label);
  const champion = aliases.champion
    ? link(aliases.champion, `Version ${aliases.champion}`)
    : "None yet";
  return [link(latest, model), `Version ${latest}`, champion];
}
