// An evaluation's groups, with each figure's ratio to the reference group's.

import { totalCells, totalHeadings } from "../drawing/scale.js";
import { badge, cards, field, fill, html, note, row, select, table } from "../kit/dom.js";
import { count, figure } from "../kit/format.js";
import { averageName, classLabels, watchedClass } from "../kit/kinds.js";
import { choices, remember } from "../kit/routes.js";
import { share, withRange } from "../models/scores.js";

const MANY = 12;

const nameOf = (group) => group ?? "(missing)";

export function groupsView(version, found) {
  const labels = classLabels(version);
  const body = html("div", { class: "groups" });
  const show = () => fill(body, groupTable(version, found, labels, choice?.value));
  const choice =
    labels &&
    select(labels, choices().class ?? version.options.favourable ?? watchedClass(version), {
      onchange: () => (remember({ class: choice.value }), show()),
    });
  show();
  return [
    found.groups.length > MANY &&
      note(
        "Among so many groups, some will differ by chance alone. Cut a number or a date into bands, above.",
      ),
    choice && row(field("Class", choice)),
    body,
    note(
      `These are version ${version.version}'s figures. A ratio is the group's over that of ${nameOf(found.reference)}, `,
      "so an interval that leaves out 1 is a difference beyond chance.",
    ),
  ];
}

function groupTable(version, { groups, reference }, labels, label) {
  const first = (each) => (Array.isArray(version.target) ? each?.[0] : each);
  const own = (each) => (labels ? first(each)?.[labels.indexOf(label)] : first(each));
  const isThere = ([name]) => name in groups[0].ratios;
  const parts = Object.entries({ predicted: "Predicted", observed: "Observed" }).filter(isThere);
  const errors = Object.entries({
    error_rate: "Ratio of errors",
    miss_rate: `Ratio of ${label} missed`,
    mae: "Ratio of errors",
  }).filter(isThere);
  function ratioCell({ group, ratios }, name) {
    const whole = first(ratios[name]);
    const { ratio, interval } = labels && name !== "error_rate" ? whole[label] : whole;
    return withRange(ratio, group === reference ? null : interval, (value) => value.toFixed(2));
  }
  const cells = (each) => [
    [nameOf(each.group), each.group === reference && [" ", badge("reference")]],
    count(each.rows),
    ...totalCells(version, each),
    ...parts.flatMap(([name]) => [
      withRange(own(each[name]), own(each.intervals[name]), labels ? share : figure),
      ratioCell(each, name),
    ]),
    ...errors.map(([name]) => ratioCell(each, name)),
  ];
  const headings = [
    ...parts.flatMap(([, title]) => [`#${title} ${label ?? averageName(version)}`, "#Ratio"]),
    ...errors.map(([, title]) => `#${title}`),
  ];
  return cards(
    table(["Group", "#Rows", ...totalHeadings(version), ...headings], groups.map(cells)),
  );
}
