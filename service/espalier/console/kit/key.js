// The caller's key. It lasts as long as the tab, and goes nowhere but to this server.

import { button, field, form, html, input, note, row, submit } from "./dom.js";

// Two services may share a host under different prefixes.
const SLOT = `espalier-key ${import.meta.url}`;
const forget = document.getElementById("forget-key");
let asking = null;

export const currentKey = () => sessionStorage.getItem(SLOT);

forget.hidden = !currentKey();
forget.addEventListener("click", () => {
  sessionStorage.removeItem(SLOT);
  location.reload();
});

/** Resolves to whether one was given. Requests that are refused together share the question. */
export function askForKey(reason) {
  asking ??= new Promise((resolve) => {
    const secret = input({ type: "password", required: true, pattern: "[ -~]+" });
    const keep = () => {
      sessionStorage.setItem(SLOT, secret.value.trim());
      forget.hidden = false;
      dialog.close("given");
    };
    const onclose = () => {
      dialog.remove();
      asking = null;
      resolve(dialog.returnValue === "given");
    };
    const dialog = html(
      "dialog",
      { onclose, "aria-label": "Enter your key" },
      form(
        keep,
        html("h2", {}, "Enter your key"),
        html("p", {}, reason),
        field("Key", secret),
        note("Whoever runs the server gives out keys. Yours is kept until this tab closes."),
        row(
          submit("Continue"),
          button("Cancel", () => dialog.close()),
        ),
      ),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}
