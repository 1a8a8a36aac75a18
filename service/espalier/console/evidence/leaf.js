// How far one leaf's rate can be trusted: its interval, and what held-out rows did there.

import { get, versionPath } from "../kit/api.js";
import { html, note } from "../kit/dom.js";
import { loaded } from "../kit/feedback.js";
import { capital, counted, figure } from "../kit/format.js";
import { averageName, isRate } from "../kit/kinds.js";
import { share, withRange } from "../models/scores.js";

/** Gives the function that shows it for a leaf of this version, on a tree's scale. */
export function leafEvidence(version) {
  const rankings = new Map();

  async function ranking({ labels, name, outcome }) {
    const query = { class: labels ? name : "high", target: outcome.name };
    const key = JSON.stringify(query);
    if (!rankings.has(key)) rankings.set(key, await get(`${versionPath(version)}/rules`, query));
    return rankings.get(key);
  }

  // Without the table, a leaf that holds a median has no mean to show.
  if (!version.dataset && version.options.criterion === "absolute_error") return () => null;
  // A rate's own interval is among its node's details.
  if (isRate(version) && !version.metrics.holdout) return () => null;
  return (leaf, scale) =>
    loaded("Finding its interval", async () => {
      const rule = (await ranking(scale)).rules.find((each) => each.leaf === leaf.id);
      const [shown, name] = scale.labels
        ? [share, `Rate of ${scale.name}`]
        : [figure, capital(averageName(version))];
      const line = (title, { rate, interval }, rows) =>
        html(
          "p",
          {},
          `${name} in ${counted(rows, `${title} row`)}: `,
          html("b", {}, withRange(rate, interval, shown)),
        );
      return html(
        "div",
        { class: "evidence" },
        !isRate(version) && line("training", rule, rule.support),
        rule.holdout && line("held-out", rule.holdout, rule.holdout.rows),
        note("Ranges are 95% intervals. ", !rule.holdout && "No rows were held out to check it."),
      );
    });
}
