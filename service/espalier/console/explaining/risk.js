// What an explanation adds for a rate: the claims to expect, or the leaf's survival.

import { survivalPlot } from "../drawing/survival.js";
import { field, html, input, listIn, note, table } from "../kit/dom.js";
import { chance, exact, figure } from "../kit/format.js";
import { exposureOf, isSurvival } from "../kit/kinds.js";
import { sets } from "../kit/remedies.js";
import { choices, remember } from "../kit/routes.js";

const TIME = String.raw`\s*(\d+\.?\d*|\.\d+)\s*`;

/** The version, with its exposure as one more field of a row. */
export function withExposure(version) {
  const name = exposureOf(version);
  if (name === null) return version;
  const hint = "Time at risk";
  const exposure = { name, type: "number", required: true, importance: -1, hint, isExposure: true };
  return { ...version, features: [...version.features, exposure] };
}

/** The times at which survival is wanted, which the address keeps. */
export function timesChoice(version, onchange) {
  if (!isSurvival(version)) return { options: () => ({}) };
  const control = input({
    value: choices().times,
    placeholder: "Such as 90; 365",
    pattern: String.raw`${TIME}(;${TIME})*;?\s*`,
    title: "Numbers from 0 up, with semicolons between",
    onchange() {
      remember({ times: control.value });
      if (control.reportValidity()) onchange();
    },
  });
  const times = () => (control.validity.valid ? listIn(control).map(Number) : []);
  return {
    element: field("Survival at", sets("times", control), `In the units of ${version.target}.`),
    options: () => (times().length ? { times: times() } : {}),
  };
}

/** The last argument has what was asked with the row. */
export function riskView(version, { leaf, expected, survival }, nodes, { exposure, times }) {
  if (!isSurvival(version)) return expectedClaims(version, expected, exposure);
  times ??= [];
  const cells = (time, at) => [
    exact(time),
    survival[at] === null ? "Not known: past the last follow-up" : chance(survival[at]),
  ];
  const node = nodes.find(({ id }) => id === leaf);
  return html(
    "div",
    { class: "pair outlook" },
    survivalPlot(version, node, nodes[0], { times, height: 220 }),
    survival
      ? table([version.target, "#Survival"], times.map(cells))
      : note("No times were asked for, so there are no figures beside the curve."),
  );
}

function expectedClaims(version, expected, exposure) {
  const name = exposureOf(version);
  if (typeof expected !== "number")
    return note(`The row has no ${name}, so no number of ${version.target} is expected of it.`);
  return html(
    "p",
    { class: "expected" },
    `Expected ${version.target}, where ${name} is ${exposure}: `,
    html("b", {}, figure(expected)),
  );
}
