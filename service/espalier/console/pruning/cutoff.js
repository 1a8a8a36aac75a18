// For two classes: from which probability to predict one of them. Each figure is the server's, for
// the very cutoff that is shown.

import { BLUE, GREY, dot, legend, line, linearAxis, marker, plot } from "../drawing/plot.js";
import { get, versionPath } from "../kit/api.js";
import { button, field, fill, html, input, note, row, select } from "../kit/dom.js";
import { attempt, attemptOnce, slot, warnings } from "../kit/feedback.js";
import { percent } from "../kit/format.js";
import { runJob } from "../kit/jobs.js";
import { classLabels, cutoffOf } from "../kit/kinds.js";
import { sets } from "../kit/remedies.js";
import { choices, go, remember, versionLink } from "../kit/routes.js";
import { stopSlider } from "./slider.js";

const MOST_DOTS = 60;

export async function cutoffChoice(version) {
  if (version.imported_from && !version.metrics.validation) {
    return note("An imported model has no held-out rows to judge a cutoff. The API can set one.");
  }
  const tableOf = (query) => get(`${versionPath(version)}/cutoffs`, query);
  const chosen = choices();
  const first = await tableOf({ class: classLabels(version).find((own) => own === chosen.catch) });
  const body = fill(slot(), cutoffForm(version, first, tableOf, chosen.cutoff));
  function onchange({ target }) {
    remember({ catch: target.value, cutoff: "" });
    attempt(body, "Scoring each cutoff", async () =>
      cutoffForm(version, await tableOf({ class: target.value }), tableOf),
    );
  }
  return [field("Class to catch", select(version.classes, first.class, { onchange })), body];
}

function curvesOf(stops, chosen) {
  const curve = (to, name, colour) => {
    const points = stops.map((each) => [each.cutoff, each[name]]).filter(([, y]) => y !== null);
    const dots = stops.length <= MOST_DOTS && points.map((point) => dot(to, point, colour, 2.5));
    return [line(to, points, colour), dots];
  };
  return plot({
    title: "Recall and precision at each cutoff",
    height: 180,
    x: linearAxis("Cutoff", 0, 1),
    y: linearAxis("In validation", 0, 1, { label: (value) => percent(value) }),
    marks: (to) => [curve(to, "precision", GREY), curve(to, "recall", BLUE), marker(to, chosen())],
  });
}

const effectText = (label, { cutoff, score, recall, precision, share }, flagged) =>
  html(
    "p",
    { class: "reading" },
    "From ",
    html("b", {}, String(cutoff)),
    ` up, ${percent(share, 1)} of rows are called ${label}. `,
    typeof score === "number" &&
      `Those are the scores of ${score} or ${flagged === "at_least" ? "more" : "less"}. `,
    `That catches ${percent(recall, 1)} of those that are`,
    precision === null ? "." : `, and is right ${percent(precision, 1)} of the time.`,
  );

function savedText({ version, options }, { class: label, in_force: now }) {
  const [own, least] = cutoffOf(options);
  const usual = options.loss ? "the class of least expected loss" : "the likelier class";
  const rule = own === undefined ? usual : `${own} from its cutoff of ${least} up`;
  const effect = now ? `catches ${percent(now.recall, 1)} of ${label}` : `never says ${label}`;
  return `Version ${version} predicts ${rule}, and so ${effect}.`;
}

function cutoffForm(version, table, tableOf, start) {
  const { class: label, in_force: now, method } = table;
  const stops = [...table.cutoffs].reverse();
  const known = new Map([...stops, now].filter(Boolean).map((each) => [each.cutoff, each]));
  let cutoff = start >= 0 && start <= 1 ? Number(start) : (now?.cutoff ?? 0.5);
  const exact = input({ type: "number", min: 0, max: 1, step: "any", required: true, oninput });
  const curves = curvesOf(stops, () => cutoff);
  const places = stops.map((each) => each.cutoff);
  const slider = stopSlider(places, slideTo, curves.sliderStyle);
  const [reading, status] = [html("div", { "aria-live": "polite" }), slot()];

  function slideTo(at) {
    exact.value = places[at];
    oninput();
  }

  function oninput() {
    if (!exact.validity.valid) {
      return attempt(reading, "Checking", async () => note("A cutoff is a number from 0 to 1."));
    }
    cutoff = exact.valueAsNumber;
    remember({ catch: String(label), cutoff: String(cutoff) });
    describe(cutoff);
  }

  function describe(wanted) {
    slider.moveTo(wanted, String(wanted));
    curves.redraw();
    attempt(reading, "Scoring this cutoff", async () => {
      const query = { class: label, cutoff: wanted };
      if (!known.has(wanted)) known.set(wanted, (await tableOf(query)).chosen);
      return effectText(label, known.get(wanted), table.flagged_scores);
    });
  }

  const save = (policy, words) =>
    attemptOnce(status, "Saving", async (progress) => {
      const json = { model: version.model, version: version.version, ...policy };
      const made = await runJob("revise", { json }, progress);
      go(versionLink(made, "prune"), `Saved as version ${made.version}, with ${words}.`, status);
    });
  const keep = () => save({ cutoff: { [label]: cutoff } }, `a cutoff of ${cutoff} for ${label}`);
  const remove = () => save({ cutoff: null }, "no cutoff");

  exact.value = cutoff;
  describe(cutoff);
  return [
    warnings(table.warnings),
    html("p", { class: "in-force" }, savedText(version, table)),
    legend([BLUE, "Recall"], [GREY, "Precision"]),
    curves,
    field("Cutoffs that differ", slider),
    row(field("Cutoff", sets("cutoff", exact))),
    reading,
    note(
      `These are version ${version.version}'s figures in validation (${method}). `,
      version.metrics.holdout && "The holdout has no part in them. ",
      table.note,
    ),
    version.options.loss
      ? note("This version decides by its costs of mistakes, so it can take no cutoff.")
      : row(
          button("Save this cutoff as a version", () => exact.reportValidity() && keep(), {
            class: "primary",
          }),
          version.options.cutoff && button("Remove the cutoff", remove),
        ),
    status,
  ];
}
