// Saying that the target comes with time at risk: claims with their exposure, or a time to an event.

import { field, fill, html, input, offer, select, ticked } from "../kit/dom.js";
import { LABELS } from "../kit/options.js";
import { sets } from "../kit/remedies.js";

const SHAPES = [
  ["", "A class or a number"],
  ["exposure", "Claims with time at risk"],
  ["event", "Time to an event"],
];
const TARGETS = {
  exposure: "The number of claims, or of any other events.",
  event: "How long each row was followed, up to the event or to when it was last seen.",
};

export function riskChoice(names, draft) {
  const aColumn = (option) => {
    const control = select([["", "Choose a column"], ...names], "", { required: true });
    return sets(option, draft.bind(option, control));
  };
  const shape = draft.bind("shape", select(SHAPES));
  const columns = { exposure: aColumn("exposure"), event: aColumn("event") };
  const question = html("fieldset", { class: "events", hidden: true });
  let [askedOf, boxes] = [null, new Map()];

  const isAsking = () => shape.value === "event" && askedOf === columns.event.value;
  const levels = () => [...boxes].filter(([, box]) => box.checked).map(([value]) => value);

  function suit() {
    for (const [name, control] of Object.entries(columns)) offer(control, shape.value === name);
    question.hidden = question.disabled = !isAsking();
    const [first] = boxes.values();
    first?.setCustomValidity(levels().length ? "" : "Tick the values that mean the event.");
  }

  /** Asks which values mean the event, if this inspection could not tell. */
  function show({ columns: found, problems }) {
    const column = found.find(({ role }) => role === "event");
    if (!column || askedOf === column.name || !problems.some(isAmbiguous)) return;
    const box = (value) =>
      draft.bind(JSON.stringify(["event", column.name, value]), input({ type: "checkbox" }));
    const values = column.cells.toSorted((a, b) => a.localeCompare(b, "en", { numeric: true }));
    [askedOf, boxes] = [column.name, new Map(values.map((value) => [value, box(value)]))];
    fill(
      question,
      html("legend", {}, `Which values of ${column.name} mean that the event happened?`),
      [...boxes].map(([value, control]) => ticked(value, control)),
      html("small", {}, "Rows with any other value are censored: last seen without the event."),
    );
    suit();
  }

  /** The column that has each of these roles. */
  const roles = () =>
    shape.value ? { [shape.value]: columns[shape.value].value || undefined } : {};

  function options() {
    const isStated = isAsking() && levels().length > 0;
    return isStated ? { event: { column: askedOf, levels: levels() } } : roles();
  }

  return {
    first: field("What to predict", shape),
    element: [
      field(LABELS.exposure, columns.exposure, "Each row's exposure, such as years of cover."),
      field(LABELS.event, columns.event, "Says whether the time ended in the event, as 1 or yes."),
      question,
    ],
    shape: () => shape.value,
    aboutTarget: () => TARGETS[shape.value],
    suit,
    show,
    roles,
    options,
  };
}

/** The form asks about this itself, so it is not also shown as a refusal. */
export const isAmbiguous = ({ code }) => code === "ambiguous_event";
