// The frame around one version: its name, its tabs and its report.

import { challengerTab } from "../evidence/challenger.js";
import { monitorTab } from "../evidence/monitor.js";
import { rulesTab } from "../evidence/rules.js";
import { explainTab } from "../explaining/explain.js";
import { get, getAll, modelPath, nodesOf, send, versionPath } from "../kit/api.js";
import { button, empty, html, saveFile, select } from "../kit/dom.js";
import { attemptOnce, loaded, slot } from "../kit/feedback.js";
import { leaves } from "../kit/format.js";
import { hasTwoClasses, isEnsemble, kindName } from "../kit/kinds.js";
import { choices, go, versionLink, withChoices } from "../kit/routes.js";
import { plotsTab } from "../plots/plots.js";
import { pruneTab } from "../pruning/prune.js";
import { overviewTab } from "../shaping/overview.js";
import { exportControls } from "./exchange.js";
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

/** An ensemble has no tree to draw or prune, so two tabs are named for what remains. */
function tabLabel(version, name) {
  if (isEnsemble(version) && name === "tree") return "Overview";
  if (isEnsemble(version) && name === "prune" && hasTwoClasses(version)) return "Cutoff";
  return TABS.get(name)[0];
}

export async function modelPage(model, reference = "latest", tab = "tree") {
  const [version, history] = await Promise.all([
    get(versionPath({ model, version: reference })),
    getAll(modelPath(model), "versions"),
  ]);
  const status = slot();
  const download = () =>
    attemptOnce(status, "Writing the report", async () => {
      const response = await send("GET", `${versionPath(version)}/report`);
      saveFile(await response.blob(), `${version.model}-${version.version}-report.html`);
    });
  const names = [...TABS.keys()].filter((name) => name !== "rules" || !isEnsemble(version));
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
      button("Download report", download),
      exportControls(version, status),
    ),
    status,
    html("nav", { class: "tabs", "aria-label": "Model" }, links),
    loaded("Loading", async (progress) =>
      show({ version, history, progress, nodes: () => nodesOf(version) }),
    ),
  ];
}

function versionChoice({ model, version }, history, tab) {
  const label = (each) =>
    [
      `Version ${each.version}`,
      isEnsemble(each) ? kindName(each) : leaves(each.leaves),
      each.version === history.aliases.champion && "champion",
    ]
      .filter(Boolean)
      .join(" · ");
  return select(history.versions.map((each) => [each.version, label(each)]).reverse(), version, {
    "aria-label": "Version",
    onchange: ({ target }) =>
      go(withChoices(versionLink({ model, version: target.value }, tab), choices())),
  });
}
