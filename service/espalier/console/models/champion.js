// Moving the champion. The server first says where a move leads and what it would break.

import { call, get, modelPath, send, versionPath } from "../kit/api.js";
import { button, cards, field, folded, html, input, note, table, warning } from "../kit/dom.js";
import { attempt, attemptOnce, warnings } from "../kit/feedback.js";
import { counted, time } from "../kit/format.js";
import { currentKey } from "../kit/key.js";
import { ask } from "../kit/question.js";
import { go } from "../kit/routes.js";

const ACTIONS = { move: "Promoted", rollback: "Rolled back", remove: "Removed" };
const UNNAMED = "The server names who acts only if it has keys, or a gateway that names the user.";

/** The buttons that move a model's aliases, and the champion's history. */
export async function championOf({ model, versions, aliases, serving }) {
  const pathOf = (alias) => `${modelPath(model)}/aliases/${encodeURIComponent(alias)}`;
  const path = pathOf("champion");
  const { history = [], previous } = aliases.champion ? await get(path) : {};
  // It refuses the move if someone else has made one since this page was drawn.
  const expected = aliases.champion ?? null;
  const isEdited = versions.some(({ version, edited }) => version === serving && edited > 0);

  const move = (verb, method, to, more, status) =>
    attemptOnce(status, "Checking the move", async () => {
      const json = { expected, ...more };
      const foreseen = await call(method, to, { json: { ...json, publish: false } });
      const { version } = foreseen;
      const now = serving && serving !== version ? `, in place of version ${serving}` : "";
      const agreed = await askWithNote(`${verb} version ${version}?`, verb.replace(/ to$/, ""), [
        html("p", {}, `Callers of ${model} will get version ${version} at once${now}.`),
        breakages(foreseen),
        isEdited && (await lostEdits(model, serving, version)),
      ]);
      if (!agreed) return;
      attempt(status, "Moving the champion", async () => {
        const moved = await call(method, to, { json: { ...json, ...agreed } });
        go(location.hash, `Version ${moved.version} is now the champion.`, status);
      });
    });

  async function remove(alias, status) {
    const who = alias === "champion" ? `${alias}, or no version,` : alias;
    const words = `Callers that name ${who} will be refused until it is set again.`;
    const agreed = await askWithNote(`Remove the alias ${alias}?`, "Remove", warning(words));
    if (!agreed) return;
    attemptOnce(status, "Removing the alias", async () => {
      await send("DELETE", pathOf(alias), { json: { expected: aliases[alias], ...agreed } });
      go(location.hash, `Removed the alias ${alias}.`, status);
    });
  }

  return {
    promotion: (version, status) =>
      version !== aliases.champion &&
      button("Promote", () => move("Promote", "PUT", path, { version }, status), {
        "aria-label": `Promote version ${version}`,
      }),
    rollback: (status) =>
      previous &&
      button(`Roll back to version ${previous}`, () =>
        move("Roll back to", "POST", `${path}/rollback`, {}, status),
      ),
    removal: (alias, status) => button(`Remove ${alias}`, () => remove(alias, status)),
    history: history.length > 0 && historyView(history),
  };
}

/** Nothing is folded away here, so the features that callers must add share one sentence. */
function breakages({ version, warnings: notices }) {
  const needed = notices.filter(({ code }) => code === "newly_required");
  const message =
    `Version ${version} needs ${needed.map(({ column }) => JSON.stringify(column)).join(", ")}, ` +
    "which callers need not send today, or not as that type. Rows without them will be refused.";
  const rest = notices.filter((each) => !needed.includes(each));
  return (needed.length > 1 ? [...rest, { message }] : notices).map((each) => warnings([each]));
}

/** Warns of the edits by hand that version `from` has, and version `to` lacks. */
async function lostEdits(model, from, to) {
  const editsOf = async (version) => (await get(versionPath({ model, version }))).edits;
  // A damaged version is a good reason to move, and must not stand in the way.
  const [had, kept] = await Promise.all([editsOf(from).catch(() => []), editsOf(to)]);
  const lost = had.filter((edit) => !kept.some((each) => isSameEdit(each, edit)));
  return (
    lost.length > 0 &&
    warning(
      `Version ${to} lacks ${counted(lost.length, "edit")} by hand that version ${from} has. `,
      lost.map(({ text }) => `${text}. `),
    )
  );
}

const isSameEdit = (one, other) => one.text === other.text && one.time === other.time;

async function askWithNote(title, yes, parts) {
  const why = input({ maxlength: 1000, placeholder: "Optional" });
  const hint = currentKey() ? "For the history." : `${UNNAMED} Without them, sign the note.`;
  const isAgreed = await ask(title, [parts, field("Note", why, hint)], yes);
  return isAgreed && { note: why.value || undefined };
}

function historyView(moves) {
  const named = (version) => (version ? `Version ${version}` : "None");
  const moveRow = (each) => [
    time(each.time),
    ACTIONS[each.action],
    named(each.from),
    named(each.to),
    each.caller ?? "Not known",
    each.note,
  ];
  return folded(
    "History of the champion",
    cards(table(["Time", "Action", "From", "To", "By", "Note"], moves.map(moveRow).reverse())),
    moves.some(({ caller }) => !caller) &&
      note(`${UNNAMED} Whoever runs it gives it keys in ESPALIER_KEYS.`),
  );
}
