"""The recall, precision and specificity of probability cutoffs, for two classes."""

import numpy as np

from espalier_engine.metrics.scores import ClassScores, leaf_scores
from espalier_engine.model.decision import Decision
from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Floats
from espalier_engine.trees.thresholds import place_thresholds


def cutoff_table(scores: ClassScores, label: int, cutoffs: Floats) -> dict[str, Floats]:
    """The metrics of predicting class `label` from each cutoff up. NaN is undefined."""
    order = np.argsort(-scores.shares[:, label], kind="stable")
    reached = np.vstack([[0.0, 0.0], np.cumsum(scores.totals[order], axis=0)])
    flagged = reached[np.searchsorted(-scores.shares[order, label], -cutoffs, side="right")]
    hits, false_alarms = flagged[:, label], flagged[:, 1 - label]
    positives, negatives = reached[-1, label], reached[-1, 1 - label]
    with np.errstate(invalid="ignore"):
        return {
            "cutoff": cutoffs,
            "recall": hits / positives,
            "precision": hits / (hits + false_alarms),
            "specificity": 1 - false_alarms / negatives,
            "share": (hits + false_alarms) / (positives + negatives),
        }


def matched_to(own: ClassScores, held_out: ClassScores, usual: Decision | None) -> ClassScores:
    """Deal the held-out rows, by rank, to a tree's own probabilities in its own proportions.

    Each fold's tree has its own copy of a leaf. A cutoff among the copies would take some of the
    leaf's rows, where the tree that serves takes all of them or none.

    Where the `usual` decision parts the leaves, the rows part as it parted them in the folds, so a
    cutoff that changes no prediction changes no figure. None deals as format 1 did: by the
    proportions alone, and in fractions of rows.
    """
    levels, first, among = np.unique(own.shares[:, 1], return_index=True, return_inverse=True)
    ends = np.cumsum(np.bincount(among, own.totals.sum(axis=1), len(levels)))
    ranks = np.unique(held_out.shares[:, 1], return_inverse=True)[1]
    reached = [np.append(0, np.cumsum(np.bincount(ranks, each))) for each in held_out.totals.T]
    rows = reached[0] + reached[1]
    edges = np.append(0, ends * (rows[-1] / ends[-1]))
    if usual is not None and 0 < (at := np.sum(usual.classes(own.shares[first]) == 0)) < len(ends):
        edge = rows[ranks[usual.classes(held_out.shares) == 0].max(initial=-1) + 1]
        edges = np.concatenate([edges[:at].clip(max=edge), [edge], edges[at + 1 :].clip(min=edge)])
    is_whole = usual is not None and (held_out.totals % 1 == 0).all()  # Or else they are weights.
    dealt = [np.interp(edges, rows, each) for each in reached]
    totals = [np.diff(np.rint(each) if is_whole else each) for each in dealt]
    return ClassScores(own.shares[first], np.column_stack(totals))


def distinct_cutoffs(probabilities: Floats) -> Floats:
    """The roundest cutoff that takes in each further probability, from the highest down."""
    falling = np.unique(probabilities)[::-1]
    is_date = np.zeros(len(falling) - 1, np.bool_)
    return np.append(-place_thresholds(-falling[:-1], -falling[1:], is_date, "round"), 0.0)


def as_served(
    model: Model,
    class_weights: Floats,
    held_out: ClassScores,
    method: str,
    is_format_1: bool = False,
) -> ClassScores:
    """Held-out scores adjusted so that a cutoff divides them as it divides this model's rows."""
    if not model.has_leaves or "-fold" not in method:
        return held_out
    usual = None if is_format_1 else Decision(None, model.decision.loss)
    return matched_to(leaf_scores(model, class_weights), held_out, usual)
