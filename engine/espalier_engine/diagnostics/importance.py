"""How much worse predictions get when a feature is shuffled, and which features go together."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.profile import Profile, bins_of, sample_of
from espalier_engine.metrics.losses import Metric, row_losses
from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Floats, Ints

STRONG = 0.8

_SHUFFLED_ROWS, _SHUFFLED_CELLS = 50_000, 5_000_000
_COMPARED_ROWS, _COMPARED_CELLS = 5_000, 2_000_000
_FEW_MOVED = 0.25
_LEVELS = 12  # With the gaps, and the rarest as one.


def permutation_losses(
    model: Model, dataset: Dataset, metric: Metric, repeats: int, seed: int
) -> Floats:
    """[repeat, feature]: the rise in the mean loss. It is 0 for a feature that is not consulted."""
    most = min(_SHUFFLED_ROWS, _SHUFFLED_CELLS // max(len(model.features), 1))
    rows = sample_of(len(dataset), most if model.has_leaves else most // 10, seed)
    matrix, weights = dataset.matrix(model.features, rows), dataset.weights[rows]
    losses_given = lru_cache(1)(
        lambda answers: row_losses(answers.value, dataset, metric, model.decision)
    )

    def losses(chosen: Ints | slice) -> Floats:
        answers, given, _ = model.answer(matrix[chosen])
        return np.asarray(losses_given(answers)(given, rows[chosen]))

    unshuffled, random = losses(slice(None)), np.random.RandomState(seed)
    rises = np.zeros((repeats, len(dataset.schema.features)))
    for feature, column in zip(model.features, matrix.T, strict=True):
        values = column.copy()
        for repeat in range(repeats):
            column[:] = random.permutation(values)
            moved, rise = np.flatnonzero(column != values), np.zeros(len(rows))
            if len(moved):  # Of a feature that is mostly 0, few rows need scoring again.
                chosen = moved if len(moved) < _FEW_MOVED * len(rows) else slice(None)
                rise[chosen] = losses(chosen) - unshuffled[chosen]
            rises[repeat, feature] = np.average(rise, weights=weights)
        column[:] = values
    return rises


def correlated_pairs(
    dataset: Dataset, profiles: Sequence[Profile], chosen: Sequence[int]
) -> Iterator[tuple[int, int, float]]:
    """Each strong correlation of a chosen feature with another, on the rows that have both.

    It is Spearman's correlation, or Cramér's V where either feature has no order.
    """
    features = dataset.schema.features
    most = min(_COMPARED_ROWS, _COMPARED_CELLS // len(features))
    values = dataset.matrix(np.arange(len(features)), sample_of(len(dataset), most)).T
    is_category = np.array([feature.takes_subsets for feature in features])
    ranks = np.array(list(map(_ranks, values)))
    columns = zip(features, (profile.edges for profile in profiles), values, strict=True)
    bins = np.array([_commonest(bins_of(*each)) for each in columns])
    for place, first in enumerate(chosen):
        present = ~np.isnan(values[first] + values)
        with np.errstate(invalid="ignore", divide="ignore"):
            by_level = _cramers_v(bins[first], bins, present)
            by_rank = _pearson(ranks[first], ranks, present)
        strengths = np.where(is_category | is_category[first], by_level, by_rank)
        for second in np.flatnonzero((np.abs(strengths) >= STRONG) & (present.sum(axis=1) >= 20)):
            if second not in chosen[: place + 1]:
                yield first, int(second), float(np.clip(strengths[second], -1, 1))


def _ranks(values: Floats) -> Floats:
    _, among, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[among])


def _commonest(bins: Ints) -> Ints:
    places = np.argsort(np.argsort(-np.bincount(bins), kind="stable"))
    return np.minimum(places[bins], _LEVELS - 1)


def _pearson(one: Floats, others: Floats, present: np.ndarray) -> Floats:
    count = present.sum(axis=1, keepdims=True)
    x = present * (one - (one * present).sum(axis=1, keepdims=True) / count)
    y = present * (others - (others * present).sum(axis=1, keepdims=True) / count)
    return np.asarray((x * y).sum(axis=1) / np.sqrt((x**2).sum(axis=1) * (y**2).sum(axis=1)))


def _cramers_v(one: Ints, others: Ints, present: np.ndarray) -> Floats:
    """Cramér's V with each of `others`, less what chance alone gives a table of that size."""
    cells = (np.arange(len(others))[:, None] * _LEVELS + one) * _LEVELS + others
    tables = np.bincount(cells[present], minlength=len(others) * _LEVELS**2)
    tables = tables.reshape(-1, _LEVELS, _LEVELS)
    down, across = tables.sum(axis=2), tables.sum(axis=1)
    phi = np.nansum(tables**2 / (down[:, :, None] * across[:, None, :]), axis=(1, 2)) - 1
    freedoms = np.count_nonzero([down, across], axis=2) - 1
    excess = phi - freedoms.prod(axis=0) / (present.sum(axis=1) - 1)
    return np.where(freedoms.min(axis=0) > 0, np.sqrt(excess / freedoms.min(axis=0)), 0.0)
