"""The table from which a cutoff is chosen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from espalier.engine.diagnostics.cutoffs import cutoff_table, distinct_cutoffs
from espalier.engine.diagnostics.metrics import ClassScores, class_scores
from espalier.engine.ensembles.fitting import cross_predict
from espalier.engine.pruning.validation import pooled_predictions
from espalier.engine.threads import Threads
from espalier.service.audit_options import CutoffOptions
from espalier.service.operations.ensembles import recipe_of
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


def stored_cutoffs(version: Version, label: str | None) -> dict[str, Any] | None:
    """None if the version was never validated."""
    position = _class_of(version, label)
    if version.held_out is None:
        return None
    return _table(
        version, version.held_out, position, version.facts["metrics"]["validation"]["method"]
    )


def cutoffs(
    store: Store, options: CutoffOptions, __: TableSource, threads: Threads, progress: Progress
) -> dict[str, Any]:
    with progress.stage("read"):
        version, grown = store.version_and_grown_tree(options.model, options.version)
        study = require_kept_study(store, version, progress)
    with progress.stage("validate"):
        folding = Folding(_FOLDS, False, study.options.group, study.options.seed)
        folds = require_folds(study, folding, notices := list[Notice]())
        if version.model.combination:
            scored, _ = cross_predict(study.weighted, recipe_of(study), folds, threads)
            method = f"{folds.max() + 1}-fold"
        else:
            refits = refit(version, grown, study, folds, threads, notices)
            scored, method = pooled_predictions(refits.trials), refits.method
    scores = class_scores(scored, study.dataset)
    return _table(version, scores, _class_of(version, options.label), method, notices)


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
    version: Version, held_out: ClassScores, label: int, method: str, notices: Sequence[Notice] = ()
) -> dict[str, Any]:
    scores = operating_scores(model := version.model, version.training, held_out, method)
    given = scores.shares if model.combination else model.tree.value[~model.tree.is_split]
    possible = distinct_cutoffs(given[:, label])
    places = np.linspace(0, len(possible) - 1, min(len(possible), _MOST)).round().astype(int)
    columns = {
        name: each.tolist() for name, each in cutoff_table(scores, label, possible[places]).items()
    }
    named = {"class": version.model.schema.target.classes[label], "method": method}
    return version.heading | named | {"cutoffs": as_entries(columns), "warnings": notices}
