"""A version's recipe followed again on each fold of its kept table."""

from typing import NamedTuple

from espalier.engine.arrays import Ints
from espalier.engine.pruning.path import PruningPath, weakest_link_path
from espalier.engine.pruning.validation import Trial, cross_validate, pruned, shrunk, try_on
from espalier.engine.threads import Threads
from espalier.engine.tree import Tree
from espalier.service.operations.study import Folding, Study
from espalier.service.problems import Notice, Problem
from espalier.service.store.version import Version


class Refits(NamedTuple):
    trials: list[Trial]  # Pruned and shrunk as the version was.
    unpruned: list[Trial]
    path: PruningPath
    step: int
    method: str


def require_folds(study: Study, folding: Folding, notices: list[Notice]) -> Ints:
    if (folds := study.deal(folding, notices)) is None:
        raise Problem("too_few_rows", "This takes at least two rows, or groups, to hold one out.")
    return folds


def refit(
    version: Version,
    grown: Tree,
    study: Study,
    folds: Ints,
    threads: Threads,
    notices: list[Notice],
) -> Refits:
    unpruned = cross_validate(study.weighted, study.growth, folds, threads, study.progress.advance)
    path = weakest_link_path(grown, version.pruning_cost())
    step, trials = path.step_within(version.model.tree.n_leaves), unpruned
    if "nodes" in (version.facts["pruning"] or ()):
        message = (
            "This tree was snipped by hand, which no fold can repeat. Its calibration, cutoffs and "
            "importance are therefore of its own training rows, and flatter it. Send other rows "
            "to /evaluate."
        )
        notices.append(Notice(code="not_held_out", message=message))
        trials = [try_on(version.model.tree, study.dataset, each.rows) for each in unpruned]
        return Refits(trials, unpruned, path, step, "training rows")
    if version.facts["pruning"]:
        trials = pruned(unpruned, study.dataset, float(path.typical_alphas()[step]), path.cost)
    trials = shrunk(trials, version.facts["shrinkage"], version.training.one_row)
    return Refits(trials, unpruned, path, step, f"{len(trials)}-fold")
