// Saying that work is under way, and what went wrong or was assumed.

import { mayPass } from "./api.js";
import { button, empty, fill, folded, html, warning } from "./dom.js";
import { counted } from "./format.js";
import { askForKey } from "./key.js";
import { inScreenWords, pointAtControls } from "./remedies.js";

const STAGES = { read: "reading the table", fit: "growing", validate: "validating" };
const NOT_KEPT =
  "This needs the training table, which the server does not hold. Train again from the file.";
const [running, unmarks] = [new WeakMap(), new WeakMap()];

export const slot = () => html("div", { class: "slot" });
export const done = (...words) => html("p", { class: "done", role: "status" }, words);

/**
 * Shows a progress bar in `place`, and then what `work` returns, or its problem. Of two attempts
 * in one place, the later one wins.
 */
export async function attempt(place, label, work) {
  const bar = html("progress", { "aria-label": label });
  const words = html("span", { role: "status" }, `${label}…`);
  const cancel = html("button", { type: "button", hidden: true }, "Cancel");
  const remark = html("span", { class: "remark", role: "status" });
  const progress = {
    label,
    show(job) {
      if (job.progress) bar.value = job.progress;
      const stage = job.state === "queued" ? "waiting its turn" : STAGES[job.stage];
      if (stage) words.textContent = `${label}: ${stage}…`;
    },
    remark: (text) => fill(remark, text),
    onCancel(act) {
      Object.assign(cancel, { hidden: false, onclick: act });
    },
    isWanted: () => running.get(place) === progress,
    isShown: () => progress.isWanted() && place.isConnected,
  };
  running.set(place, progress);
  unmarks.get(place)?.();
  fill(place, html("div", { class: "working" }, bar, words, cancel, remark));
  const outcome = await work(progress).catch((error) => {
    if (progress.isShown()) unmarks.set(place, pointAtControls(error, place));
    return problemBox(error, () => attempt(place, label, work));
  });
  if (!progress.isWanted()) return;
  running.delete(place);
  fill(place, outcome);
}

/** For work that changes something, which a second click must not do twice. */
export function attemptOnce(place, label, work) {
  if (!running.has(place)) attempt(place, label, work);
}

export function loaded(label, work) {
  const place = slot();
  attempt(place, label, work);
  return place;
}

export function problemBox(error, retry) {
  if (!error.code) console.error(error); // Not the API's, so a fault of the console.
  if (error.code === "data_not_kept") return empty(NOT_KEPT);
  if (error.code === "job_cancelled") {
    return empty("Cancelled. ", retry && button("Start again", retry));
  }
  const more = (error.errors ?? []).slice(1); // The message tells of the first.
  const changeKey = async () => (await askForKey(error.message)) && retry();
  const needsKey = ["unauthenticated", "forbidden"].includes(error.code);
  return html(
    "div",
    { class: "problem", role: "alert" },
    html("p", {}, inScreenWords(error.message)),
    more.length > 0 && html("ul", {}, more.map(faultItem(error.errors[0]))),
    retry && needsKey && button("Use another key", changeKey),
    error.code === "alias_moved" && button("Reload", () => location.reload()),
    retry && mayPass(error) && button("Try again", retry),
  );
}

/** Says where a fault is, as far as that differs from the `first` one's place. */
const faultItem = (first) => (fault) => {
  const { line, row, column, message } = fault;
  const place = [
    column !== first.column && column && JSON.stringify(column),
    row !== first.row && row !== undefined && (line ? `Line ${line}` : `Row ${row}`),
  ].filter(Boolean);
  return html("li", {}, inScreenWords([...place, message].join(": ")));
};

export function warnings(notices) {
  const boxes = notices.map(({ message }) => warning(inScreenWords(message)));
  return boxes.length > 2 ? folded(counted(boxes.length, "warning"), boxes) : boxes;
}
