"""The table from which a cutoff is chosen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from espalier.engine.diagnostics.cutoffs import cutoff_table, distinct_cutoffs
from espalier.engine.diagnostics.metrics import ClassScores, class_scores
from espalier.engine.threads import Threads
from espalier.service.audit_options import CutoffOptions
from espalier.service.operations.ensembles import predict_by_folds
from espalier.service.operations.facts import operating_scores
from espalier.service.operations.outputs import as_entries
from espalier.service.operations.progress import Progress
from espalier.service.operations.refits import refit, require_folds
from espalier.service.operations.study import Folding, require_kept_study
from espalier.service.problems import Notice, Problem
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.submission import TableSource
from espalier.service.tables.targets import find_class

_MOST = 1000
_FOLDS = 5


def stored_cutoffs(
    version: Version, label: str | None, recall: float | None = None
) -> dict[str, Any] | None:
    """None if the version was never validated."""
    position = _class_of(version, label)
    if version.held_out is None:
        return None
    method, later = (version.scores() or {})["method"], version.facts["metrics"].get("forward")
    scores = version.forward if later and later["method"] == method else None
    return _table(version, scores or version.held_out, position, method, recall)


def cutoffs(
    store: Store, options: CutoffOptions, __: TableSource, threads: Threads, progress: Progress
) -> dict[str, Any]:
    with progress.stage("read"):
        version, grown = store.version_and_grown_tree(options.model, options.version)
        study = require_kept_study(store, version, progress)
    with progress.stage("validate"):
        folding = Folding(_FOLDS, False, study.options.seed)
        folds = require_folds(study, folding, notices := list[Notice]())
        if version.model.combination:
            held_out = predict_by_folds(study, threads, folds)
        else:
            held_out = study.predictions(
                refit(version, grown, study, folds, threads, notices).trials
            )
    scores = class_scores(held_out.scored, study.dataset.only(held_out.rows))
    label = _class_of(version, options.label)
    return _table(version, scores, label, folds.method, options.recall, notices)


def _class_of(version: Version, label: str | None) -> int:
    """By default the class of the cutoff in force, or else the unfavourable one, or the rarer."""
    model, favourable = version.model, version.options["favourable"]
    if not model.schema.has_two_classes:
        raise Problem("conflicting_options", "Cutoffs are for one target with exactly two classes.")
    if label is not None:
        return find_class(model.schema.target, label, "class")
    if model.decision.cutoff:
        return model.decision.cutoff.label
    if favourable is not None:
        return 1 - model.schema.target.classes.index(favourable)
    training = version.facts["metrics"]["training"]
    return 1 - int(np.sum(training["confusion_matrix"], axis=1).argmax()) if training else 1


def _table(
    version: Version,
    held_out: ClassScores,
    label: int,
    method: str,
    recall: float | None,
    notices: Sequence[Notice] = (),
) -> dict[str, Any]:
    model, in_whole_rows = version.model, version.format > 1  # A version's figures never change.
    scores = operating_scores(model, version.training, held_out, method, in_whole_rows)
    given = scores.shares if model.combination else model.tree.value[~model.tree.is_split]
    possible = distinct_cutoffs(given[:, label])
    columns = cutoff_table(scores, label, possible)
    is_everyone = np.arange(len(possible)) == len(possible) - 1

    def entries(places: Any) -> list[dict[str, Any]]:
        figures = columns | {"flags_everyone": is_everyone}
        return as_entries({name: each[places].tolist() for name, each in figures.items()})

    recalls = columns["recall"][~is_everyone]
    reaching = np.flatnonzero(recalls >= (np.inf if recall is None else recall))[:1]
    places = np.linspace(0, len(recalls) - 1, min(len(recalls), _MOST - 1)).round().astype(int)
    note, most = None, recalls.max(initial=0)
    if most < 1:
        note = f"A recall above {most:.1%} is reached only by flagging everyone."
    return version.heading | {
        "class": model.schema.target.classes[label],
        "method": method,
        "cutoffs": entries([*places, -1]),
        "chosen": next(iter(entries(reaching)), None),
        "note": note,
        "warnings": notices,
    }
