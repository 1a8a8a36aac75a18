// The drop zone, from which a file goes to be described and then trained on.

import { runJob } from "../kit/api.js";
import { fill, folded, form, html, row } from "../kit/dom.js";
import { attempt, slot } from "../kit/feedback.js";
import { KINDS, filePicker, readingOf, withOptions } from "../rows/file.js";
import { trainingForm } from "./training.js";

export function upload(modelNames) {
  const [reading, result] = [slot(), slot()];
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
    html("span", {}, `${KINDS}, with one row for each case and names on top.`),
  );

  function take(file) {
    zone.classList.remove("over");
    if (!file) return;
    picker.value = ""; // So that the same file, once mended, can be chosen again.
    zone.classList.add("filled");
    fill(title, `${file.name}. Drop or choose another file to replace it`);
    const { fields, request } = readingOf(file);
    const read = () =>
      attempt(result, "Reading the file", async (progress) => {
        const whole = request();
        const preview = withOptions(whole, { publish: false });
        const dataset = await runJob("datasets", preview, progress).catch((problem) => {
          panel.open = problem.code !== "job_cancelled";
          if (problem.code === "several_sheets") panel.querySelector("input").focus();
          throw problem;
        });
        return trainingForm(dataset, whole, modelNames);
      });
    const panel = folded(
      "How the file is read",
      form(read, row(fields, html("button", {}, "Read again"))),
    );
    fill(reading, fields.length > 0 && panel);
    read();
  }

  return [zone, reading, result];
}
