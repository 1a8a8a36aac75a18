// Asking the server what training would make of the table, again after each choice.

import { call } from "../kit/api.js";
import { fill, html, linkButton, note } from "../kit/dom.js";
import { attempt, slot } from "../kit/feedback.js";
import { withOptions } from "../rows/file.js";

const PAUSE = 200; // Milliseconds after the last keystroke.
const MOST_RESENT = 20e6; // Bytes. A larger file is sent again only on request.

/**
 * `options` gives the present choices, and those on show are `first`. `show` takes an inspection
 * and the options that it was asked with. Call `follow` whenever a choice may have changed.
 */
export function checking(request, first, options, show) {
  const status = slot();
  const element = html("div", { class: "check" }, status);
  let [shown, isBusy, timer] = [JSON.stringify(first), false, null];
  const isStale = () => shown !== JSON.stringify(options());
  const say = (isOld) => element.closest("form")?.setAttribute("aria-busy", String(isOld));

  // One at a time, since the server goes on with a request that was given up.
  async function check() {
    if (isBusy) return;
    await attempt(status, "Checking the columns", async () => {
      const asked = options();
      [isBusy, shown] = [true, JSON.stringify(asked)];
      try {
        const found = await call("POST", "inspect", withOptions(request, asked));
        if (!isStale()) show(found, asked);
        else shown = null;
      } finally {
        isBusy = false;
      }
    });
    follow();
  }

  function follow() {
    clearTimeout(timer);
    const isLarge = request.body.size > MOST_RESENT;
    say(isBusy || (isStale() && !isLarge));
    if (isBusy) return;
    if (isLarge && isStale()) {
      const again = linkButton("Check the columns again", check);
      fill(status, note("The types and warnings are from before your last choice. ", again));
    } else if (isStale()) timer = setTimeout(check, PAUSE);
    else if (!status.querySelector(".problem")) fill(status);
  }

  return { element, follow };
}
