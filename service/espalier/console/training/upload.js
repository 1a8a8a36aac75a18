// The drop zone, from which a file goes to be inspected and then trained on.

import { call } from "../kit/api.js";
import { fill, folded, form, html, linkButton, note, row } from "../kit/dom.js";
import { attempt, slot } from "../kit/feedback.js";
import { draftOf } from "../kit/memory.js";
import { go } from "../kit/routes.js";
import { FORMAT_NAMES, filePicker, readingOf } from "../rows/file.js";
import { CHOICES, forgetTable, keepTable, keptName, keptTable, outlastsReload } from "./table.js";
import { trainingForm } from "./training.js";

/** `models` resolves to those that there are. */
export async function upload(models) {
  const [keeping, reading, result] = [slot(), slot(), slot()];
  const picker = filePicker({ class: "unseen", onchange: () => take(picker.files[0]) });
  const title = html("b", {}, "Drop a file here, or choose one");
  const zone = html(
    "label",
    {
      class: "drop",
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: (event) => take(event.dataTransfer.files[0]),
    },
    picker,
    title,
    html("span", {}, `${FORMAT_NAMES}, with one row for each case and names on top.`),
  );

  function sayKept(words) {
    const remove = () => {
      forgetTable();
      go("#/", "This tab has forgotten the file and your choices.");
    };
    fill(keeping, note(words, " ", linkButton("Forget them now", remove)));
  }

  function take(file) {
    zone.classList.remove("over");
    if (!file) return;
    picker.value = ""; // So that the same file, once mended, can be chosen again.
    attempt(result, "Reading the file", async ({ isWanted }) => {
      await keepTable(file);
      if (isWanted()) show(file);
    });
  }

  function show(file) {
    zone.classList.add("filled");
    fill(title, `${file.name}. Drop or choose another file to replace it`);
    sayKept(
      outlastsReload()
        ? "This tab keeps the file and your choices until it closes."
        : "This tab keeps your choices until it closes, and so large a file only until a reload.",
    );
    const [draft, { fields, request }] = [draftOf(CHOICES), readingOf(file)];
    for (const control of fields.map((each) => each.querySelector("input, select"))) {
      draft.bind(control.dataset.option, control);
    }
    const read = () =>
      attempt(result, "Reading the file", async (progress) => {
        const [whole, stop] = [request(), new AbortController()];
        progress.onCancel(() => stop.abort());
        const found = await call("POST", "inspect", { ...whole, signal: stop.signal }).catch(
          (problem) => {
            panel.open = problem.code !== "job_cancelled";
            throw problem;
          },
        );
        return trainingForm(found, whole, draft, await models);
      });
    const panel = folded(
      "How the file is read",
      form(read, row(fields, html("button", {}, "Read again"))),
    );
    // Or the form would go on with a reading other than the one on screen.
    panel.addEventListener("change", () => panel.querySelector("form").checkValidity() && read());
    panel.open = Object.values(fields.length ? request().query : {}).some(Boolean);
    fill(reading, fields.length > 0 && panel);
    read();
  }

  const kept = await keptTable();
  if (kept) show(kept);
  else if (keptName()) sayKept(`Choose ${keptName()} again, and your choices will come back.`);
  return [zone, keeping, reading, result];
}
