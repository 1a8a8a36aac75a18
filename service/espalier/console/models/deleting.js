// Deleting a version or a whole model, after a question.

import { modelPath, send, versionPath } from "../kit/api.js";
import { button, html, warning } from "../kit/dom.js";
import { attemptOnce } from "../kit/feedback.js";
import { ask } from "../kit/question.js";
import { go } from "../kit/routes.js";

const FOR_GOOD =
  "This cannot be undone. A training table goes with the last version that holds it.";

function deletion({ what, path, more, after }, status, label) {
  async function act() {
    const parts = [more && warning(more), html("p", {}, FOR_GOOD)];
    if (!(await ask(`Delete ${what}?`, parts, "Delete for good"))) return;
    attemptOnce(status, "Deleting", async () => {
      await send("DELETE", path).catch((problem) => {
        // It is gone, as when the first try's answer was lost.
        if (!["model_not_found", "version_not_found"].includes(problem.code)) throw problem;
      });
      go(after, `Deleted ${what}.`, status);
    });
  }
  return button(label, act, { "aria-label": `Delete ${what}` });
}

export const deleteModel = (model, status, label) =>
  deletion(
    {
      what: `the model ${model}`,
      path: modelPath(model),
      more: "Every version goes, and its callers will be refused.",
      after: "#/",
    },
    status,
    label,
  );

/** `after` is the address to go to. */
export function deleteVersion({ model, serving }, version, after, status) {
  const more = version === serving && "Callers get this version now, and will get the one before.";
  const path = versionPath({ model, version });
  return deletion({ what: `version ${version}`, path, more, after }, status, "Delete");
}
