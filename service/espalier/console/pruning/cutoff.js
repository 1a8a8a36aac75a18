// For two classes: from which probability to predict one of them.

import { BLUE, GREY, legend, line, linearAxis, marker, plot } from "../drawing/plot.js";
import { get, runJob, versionPath } from "../kit/api.js";
import { button, field, fill, html, input, note, row, select } from "../kit/dom.js";
import { attempt, attemptOnce, slot, warnings } from "../kit/feedback.js";
import { figure, percent } from "../kit/format.js";
import { isEnsemble } from "../kit/kinds.js";
import { go, versionLink } from "../kit/routes.js";

export async function cutoffChoice(version) {
  if (version.imported_from && !version.metrics.validation) {
    return note("An imported model has no held-out rows to judge a cutoff by. /revise sets one.");
  }
  const path = `${versionPath(version)}/cutoffs`;
  const first = await get(path);
  const body = fill(slot(), cutoffSlider(version, first));
  const onchange = ({ target }) =>
    attempt(body, "Scoring each cutoff", async () =>
      cutoffSlider(version, await get(path, { class: target.value })),
    );
  return [field("Class to catch", select(version.classes, first.class, { onchange })), body];
}

function cutoffSlider(version, { class: label, cutoffs, note: limit, warnings: notices }) {
  // A cutoff acts as the lowest listed one at or above it. Above them all, nothing is flagged.
  const effect = (cutoff) =>
    cutoffs.findLast((each) => each.cutoff >= cutoff) ?? { recall: 0, precision: null, share: 0 };
  const [[ownClass, own] = []] = Object.entries(version.options.cutoff ?? {});
  const start = own === undefined ? 0.5 : ownClass === String(label) ? own : 1 - own;
  const slider = input({ type: "range", max: 1, step: 0.005, value: start, oninput: describe });
  const [reading, status] = [html("p", { class: "reading" }), slot()];
  const grid = Array.from({ length: 201 }, (_, at) => at / 200);
  const points = (name) => grid.map((x) => [x, effect(x)[name]]).filter(([, y]) => y !== null);
  const shares = { label: (value) => percent(value) };
  const curves = plot({
    title: "Recall and precision at each cutoff",
    height: 180,
    x: linearAxis("Cutoff", 0, 1),
    y: linearAxis("Of held-out rows", 0, 1, shares),
    marks: (to) => [
      line(to, points("precision"), GREY),
      line(to, points("recall"), BLUE),
      marker(to, slider.valueAsNumber),
    ],
  });
  Object.assign(slider.style, curves.sliderStyle);

  function describe() {
    const { recall, precision, share } = effect(slider.valueAsNumber);
    fill(
      reading,
      "From ",
      html("b", {}, figure(slider.valueAsNumber)),
      ` up, ${percent(share)} of rows are called ${label}. That catches ${percent(recall)} of those that are`,
      precision === null ? "." : `, and is right ${percent(precision)} of the time.`,
    );
    curves.redraw();
  }

  const save = (cutoff, words) =>
    attemptOnce(status, "Saving", async (progress) => {
      const json = { model: version.model, version: version.version, cutoff };
      const made = await runJob("revise", { json }, progress);
      go(versionLink(made, "prune"), `Saved as version ${made.version}, with ${words}.`, status);
    });
  const keep = () =>
    save({ [label]: slider.valueAsNumber }, `a cutoff of ${slider.value} for ${label}`);

  describe();
  return [
    warnings(notices),
    legend([BLUE, "Recall"], [GREY, "Precision"]),
    curves,
    field("Cutoff", slider),
    reading,
    limit && note(limit),
    row(
      button("Save this cutoff as a version", keep, { class: "primary" }),
      own !== undefined && button("Remove the cutoff", () => save(null, "no cutoff")),
    ),
    status,
    !isEnsemble(version) &&
      note(
        `These figures are for version ${version.version} as it is saved, so save a new size first.`,
      ),
  ];
}
