// A slider that runs along a plot's axis and snaps to its stops. An arrow key moves one stop.

import { input } from "../kit/dom.js";

const KEY_STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

/** `shares` are the stops' places along the axis, rising. `choose` gets the index of one. */
export function stopSlider(shares, choose, style) {
  let share = 0; // It may lie between stops.
  const miss = (at) => Math.abs(shares[at] - slider.valueAsNumber);
  const slider = input({
    type: "range",
    max: 1,
    step: "any",
    style,
    oninput: () => choose(shares.reduce((near, _, at) => (miss(at) < miss(near) ? at : near), 0)),
    onkeydown(event) {
      if (!KEY_STEPS[event.key]) return;
      event.preventDefault();
      const next =
        KEY_STEPS[event.key] > 0
          ? shares.findIndex((each) => each > share)
          : shares.findLastIndex((each) => each < share);
      if (next >= 0) choose(next);
    },
  });
  function moveTo(place, words) {
    slider.value = share = place;
    slider.setAttribute("aria-valuetext", words);
  }
  return Object.assign(slider, { moveTo });
}
