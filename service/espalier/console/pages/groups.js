// An evaluation's groups, with each figure's ratio to the reference group's.

import { field, fill, html, note, row, select, table } from "../dom.js";
import { count, figure } from "../format.js";
import { classLabels, watchedClass } from "../kinds.js";
import { choices, remember } from "../routes.js";
import { share, withRange } from "./scores.js";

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
  const shown = labels ? share : figure;
  const parts = ["predicted", "observed"].filter((part) => groups.some((each) => part in each));
  const ratioCell = (group, ratio) =>
    group === reference ? "1" : withRange(ratio?.ratio, ratio?.interval, (value) => value.toFixed(2));
  const cells = (each) => [
    [nameOf(each.group), each.group === reference && [" ", html("span", { class: "badge" }, "reference")]],
    count(each.rows),
    ...parts.flatMap((part) => [
      withRange(own(each[part]), own(each.intervals[part]), shown),
      ratioCell(each.group, labels ? each.ratios?.[part]?.[label] : each.ratios?.[part]),
    ]),
  ];
  const titles = { predicted: "Predicted", observed: "Observed" };
  const headings = parts.flatMap((part) => [`#${titles[part]} ${label ?? "mean"}`, "#Ratio"]);
  return table(["Group", "#Rows", ...headings], groups.map(cells));
}
