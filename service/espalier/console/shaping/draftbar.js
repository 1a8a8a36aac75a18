// Says that the page shows a draft, and undoes, redoes, discards or publishes it.

import { button, field, fill, form, html, input, note, row, submit } from "../kit/dom.js";
import { attemptOnce, slot } from "../kit/feedback.js";
import { counted } from "../kit/format.js";
import { sets } from "../kit/remedies.js";
import { go, versionLink } from "../kit/routes.js";

export function draftBar(version, draft, acts) {
  const words = html("p", { role: "status" });
  const undo = button("Undo", acts.undo, { "aria-keyshortcuts": "Control+Z" });
  const redo = button("Redo", acts.redo, { "aria-keyshortcuts": "Control+Shift+Z" });
  const ask = () => draft.length > 0 && askToPublish(version, draft, element);
  const publish = button("Publish…", ask, { class: "primary" });
  const buttons = [undo, redo, button("Discard", acts.discard), publish];
  const element = html("div", { class: "draft" }, words, html("div", { class: "tools" }, buttons));

  function update() {
    element.hidden = !draft.length && !draft.canRedo;
    // A button that is truly disabled would drop the keyboard's place.
    undo.ariaDisabled = publish.ariaDisabled = String(!draft.length);
    redo.ariaDisabled = String(!draft.canRedo);
    if (!draft.length)
      return fill(words, `Every edit is undone. This is version ${version.version}.`);
    fill(
      words,
      html("b", {}, "Draft, not published. "),
      `${counted(draft.length, "edit")}. `,
      html("span", {}, `Exports are of version ${version.version}.`),
      html("span", { class: "last" }, ` ${draft.texts.at(-1)}`),
    );
  }

  return { element, update };
}

function askToPublish(version, draft, origin) {
  if (origin.closest("[aria-busy]")) return;
  const status = slot();
  const keeping = (set) => (event) => (set(event.target.value.trim()), draft.save());
  const noteOf = (edit, at) =>
    html(
      "li",
      {},
      draft.texts[at],
      input({
        value: edit.note,
        placeholder: "Why, if you wish",
        "aria-label": `Note for edit ${at + 1}`,
        oninput: keeping((text) => (edit.note = text || undefined)),
      }),
    );
  const description = input({
    value: draft.description,
    required: true,
    autofocus: true,
    pattern: ".*\\S.*",
    oninput: keeping((text) => (draft.description = text)),
  });
  const publish = () =>
    attemptOnce(status, "Publishing the edits", async (progress) => {
      const words = counted(draft.length, "edit");
      const made = await draft.publish(progress);
      go(versionLink(made), `Published as version ${made.version}, with ${words}.`, origin);
    });
  // While it is being published, the draft must not change.
  const isWorking = () => Boolean(status.querySelector(".working"));
  const dialog = html(
    "dialog",
    {
      class: "publishing",
      "aria-label": "Publish the draft",
      oncancel: (event) => isWorking() && event.preventDefault(),
      onclose: () => dialog.remove(),
    },
    form(
      publish,
      html("h2", {}, "Publish the draft"),
      html("ol", {}, draft.edits.map(noteOf)),
      field("Note for the version", sets("description", description)),
      note(
        `It becomes the latest version of ${version.model}, which callers get unless there is a `,
        "champion. The edits and notes stay with it.",
      ),
      row(
        submit("Publish"),
        button("Back to the draft", () => isWorking() || dialog.close()),
      ),
      status,
    ),
  );
  origin.append(dialog);
  dialog.showModal();
}
