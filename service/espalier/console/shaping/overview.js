// A version at a glance: its scores, and its tree, its card or what its trees rely on.

import { html, note, section } from "../kit/dom.js";
import { warnings } from "../kit/feedback.js";
import { hasLeaves, hasPoints, kindName, oneTreeOnly } from "../kit/kinds.js";
import { impurityBars } from "../plots/plots.js";
import { cardTab } from "../scorecard/tab.js";
import { editor } from "./editor.js";
import { scoreboard, scoresInDetail } from "./scoreboard.js";

export async function overviewTab({ version, nodes }) {
  if (hasLeaves(version)) return editor(version, await nodes());
  if (hasPoints(version)) return cardTab(version);
  return [
    scoreboard(version),
    scoresInDetail(version),
    warnings(version.warnings),
    section(
      `${kindName(version)}: what it relies on`,
      html("div", { class: "measure" }, impurityBars(version)),
      note(oneTreeOnly("The drawing, the rules and editing apply", version)),
    ),
  ];
}
