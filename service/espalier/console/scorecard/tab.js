// A scorecard's first tab: its scores and the card, to read, download or print.

import { cardOf, download } from "../kit/api.js";
import { button, html, row } from "../kit/dom.js";
import { attemptOnce, slot, warnings } from "../kit/feedback.js";
import { scoreboard, scoresInDetail } from "../shaping/scoreboard.js";
import { cardView } from "./card.js";

const FILES = [
  ["Download text", "text/plain", "txt"],
  ["Download CSV", "text/csv", "csv"],
];
const PAGE_HEIGHT = (245 / 25.4) * 96; // In pixels. It fits within both A4 and Letter.
const [LARGEST, SMALLEST, STEP] = [10, 5, 0.25]; // Of the type, in points.

export async function cardTab(version) {
  const [card, status] = [await cardOf(version), slot()];
  const fileButton = ([label, type, ending]) =>
    button(label, () =>
      attemptOnce(status.appendChild(slot()), "Downloading", () =>
        download(version, "scorecard", `-card.${ending}`, { headers: { Accept: type } }),
      ),
    );
  return [
    scoreboard(version),
    scoresInDetail(version),
    warnings(version.warnings),
    html(
      "div",
      { class: "heading card-heading" },
      html("h2", {}, "The card"),
      row(
        button("Print", () => print()),
        FILES.map(fileButton),
      ),
    ),
    status,
    cardView(version, card),
  ];
}

/** Lays the card out for paper, in the largest type at which it fits on one page. */
function fitToPage() {
  const card = document.querySelector(".scorecard");
  if (!card) return;
  card.classList.add("paper");
  for (let size = LARGEST; size >= SMALLEST; size -= STEP) {
    card.style.fontSize = `${size}pt`;
    if (card.offsetHeight <= PAGE_HEIGHT) return;
  }
  card.style.fontSize = "8pt"; // It takes several pages anyway, so they may as well be legible.
}

addEventListener("beforeprint", fitToPage);
addEventListener("afterprint", () => {
  const card = document.querySelector(".scorecard");
  card?.classList.remove("paper");
  card?.style.removeProperty("font-size");
});
