// A scorecard's favourable class, and the scale of its points.

import { field, fill, html, input, offer, row, ticked } from "../kit/dom.js";
import { LABELS } from "../kit/options.js";
import { sets } from "../kit/remedies.js";

const PARTS = {
  score: ["A score of", { value: 600 }],
  odds: ["Means odds, to 1, of", { value: 50, min: 1e-6 }],
  double: ["Points to double the odds", { value: 20, min: 1 }],
};

export function pointsChoice(draft) {
  const bound = (option, control) => sets(option, draft.bind(option, control));
  // The inspection has only a column's first cells, so a rare class must be typed.
  const seen = html("datalist", { id: "seen-classes" });
  const favourable = bound("favourable", input({ list: seen.id }));
  const isScaled = bound("points", input({ type: "checkbox" }));
  const parts = Object.entries(PARTS).map(([name, [label, attributes]]) => {
    const control = input({ type: "number", step: "any", required: true, ...attributes });
    return { name, label, control: draft.bind(`points/${name}`, control) };
  });
  const scale = row(parts.map(({ label, control }) => field(label, control)));
  const hasPoints = () => !isScaled.disabled && isScaled.checked;

  /** `isOffered` says whether the chosen kind takes points. They also need classes. */
  function suit(isOffered, { task, columns }) {
    for (const each of [favourable, isScaled]) offer(each, isOffered && task !== "regression");
    for (const { control } of parts) offer(control, hasPoints());
    scale.hidden = !hasPoints();
    favourable.required = hasPoints();
    const cells = columns.find(({ role }) => role === "target")?.cells ?? [];
    if (String(cells) === String([...seen.options].map(({ value }) => value))) return;
    fill(
      seen,
      cells.map((value) => html("option", { value })),
    );
  }

  const options = () => ({
    favourable: (!favourable.disabled && favourable.value.trim()) || undefined,
    points: hasPoints()
      ? Object.fromEntries(parts.map(({ name, control }) => [name, control.valueAsNumber]))
      : undefined,
  });

  const hint = "The class that the subject wants, such as good. Whole points count toward it.";
  return {
    element: html(
      "div",
      { class: "points-choice" },
      field(LABELS.favourable, favourable, hint),
      seen,
      ticked(LABELS.points, isScaled),
      scale,
    ),
    suit,
    options,
  };
}
