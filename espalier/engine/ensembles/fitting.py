"""An ensemble of any kind, on all of a dataset or on each of its folds."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from espalier.engine.answers import Scored
from espalier.engine.arrays import Flags, Floats, Ints
from espalier.engine.combination import Combination
from espalier.engine.dataset import Dataset
from espalier.engine.ensembles.boosting import boost
from espalier.engine.ensembles.forest import grow_forest
from espalier.engine.ensembles.options import EnsembleOptions
from espalier.engine.growth.options import GrowthOptions
from espalier.engine.model import Model
from espalier.engine.threads import ONE_THREAD, Advance, Threads, unwatched

# What else to learn from a fold's model and its held-out rows. It may run on another machine.
Inspection = Callable[[Model, Dataset, Ints], Floats]


class Recipe(NamedTuple):
    growth: GrowthOptions
    options: EnsembleOptions
    groups: Ints | None = None


def fit(
    dataset: Dataset,
    recipe: Recipe,
    threads: Threads = ONE_THREAD,
    advance: Advance = unwatched,
    kept: Flags | None = None,
) -> Model:
    growth, options, groups = recipe
    # Once glibc has freed a block this large, it keeps smaller ones for the next tree to use, and
    # does not have the system clear new pages for each.
    np.empty(31 << 20, np.uint8)
    if options.kind == "boosting":
        trees, combination = boost(dataset, growth, options, kept, groups, threads, advance)
    else:
        trees = grow_forest(dataset, growth, options, kept, threads, advance)
        combination = Combination()
    return Model(dataset.schema, trees, combination=combination)


def cross_predict(
    dataset: Dataset,
    recipe: Recipe,
    folds: Ints,
    threads: Threads,
    advance: Advance = unwatched,
    usable: Flags | None = None,
    inspect: Inspection | None = None,
) -> tuple[Scored, list[Floats]]:
    """Each row's value from the model that did not see it. Only `usable` rows are learned from."""
    work = partial(_try_fold, recipe, folds.astype(np.uint8), usable, inspect)
    tried = threads.spread(work, dataset, range(folds.max() + 1), advance)
    values = np.empty((len(dataset), dataset.schema.width))
    for fold, (found, _) in enumerate(tried):
        values[folds == fold] = found
    return Scored(values, np.arange(len(dataset))), [each for _, each in tried if each is not None]


def _try_fold(
    recipe: Recipe,
    folds: np.ndarray,
    usable: Flags | None,
    inspect: Inspection | None,
    dataset: Dataset,
    fold: int,
) -> tuple[Floats, Floats | None]:
    kept, rows = folds != fold, np.flatnonzero(folds == fold)
    model = fit(dataset, recipe, kept=kept if usable is None else kept & usable)
    found = inspect(model, dataset, rows) if inspect else None
    return model.score_dataset(dataset, rows).values, found
