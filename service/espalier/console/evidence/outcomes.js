// Telling the log what came of its decisions.

import { field, form, input, note, offer, row, select, submit } from "../kit/dom.js";
import { attemptOnce, done, slot, warnings } from "../kit/feedback.js";
import { count, counted } from "../kit/format.js";
import { runJob } from "../kit/jobs.js";
import { outcomeColumns } from "../kit/kinds.js";
import { fileChoice } from "../rows/file.js";

const KEYS = [
  ["", "Its column “decision” or “subject”"],
  ["subject", "Another column, of subjects"],
  ["decision", "Another column, of decision ids"],
];

/** `onStored` is called once the server has them. */
export function outcomesForm(version, onStored) {
  const { model } = version;
  const [file, status, column] = [fileChoice(), slot(), input({ required: true })];
  const key = select(KEYS, "", { onchange: () => offer(column, key.value) });
  const send = () =>
    attemptOnce(status, "Storing outcomes", async (progress) => {
      const options = { model, ...(key.value && { [key.value]: column.value.trim() }) };
      const stored = await runJob("outcomes", file.request(options), progress);
      if (status.isConnected) onStored();
      const words = [
        `${counted(stored.matched, "outcome")} matched a decision, and ${count(stored.unmatched)} did not.`,
        stored.replaced > 0 && ` ${count(stored.replaced)} replaced an earlier one.`,
      ];
      return [stored.matched ? done(words) : note(words), warnings(stored.warnings)];
    });
  const made = form(
    send,
    note(
      `A file with ${outcomeColumns(version).join(" and ")}, and a column that names each decision or its subject. `,
      "A subject means its latest decision, and a later outcome replaces an earlier one.",
    ),
    row(
      field("File of outcomes", file.picker),
      field("Match by", key),
      field("That column", column),
      submit("Add outcomes"),
    ),
    file.panel,
    status,
  );
  made.classList.add("roomy");
  offer(column, false);
  return made;
}
