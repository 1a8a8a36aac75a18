"""Compiling the kernels, or loading them from the cache, before a request has to wait."""

import numpy as np

from espalier.engine.dataset import Dataset
from espalier.engine.growth.options import GrowthOptions
from espalier.engine.kernel import CACHE
from espalier.engine.pruning.path import weakest_link_path
from espalier.engine.pruning.validation import cross_validate
from espalier.engine.routing import Router
from espalier.engine.schema import Feature, Schema, Target
from espalier.engine.splits import blank_splits
from espalier.engine.tree import Statistics, Tree

_FINISHED = CACHE / "compiled" / "finished"


def is_compiled() -> bool:
    return _FINISHED.exists()


def warm_up_scoring() -> None:
    no_splits = blank_splits(np.empty(0, np.int32), np.empty(0, np.int64))
    statistics = Statistics(np.ones((1, 1), np.int32), np.ones(1), np.zeros(1), np.empty(0))
    leaf = Tree(
        np.zeros(1, np.bool_), np.zeros(1, np.int32), np.zeros((1, 1)), no_splits, statistics
    )
    Router(leaf).route(np.empty((1, 0)))
    weakest_link_path(leaf)


def warm_up_training() -> None:
    numbers = np.arange(4.0)
    for target in (Target("y", (0, 1, 2, 3)), Target("y")):
        options = GrowthOptions("gini" if target.classes else "squared_error")
        dataset = Dataset(Schema((Feature("x"),), target), numbers[None, :], numbers, np.ones(4))
        cross_validate(dataset, options, np.arange(4) % 2)


def compile_all() -> None:
    warm_up_scoring()
    warm_up_training()
    _FINISHED.parent.mkdir(exist_ok=True)
    _FINISHED.touch()
