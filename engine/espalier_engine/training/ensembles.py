"""An ensemble of any kind, on all of a dataset or on each of its folds."""

from collections.abc import Callable
from functools import partial

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.model.decision import HeldOut, Scored
from espalier_engine.model.model import Ensemble, Model
from espalier_engine.routing.combiner import Combination
from espalier_engine.runtime.arrays import Flags, Floats, Ints
from espalier_engine.runtime.threads import ONE_THREAD, Advance, Threads, unwatched
from espalier_engine.training.boosting import boost
from espalier_engine.training.folds import Folds
from espalier_engine.training.forest import grow_forest
from espalier_engine.training.recipe import Recipe

# What else to learn from a fold's model and its held-out rows. It may run on another machine.
Inspection = Callable[[Model, Dataset, Ints], Floats]


def fit_ensemble(
    dataset: Dataset,
    recipe: Recipe,
    threads: Threads = ONE_THREAD,
    advance: Advance = unwatched,
    kept: Flags | None = None,
) -> Model:
    """Fit on the `kept` rows, or on all."""
    growth, options, dependence = recipe.growth, recipe.ensemble, recipe.dependence
    assert options
    # Once glibc has freed a block this large, it keeps smaller ones for the next tree to use, and
    # does not have the system clear new pages for each.
    np.empty(31 << 20, np.uint8)
    if options.kind == "boosting":
        trees, combination = boost(dataset, growth, options, kept, dependence, threads, advance)
    else:
        trees = grow_forest(dataset, growth, options, kept, threads, advance)
        combination = Combination()
    return Ensemble(dataset.schema, trees, recipe.decision, combination)


def cross_predict(
    dataset: Dataset,
    recipe: Recipe,
    folds: Folds,
    threads: Threads,
    advance: Advance = unwatched,
    usable: Flags | None = None,
    inspect: Inspection | None = None,
) -> tuple[HeldOut, list[Floats]]:
    """Each row's value from the model that did not see it. Only `usable` rows are learned from."""
    work = partial(_try_fold, recipe, folds, usable, inspect)
    tried = threads.spread(work, dataset, range(folds.size), advance)
    rows = np.concatenate([folds.tested(fold) for fold in range(folds.size)])
    values = np.concatenate([found for found, _ in tried])[rows.argsort()]
    held_out = HeldOut(Scored(values, np.arange(len(rows))), np.sort(rows))
    return held_out, [each for _, each in tried if each is not None]


def _try_fold(
    recipe: Recipe,
    folds: Folds,
    usable: Flags | None,
    inspect: Inspection | None,
    dataset: Dataset,
    fold: int,
) -> tuple[Floats, Floats | None]:
    kept, rows = folds.learned(fold), folds.tested(fold)
    if usable is not None and (kept & usable).any():
        kept &= usable
    model = fit_ensemble(dataset, recipe, kept=kept)
    found = inspect(model, dataset, rows) if inspect else None
    return model.score_dataset(dataset, rows).values, found
