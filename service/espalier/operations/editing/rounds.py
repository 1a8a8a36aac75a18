"""Carrying out edits, a round at a time, and saying what each one did."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson

from espalier.contract.editing import MAX_EDITS, AskedEdit
from espalier.contract.problems import Notice, Problem, counted, listed, shown
from espalier.operations.editing.splits import invalid, stated, stump_of
from espalier.operations.scoring.outputs import Entry
from espalier.store.version import LoadedVersion
from espalier_engine.editing.editor import Editor, Place, State
from espalier_engine.explanation.conditions import side_of_split
from espalier_engine.explanation.wording import condition_text
from espalier_engine.model.model import TreeModel
from espalier_engine.trees.tree import Tree

_SMALL_TREE = 1 << 18  # In bytes.
_BENEATH = {"keep": ", and kept the splits beneath", "none": "", "grow": ", and grew both sides"}


class _Done(NamedTuple):
    state: State
    edits: list[Entry]
    notices: list[Notice]


# Each step in the console sends all the rounds before it again.
_remembered = dict[bytes, _Done]()


def carry_out(
    rounds: Sequence[Sequence[AskedEdit]], editor: Editor, kept_by: LoadedVersion | None
) -> tuple[list[Entry], list[Notice]]:
    """Make the edits. Return each as it was settled, and the notices of the last round.

    `kept_by` is the version being edited, if the rows are those that it kept.
    """
    if (count := sum(map(len, rounds))) > MAX_EDITS:
        detail = f"There are {count:,} edits, and the limit is {MAX_EDITS}. Publish some first."
        raise Problem("invalid_edit", detail)
    settled, notices = list[Entry](), list[Notice]()
    history = hashlib.sha256(orjson.dumps(kept_by and kept_by.facts.as_answer()))
    for edits in rounds:
        history.update(orjson.dumps([each.model_dump(exclude_unset=True) for each in edits]))
        if (done := _remembered.pop(history.digest(), None)) is None:
            made = _round(edits, editor, notices := [])
            done = _Done(editor.saved(), made, notices)
        editor.restore(done.state)
        settled, notices = settled + done.edits, done.notices
        if kept_by and done.state.tree.nbytes <= _SMALL_TREE:
            _remembered[history.digest()] = done
    for oldest in list(_remembered)[:-MAX_EDITS]:
        _remembered.pop(oldest, None)
    return settled, notices


def _round(edits: Sequence[AskedEdit], editor: Editor, notices: list[Notice]) -> list[Entry]:
    before, settled = editor.drawn, []
    if unknown := sorted({each.node for each in edits} - set(before.ids.tolist())):
        raise Problem(
            "unknown_node",
            f"The tree has no node {listed(unknown)}. To edit a node that an edit makes, give "
            "edits as a list of lists, or publish first.",
        )
    edits = sorted(edits, key=lambda edit: before.place_of(edit.node))  # From the root down.
    _refuse_clashes(edits, before)
    for edit in edits:
        if (place := editor.at(edit.node)) is None:
            raise invalid(edit.node, "no row reaches it after the edits above it. Leave it out.")
        settled.append({"node": edit.node} | _apply(edit, place, editor, notices))
        settled[-1]["note"] = edit.note
    settle(editor, notices)
    for edit in (each for each in edits if each.split):
        _require_trend(editor, edit.node)
    return settled


def settle(editor: Editor, notices: list[Notice]) -> None:
    """Drop the splits that have rows on one side only, unless a person set them."""
    dropped, by_hand = editor.settle()
    if len(by_hand):
        raise invalid(
            int(by_hand[0]),
            "its split was set by hand, and would be left with no rows on one side. Snip it or "
            "change it as well.",
        )
    if len(dropped):
        message = (
            f"Dropped {counted(len(dropped), 'split')} that no longer had rows on both sides, "
            f"at node {listed(dropped.tolist(), 10)}."
        )
        notices.append(Notice(code="splits_dropped", message=message, count=len(dropped)))


def _refuse_clashes(edits: Sequence[AskedEdit], tree: Tree) -> None:
    for at, edit in enumerate(edits):
        if len(edit.given("split", "grow", "snip")) != 1:
            raise invalid(edit.node, "give exactly one of split, grow and snip.")
        if edit.below and not edit.split:
            raise invalid(edit.node, "below belongs with split. Leave it out.")
        if edit.max_depth and edit.below != "grow":
            raise invalid(edit.node, 'max_depth belongs with below "grow", or within grow.')
        if at and edits[at - 1].node == edit.node:
            raise invalid(edit.node, "it has two edits. Give one.")
        if not (edit.split and edit.below in (None, "keep")):
            beneath = tree.ids[tree.within(tree.place_of(edit.node))][1:]
            for other in (each.node for each in edits[at + 1 :] if each.node in beneath):
                raise invalid(other, f"the edit of node {edit.node} removes it. Leave one out.")


def _apply(edit: AskedEdit, place: Place, editor: Editor, notices: list[Notice]) -> Entry:
    if edit.snip:
        if not place.was_split:
            raise invalid(edit.node, "it is a leaf already, so there is nothing to snip.")
        editor.snip(place)
        return {"snip": True, "text": f"Made a leaf of node {edit.node}"}
    if edit.grow:
        depth = edit.grow.max_depth
        _note_if_bare(editor.grow(place, depth), edit.node, depth, notices)
        text = f"Grew node {edit.node}{' again' * place.was_split}{_by(depth)}"
        return {"grow": edit.grow.model_dump(exclude_none=True), "text": text}
    assert edit.split
    stump, schema = stump_of(edit.split, place), place.study.dataset.schema
    below = edit.below or "keep"
    editor.set_split(place, stump.splits, below == "keep")
    if below == "grow":
        grown = editor.grow_sides(place, stump, edit.max_depth)
        _note_if_bare(grown, edit.node, edit.max_depth, notices)
    feature = schema.features[stump.splits.feature[0]]
    (left,) = side_of_split(stump, schema, 0, False).conditions(feature)
    text = f"Split node {edit.node} on {condition_text(left, bool(stump.splits.saw_gaps[0]))}"
    text += _BENEATH[below] * (place.was_split or below == "grow") + _by(edit.max_depth)
    entry = {"split": stated(TreeModel(schema, (stump,)), 0), "below": below, "text": text}
    return entry | edit.model_dump(include={"max_depth"}, exclude_none=True)


def _by(depth: int | None) -> str:
    return f" by up to {counted(depth, 'level')}" if depth else ""


def _note_if_bare(splits: int, node: int, depth: int | None, notices: list[Notice]) -> None:
    if not splits:
        why = "No split there gains anything and leaves enough rows on each side."
        if depth is None:
            why = "The version's options allow no split there. Give a depth to grow it even so."
        message = f"Nothing grew beneath node {node}. {why}"
        notices.append(Notice(code="nothing_grown", message=message))


def _require_trend(editor: Editor, node: int) -> None:
    tree, study = editor.tree, editor.study
    split, trends = int(tree.left[tree.place_of(node)]) // 2, study.recipe.growth.trends
    feature, (left, right) = tree.splits.feature[split], tree.value[2 * split + 1 :, -1][:2]
    if (
        trends
        and np.isfinite(tree.splits.threshold[split])
        and (right - left) * trends[feature] < 0
    ):
        schema = study.dataset.schema
        what = f"share of {shown(schema.target.classes[-1])}" if schema.has_classes else "mean"
        raise invalid(
            node,
            f"monotonic says that the {what} must {'rise' if trends[feature] > 0 else 'fall'} with "
            f"{shown(schema.features[feature].name)}, but it is {left:.4g} on the lower side of "
            f"this split and {right:.4g} on the upper. Choose another cut.",
        )
