"""A version's recipe followed again on each fold of its kept table."""

from typing import NamedTuple

from espalier.engine.pruning.path import PruningPath, weakest_link_path
from espalier.engine.pruning.validation import Trial, pruned, shrunk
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


def refit(
    version: Version,
    grown: Tree,
    study: Study,
    folding: Folding,
    threads: Threads,
    notices: list[Notice],
) -> Refits:
    """A tree that was snipped by hand is matched by its size."""
    if not (unpruned := study.cross_validate(folding, threads, notices)):
        raise Problem("too_few_rows", "This takes at least two rows, or groups, to hold one out.")
    path = weakest_link_path(grown, version.pruning_cost())
    step, trials = path.step_within(version.model.tree.n_leaves), unpruned
    if version.facts["pruning"]:
        trials = pruned(unpruned, study.dataset, float(path.typical_alphas()[step]), path.cost)
    trials = shrunk(trials, version.facts["shrinkage"], version.training.one_row)
    return Refits(trials, unpruned, path, step)
