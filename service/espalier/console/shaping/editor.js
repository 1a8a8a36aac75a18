// A tree, beside the node that is chosen in it. Edits go to a draft, which all the page then shows.

import { TreeView } from "../drawing/tree.js";
import { button, fill, html, note } from "../kit/dom.js";
import { attemptOnce, done, problemBox, slot, warnings } from "../kit/feedback.js";
import { ask } from "../kit/question.js";
import { choices, remember, versionLink } from "../kit/routes.js";
import { Draft } from "./draft.js";
import { draftBar } from "./draftbar.js";
import { Inspector } from "./inspector.js";
import { scoreboard, scoresInDetail } from "./scoreboard.js";

const MOST_ROWS_UNASKED = 20_000;

/** Whether a warning says that the last edit did less than it asked. */
const isOfEdit = ({ code }) => ["splits_dropped", "nothing_grown"].includes(code);

export async function editor(version, nodes) {
  const draft = new Draft(version, nodes);
  let published;
  try {
    await draft.moveTo(draft.length);
    published = await draft.settle();
  } catch (problem) {
    return stranded(draft, problem);
  }
  const wanted = choices().node;
  const [scores, detail, status] = [html("div"), html("div"), slot()];
  const inspector = new Inspector(version, draft, {
    edit,
    reveal: (id) => tree.reveal(id),
    dismiss: () => tree.dismiss(),
  });
  const onChoose = (node, scale) => {
    remember({ node: node && String(node.id) });
    inspector.show(node, scale);
  };
  const tree = new TreeView(draft.now, draft.now.nodes, { onChoose });
  const bar = draftBar(version, draft, { undo, redo, discard });
  const board = html("div", { class: "board" }, bar.element, scores, status);
  const element = html(
    "div",
    { class: "editor", onkeydown },
    html("div", { class: "work" }, board, detail, tree.element),
    inspector.element,
  );

  function showScores() {
    const wasOpen = detail.querySelector("details")?.open;
    element.classList.toggle("has-draft", draft.length > 0);
    bar.update();
    fill(scores, scoreboard(draft.now, draft.length ? [draft.before, version] : []));
    const notices = draft.now.warnings.filter((each) => !isOfEdit(each));
    fill(detail, scoresInDetail(draft.now), warnings(draft.length ? notices : version.warnings));
    if (wasOpen) detail.querySelector("details")?.setAttribute("open", "");
  }

  /** One at a time, since each names a node of the tree on the screen. */
  function step(place, label, work) {
    attemptOnce(place, label, async () => {
      if (element.ariaBusy) return null;
      element.ariaBusy = "true";
      try {
        const node = await work();
        if (!element.isConnected) return null;
        for (const each of [status, inspector.status]) if (each !== place) fill(each);
        showScores();
        tree.change(draft.now.nodes, draft.now, node);
        return draft.length > 0 && warnings(draft.now.warnings.filter(isOfEdit));
      } finally {
        element.ariaBusy = null;
      }
    });
  }

  function edit(asked, onMade) {
    if (draft.endsWith(asked)) return;
    step(inspector.status, "Editing", async () => (await draft.add(asked), onMade(), asked.node));
  }

  function move(label, by) {
    const node = draft.nodeOf(Math.max(draft.length, draft.length + by));
    step(status, label, async () => (await draft.moveTo(draft.length + by), node));
  }

  function undo() {
    if (draft.length) move("Undoing", -1);
  }

  function redo() {
    if (draft.canRedo) move("Redoing", 1);
  }

  async function discard() {
    const words = html("p", {}, "Its edits cannot be got back.");
    if (element.ariaBusy || !(await ask("Discard the draft?", words, "Discard"))) return;
    draft.discard();
    for (const each of [status, inspector.status]) fill(each);
    showScores();
    tree.show(nodes, version);
    tree.focus();
  }

  function onkeydown(event) {
    const isTyping = event.target.matches("input:not([type]), [type=number], dialog *");
    if (isTyping || !(event.ctrlKey || event.metaKey)) return;
    const act = { z: event.shiftKey ? redo : undo, y: redo }[event.key.toLowerCase()];
    if (!act) return;
    event.preventDefault();
    act();
  }

  if (published) {
    const link = html("a", { href: versionLink(published) }, `version ${published.version}`);
    fill(status, done("The draft was published, as ", link, "."));
  }
  showScores();
  if (wanted) tree.reveal(Number(wanted), false);
  // The server may need a second to start a job process, which is better spent while the page is read.
  else if (version.dataset && version.rows <= MOST_ROWS_UNASKED)
    draft.candidates(nodes[0].id).catch(() => {});
  return element;
}

/** A kept draft that the server cannot show is not thrown away unasked. */
function stranded(draft, problem) {
  const again = () => dispatchEvent(new HashChangeEvent("hashchange"));
  return [
    note("This version has a draft that is not published, and it cannot be shown."),
    problemBox(problem, again),
    button("Discard the draft", () => (draft.discard(), again())),
  ];
}
