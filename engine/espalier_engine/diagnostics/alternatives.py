"""Other kinds of model on a study's folds. Of a large table they learn from a sample."""

from dataclasses import replace

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.profile import sample_of
from espalier_engine.model.decision import HeldOut
from espalier_engine.runtime.arrays import Flags
from espalier_engine.runtime.threads import no_progress
from espalier_engine.training.ensembles import cross_predict, fit_ensemble
from espalier_engine.training.folds import Folds
from espalier_engine.training.recipe import Recipe
from espalier_engine.training.scorecards import choose_splits
from espalier_engine.training.study import Study

_MOST_CELLS, _MOST_ROWS, _FEWEST_ROWS = 500_000, 25_000, 500


def usable_rows(dataset: Dataset, folds: Folds) -> Flags:
    """The sample that another kind of model learns from, with a row of every block."""
    most = max(min(_MOST_ROWS, _MOST_CELLS // len(dataset.schema.features)), _FEWEST_ROWS)
    usable = np.zeros(len(dataset), np.bool_)
    usable[sample_of(len(dataset), min(most, len(dataset)))] = True
    usable[np.unique(folds.block, return_index=True)[1]] = True
    return usable


def try_alternative(study: Study, recipe: Recipe, folds: Folds) -> tuple[int, HeldOut]:
    """Cross-validate a recipe. Return how many rows it may learn from, and its predictions."""
    assert recipe.ensemble
    usable = usable_rows(study.dataset, folds)
    if recipe.ensemble.kind == "scorecard":
        return _try_scorecard(study, recipe, folds, usable)
    recipe = replace(recipe, dependence=study.recipe.dependence)
    held_out, _ = cross_predict(study.weighted, recipe, folds, study.threads, usable=usable)
    return int(usable.sum()), held_out


def _try_scorecard(
    study: Study, recipe: Recipe, folds: Folds, usable: Flags
) -> tuple[int, HeldOut]:
    """Let the sample's folds choose the card's size, as in training, and test it on every row."""
    assert recipe.ensemble
    dataset, rows = study.weighted, np.flatnonzero(usable)
    own = folds._replace(block=folds.block[rows], purged=tuple(each[rows] for each in folds.purged))
    if not all(folds.learned(fold)[rows].any() for fold in range(folds.size)):
        rows, own = np.arange(len(dataset)), folds
    sample = dataset.only(rows)
    splits, held_out = choose_splits(sample, recipe, own, study.threads, no_progress)
    if len(sample) == len(dataset):
        return len(rows), held_out
    sized = replace(recipe, ensemble=replace(recipe.ensemble, chosen_splits=splits))

    def predict(fold: int) -> np.ndarray:
        card = fit_ensemble(sample, sized, kept=folds.learned(fold)[rows])
        return card.score_dataset(dataset, folds.tested(fold)).values

    return len(rows), folds.pooled(study.threads.map(predict, range(folds.size)))
