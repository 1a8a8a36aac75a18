// The frame around one version: its name, its tabs and its report.

import { challengerTab } from "../evidence/challenger.js";
import { monitorTab } from "../evidence/monitor.js";
import { rulesTab } from "../evidence/rules.js";
import { explainTab } from "../explaining/explain.js";
import { get, getAll, modelPath, nodesOf, versionPath } from "../kit/api.js";
import { empty, html, select } from "../kit/dom.js";
import { loaded, slot } from "../kit/feedback.js";
import { exact, time } from "../kit/format.js";
import {
  cutoffOf,
  hasLeaves,
  hasPoints,
  hasTwoClasses,
  kindName,
  sizeOf,
  targetName,
} from "../kit/kinds.js";
import { choices, go, versionLink, withChoices } from "../kit/routes.js";
import { plotsTab } from "../plots/plots.js";
import { pruneTab } from "../pruning/prune.js";
import { overviewTab } from "../shaping/overview.js";
import { downloads } from "./exchange.js";
import { briefScore, cutoffText, editsOf, shapeOf } from "./summary.js";
import { versionsTab } from "./versions.js";

const TABS = new Map([
  ["tree", ["Tree", overviewTab]],
  ["rules", ["Rules", rulesTab]],
  ["prune", ["Prune", pruneTab]],
  ["explain", ["Explain", explainTab]],
  ["plots", ["Plots", plotsTab]],
  ["versions", ["Versions", versionsTab]],
  ["challenger", ["Challenger", challengerTab]],
  ["monitor", ["Monitor", monitorTab]],
]);

/** Only one tree can be drawn or pruned. Otherwise a tab is named for what remains, or is null. */
function tabLabel(version, name) {
  const [usual] = TABS.get(name);
  if (hasLeaves(version)) return usual;
  if (name === "tree") return hasPoints(version) ? "Card" : "Overview";
  if (name === "prune" && hasTwoClasses(version)) return "Cutoff";
  return name === "rules" || (name === "prune" && hasPoints(version)) ? null : usual;
}

export async function modelPage(model, reference = "latest", tab = "tree") {
  const [version, history] = await Promise.all([
    get(versionPath({ model, version: reference })),
    getAll(modelPath(model), "versions"),
  ]);
  const status = slot();
  const names = [...TABS.keys()].filter((name) => tabLabel(version, name));
  const links = names.map((name) =>
    html(
      "a",
      { href: versionLink(version, name), "aria-current": name === tab && "page" },
      tabLabel(version, name),
    ),
  );
  const show = TABS.get(tab)?.[1] ?? (() => empty("There is no such tab."));
  return [
    html(
      "div",
      { class: "heading" },
      html("h1", {}, version.model),
      versionChoice(version, history, tab),
      downloads(version, status),
    ),
    facts(version, history),
    status,
    html("nav", { class: "tabs", "aria-label": "Model" }, links),
    loaded("Loading", async (progress) =>
      show({ version, history, progress, nodes: () => nodesOf(version) }),
    ),
  ];
}

/** What this version is, and above all what decides where the likeliest class does not. */
function facts(version, { aliases }) {
  const { cutoff, loss } = version.options;
  const [label, probability] = cutoffOf(version.options);
  const kind = hasLeaves(version) ? "A tree of" : `${kindName(version)} of`;
  const made = version.imported_from ? "imported" : "trained";
  const origin = version.parent ? `made from version ${version.parent}` : made;
  return html(
    "p",
    { class: "facts" },
    `${kind} ${sizeOf(version)} that predicts ${targetName(version)}, `,
    `${origin} on ${time(version.created)}. `,
    version.edits.length > 0 && `It has ${editsOf({ edited: version.edits.length })}. `,
    aliases.champion === version.version && "It is the champion. ",
    cutoff && html("b", {}, `It says ${label} from a probability of ${exact(probability)} up.`),
    loss && html("b", {}, "It says the class whose mistakes are expected to cost least."),
  );
}

// Each arrow key in the list draws a new page, whose list must then take the keys.
let isChoosing = false;

function versionChoice({ model, version }, history, tab) {
  // A phone would cut the chosen one short, and the line below it says the rest.
  const isBrief = (each) => each.version === version && matchMedia("(max-width: 40rem)").matches;
  const label = (each) =>
    [
      `Version ${each.version}`,
      each.version === history.aliases.champion && "champion",
      ...(isBrief(each) ? [] : [shapeOf(each), cutoffText(each), editsOf(each), briefScore(each)]),
    ]
      .filter(Boolean)
      .join(" · ");
  const labelled = history.versions.map((each) => [each.version, label(each)]).reverse();
  const choice = select(labelled, version, {
    "aria-label": "Version",
    onchange() {
      isChoosing = true;
      go(withChoices(versionLink({ model, version: choice.value }, tab), choices()));
    },
  });
  if (isChoosing) setTimeout(() => choice.focus());
  isChoosing = false;
  return choice;
}
