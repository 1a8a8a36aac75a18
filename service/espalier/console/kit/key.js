// The caller's key. It lasts as long as the tab, and goes nowhere but to this server.

import { field, html, input, note } from "./dom.js";
import { forgetAll, keep, recalled } from "./memory.js";
import { ask } from "./question.js";

const forget = document.getElementById("forget-key");
let asking = null;

export const currentKey = () => recalled("key");

forget.hidden = !currentKey();
forget.addEventListener("click", () => {
  forgetAll(); // Whoever comes next must not find the tables and rows either.
  location.reload();
});

/** Resolves to whether one was given. Requests that are refused together share the question. */
export function askForKey(reason) {
  const secret = input({ type: "password", required: true, pattern: "[ -~]+" });
  const parts = [
    html("p", {}, reason),
    field("Key", secret),
    note("Whoever runs the server gives out keys. Yours is kept until this tab closes."),
  ];
  asking ??= ask("Enter your key", parts, "Continue").then((isGiven) => {
    asking = null;
    if (isGiven) keep("key", secret.value.trim());
    forget.hidden = !currentKey();
    return isGiven;
  });
  return asking;
}
