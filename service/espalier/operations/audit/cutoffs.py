"""The table from which a cutoff is chosen."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from espalier.contract.options import CutoffOptions
from espalier.contract.problems import Notice, Problem
from espalier.operations.context import Context
from espalier.operations.scoring.outputs import as_entries
from espalier.operations.training.notices import remarks_of
from espalier.operations.training.table import require_folds, require_kept_table
from espalier.store.version import LoadedVersion, worse_validation
from espalier.tables.cells.targets import find_class
from espalier.tables.submission import TableSource
from espalier_engine.diagnostics.refits import refit
from espalier_engine.metrics.cutoffs import as_served, cutoff_table, distinct_cutoffs
from espalier_engine.metrics.scores import ClassScores, class_scores
from espalier_engine.model.decision import Cutoff, Decision
from espalier_engine.model.scorecard import Scorecard
from espalier_engine.runtime.arrays import Floats

_MOST = 1000


def stored_cutoffs(
    version: LoadedVersion,
    label: str | None,
    recall: float | None = None,
    cutoff: float | None = None,
) -> dict[str, Any] | None:
    """Tabulate the held-out scores of the version's validation. None if it has none.

    A holdout has no part in them, or it would choose the cutoff by which it is scored.
    """
    if recall is not None and cutoff is not None:
        raise Problem("conflicting_options", "recall and cutoff each choose a row. Give one.")
    position, (metrics, scores) = class_of(version, label), worse_validation(version.fit)
    if metrics and scores:
        return _table(version, scores, position, metrics["method"], recall, cutoff)
    return None


def cutoffs(options: CutoffOptions, _: TableSource, context: Context) -> dict[str, Any]:
    """Tabulate cutoffs by cross-validation, for a version that was never validated."""
    with context.progress.stage("read"):
        version = context.store.with_grown_tree(options.model, options.version)
        study = require_kept_table(context.store, version).study(context)
    with context.progress.stage("validate"):
        folds = require_folds(study, None)
        if version.model.has_leaves:
            held_out = study.pooled(refit(version.fit, version.pruning_path(), study, folds).trials)
        else:
            held_out = study.predict(folds)
    scores = class_scores(held_out.scored, study.dataset.only(held_out.rows))
    label = class_of(version, options.label)
    wanted = options.recall, options.cutoff
    return _table(version, scores, label, folds.method, *wanted, remarks_of(study))


def cutoff_at(version: LoadedVersion, label: str | None, score: float) -> float:
    """Find the roundest cutoff that takes a scorecard's rows from this score on, and no others."""
    card, position = version.model.card, class_of(version, label)
    way = 1 if _rises(card, position) else -1
    last = way * math.ceil(round(way * score * 10.0**card.scaling.decimals, 6))
    shares = card.values_at(card.scaling.points(np.array([last, last - way], np.float64)))
    if shares[0, position] == shares[1, position]:
        detail = f"score is {score:g}, which is far beyond this card's. Give one within its range."
        raise Problem("invalid_option", detail)
    return float(distinct_cutoffs(shares[:, position])[0])


def class_of(version: LoadedVersion, label: str | None) -> int:
    """Find a class: by default the cutoff's, or else the unfavourable one, or the rarer."""
    model, favourable = version.model, version.options.favourable
    if not model.schema.has_two_classes:
        raise Problem("conflicting_options", "Cutoffs are for one target with exactly two classes.")
    if label is not None:
        return find_class(model.schema.target, label, "class")
    if model.decision.cutoff:
        return model.decision.cutoff.label
    if favourable is not None:
        return 1 - model.schema.target.classes.index(favourable)
    training = version.fit.training
    return 1 - int(np.sum(training["confusion_matrix"], axis=1).argmax()) if training else 1


def _table(
    version: LoadedVersion,
    held_out: ClassScores,
    label: int,
    method: str,
    recall: float | None,
    cutoff: float | None,
    notices: Sequence[Notice] = (),
) -> dict[str, Any]:
    model, is_format_1 = version.model, version.format == 1  # A version's figures never change.
    class_weights = np.array(version.training.class_weights)
    scores = as_served(model, class_weights, held_out, method, is_format_1)
    given = model.tree.value[~model.tree.is_split] if model.has_leaves else scores.shares
    possible = distinct_cutoffs(given[:, label])

    def entries(wanted: Floats) -> list[dict[str, Any]]:
        figures: dict[str, np.ndarray] = cutoff_table(scores, label, wanted)
        figures["flags_everyone"] = wanted <= given[:, label].min()
        columns = {name: each.tolist() for name, each in figures.items()}
        if model.has_points:
            decisions = (Decision(Cutoff(label, each)) for each in columns["cutoff"])
            columns["score"] = [_score_at(model.card, label, each) for each in decisions]
        return as_entries(columns)

    def entry(wanted: float | None) -> dict[str, Any] | None:
        return None if wanted is None else entries(np.array([wanted]))[0]

    recalls = cutoff_table(scores, label, possible[:-1])["recall"]
    if recall is not None:
        cutoff = next(iter(possible[:-1][recalls >= recall]), None)
    places = np.linspace(0, len(recalls) - 1, min(len(recalls), _MOST - 1)).round().astype(int)
    note, most = None, recalls.max(initial=0)
    if most < 1:
        note = f"A recall above {most:.1%} is reached only by flagging everyone."
    in_force, of_card = entry(_cutoff_in_force(model.decision, label, given, possible)), {}
    if model.has_points:
        of_card["flagged_scores"] = "at_least" if _rises(model.card, label) else "at_most"
        if in_force:  # No held-out row need lie at the very score where a tie is broken.
            in_force["score"] = _score_at(model.card, label, model.decision)
    return (
        version.heading
        | of_card
        | {
            "class": model.schema.target.classes[label],
            "method": method,
            "cutoffs": entries(possible[[*places, -1]]),
            "in_force": in_force,
            "chosen": entry(cutoff),
            "note": note,
            "warnings": notices,
        }
    )


def _rises(card: Scorecard, label: int) -> bool:
    return (card.scaling.slope > 0) == (label == 1)


def _score_at(card: Scorecard, label: int, decision: Decision) -> float | None:
    """The score next to the turn that is given the class. None if all on the card are alike."""
    rises = _rises(card, label)
    first = card.least_ticks(lambda values: (decision.classes(values)[0] == label) == rises)
    if first not in card.span[1:]:
        return None
    score: float = card.written(np.array(first - (not rises), np.float64)).item()
    return score


def _cutoff_in_force(
    decision: Decision, label: int, given: Floats, possible: Floats
) -> float | None:
    """Find a cutoff for this class that decides as `decision` does. None if it is never given."""
    is_flagged, (own_label, own) = decision.classes(given) == label, decision.cutoff or (label, 0.5)
    stated = own if own_label == label else round(1 - own, 12)
    if ((given[:, label] >= stated) == is_flagged).all():
        return stated
    reaching = possible[possible <= given[is_flagged, label].min(initial=1)]
    return float(reaching[0]) if is_flagged.any() else None
