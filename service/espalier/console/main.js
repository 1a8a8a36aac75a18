// Shows the page that the address names.

import { decisionPage, decisionsPage } from "./explaining/decisions.js";
import { empty, fill, html } from "./kit/dom.js";
import { done, loaded } from "./kit/feedback.js";
import { unattendedJobs } from "./kit/jobs.js";
import { pagePath, takeMessage } from "./kit/routes.js";
import { homePage } from "./models/home.js";
import { modelPage } from "./models/model.js";

const main = document.querySelector("main");

async function pageAt([first, ...rest]) {
  if (!first) return homePage();
  if (first === "models" && rest[0]) return modelPage(...rest);
  if (first === "decisions") return rest[0] ? decisionPage(rest[0]) : decisionsPage();
  return empty("There is no such page. ", html("a", { href: "#/" }, "See the models"));
}

function show() {
  const parts = pagePath().split("/").slice(1);
  const message = takeMessage();
  document.title = [parts[1] ?? parts[0], "Espalier"].filter(Boolean).join(" · ");
  fill(
    main,
    message && done(message),
    unattendedJobs(),
    loaded("Loading", () => pageAt(parts)),
  );
}

addEventListener("hashchange", () => {
  show();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
// A file that misses the drop zone would otherwise replace the console.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => {
    if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
  });
}
show();
