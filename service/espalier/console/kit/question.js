// Asking before something is done that callers will feel, or that cannot be undone.

import { button, form, html, row, submit } from "./dom.js";

/** Resolves to whether the reader pressed `yes`. Escape, or leaving the page, is a no. */
export function ask(title, parts, yes) {
  return new Promise((resolve) => {
    const refuse = () => dialog.close();
    const onclose = () => {
      removeEventListener("hashchange", refuse);
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    const no = button("Cancel", refuse);
    const content = [html("h2", {}, title), parts, row(submit(yes), no)];
    const dialog = html(
      "dialog",
      { onclose, "aria-label": title },
      form(() => dialog.close("yes"), content),
    );
    addEventListener("hashchange", refuse);
    document.body.append(dialog);
    dialog.showModal();
    // So that a second Enter does not agree unread.
    if (!dialog.querySelector("[required]")) no.focus();
  });
}
