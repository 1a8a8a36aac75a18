// A node's Kaplan–Meier curve, against the whole sample's.

import { html, note } from "../kit/dom.js";
import { figure, percent } from "../kit/format.js";
import { BLUE, GREY, band, legend, line, linearAxis, marker, plot } from "./plot.js";

export const medianText = (median) => (median === null ? "not reached" : figure(median, 6));

/** The corners of one part of a curve, from 1 at time 0 to where that part ends. */
function corners({ times, last, ...parts }, part) {
  const [starts, heights] = [
    [0, ...times],
    [1, ...parts[part]],
  ];
  return heights.flatMap((height, at) =>
    height === null ? [] : [starts[at], starts[at + 1] ?? last].map((time) => [time, height]),
  );
}

/** `root` is the tree's first node. Each of `times` is marked. */
export function survivalPlot({ target }, node, root, { times = [], height = 170 } = {}) {
  const [{ curve }, isRoot] = [node, node.id === root.id];
  const y = linearAxis("Survival", 0, 1, { label: percent });
  const drawn = plot({
    title: `Survival of the training rows in node ${node.id}`,
    height,
    x: linearAxis(target, 0, root.curve.last),
    y: { ...y, ticks: [0, 0.5, 1].map((share) => [share, percent(share)]) },
    marks: (to) => [
      band(to, corners(curve, "low"), corners(curve, "high")),
      !isRoot && line(to, corners(root.curve, "survival"), GREY),
      line(to, corners(curve, "survival"), BLUE),
      times.filter((time) => time <= root.curve.last).map((time) => marker(to, time)),
    ],
  });
  const others = isRoot ? [] : [[GREY, "All rows"]];
  return html(
    "div",
    { class: "survival" },
    legend([BLUE, `${isRoot ? "All" : "These"} rows, with a 95% band`], ...others),
    drawn,
    note(
      `Median ${target}: ${medianText(node.median)}`,
      !isRoot && `, and of all rows ${medianText(root.median)}`,
      `. The Kaplan–Meier curve ends at ${figure(curve.last, 6)}, the last follow-up.`,
    ),
  );
}
