// Recording the decision that is on screen, and only that.

import { postOnce } from "../kit/api.js";
import { field, fill, folded, form, html, input, note, row } from "../kit/dom.js";
import { attemptOnce, done, slot } from "../kit/feedback.js";

/** Call `offer` with the request whose answer is on screen, or with null while there is none. */
export function recordingForm(version, draft) {
  let shown = null;
  const subject = input({
    placeholder: "Such as a case number",
    oninput: () => draft.change({ subject: subject.value }),
  });
  const press = html("button", {}, "Record");
  const [state, status] = [html("div", { role: "status" }), slot()];
  const isRecorded = () => draft.recorded?.version === version.version;
  const link = (id) => html("a", { href: `#/decisions/${id}` }, id);

  function obstacle() {
    if (!shown) return "Explain a row first. What is then on screen is what is recorded.";
    if (draft.madeUp.length) return "This row has made-up values, so it is no decision to record.";
    const isBlank = Object.values(shown.row).every((cell) => cell === null);
    return isBlank && "Every field is empty, so there is nothing to record.";
  }

  function offer(request) {
    shown = request;
    subject.value = draft.subject;
    subject.readOnly = isRecorded();
    press.setAttribute("aria-disabled", isRecorded() || Boolean(obstacle()));
    fill(state, isRecorded() ? done("Recorded as ", link(draft.recorded.id)) : note(obstacle()));
    if (!status.querySelector(".working")) fill(status);
  }

  function record() {
    if (isRecorded() || obstacle()) return;
    const [{ row: cells, ...options }, who] = [shown, subject.value.trim()];
    let column = "subject";
    while (Object.hasOwn(cells, column)) column += "_";
    const rows = [who ? { ...cells, [column]: who } : cells];
    const json = { ...options, rows, subject: who ? column : undefined, record: true };
    const before = JSON.stringify(draft.cells);
    attemptOnce(status, "Recording", async () => {
      const [id] = (await postOnce("explain", json)).decisions;
      const hasChanged = JSON.stringify(draft.cells) !== before;
      if (hasChanged) return done("The row before this one was recorded as ", link(id));
      draft.change({ subject: who, recorded: { id, version: version.version } });
      return offer(shown);
    });
  }

  const element = folded(
    "Record this decision",
    form(record, field("Subject", subject), row(press)),
    state,
    status,
  );
  element.open = Boolean(draft.subject || draft.recorded);
  return { element, offer };
}
