"""What training saw of its features: each one's profile, and which flags form a one-hot set."""

import math
from typing import NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Feature
from espalier_engine.runtime.arrays import Floats, Ints

_SAMPLE = 20_000
_DECILES = np.arange(1, 10) / 10
_COMMON = 0.05
_DATE_STEPS = (86_400e6, 1e6, 1.0)  # A day, a second and a microsecond.
_NUMBER_STEPS = tuple(float(f"1e-{places}") for places in range(10))


class Profile(NamedTuple):
    """The distribution of one feature in training."""

    mean: float
    spread: float  # The standard deviation.
    step: float  # The values are multiples of this.
    is_continuous: bool  # Or else they are not, and the step is just too fine to matter.
    edges: list[float]  # Of the bins. A category has a bin for each level instead.
    counts: list[int]  # Of a sample of the rows, by bin, and then its gaps.


def profiles_of(dataset: Dataset) -> list[Profile]:
    rows = sample_of(len(dataset), _SAMPLE)
    pairs = zip(dataset.schema.features, dataset.values, strict=True)
    return [_profile(feature, values, values[rows]) for feature, values in pairs]


def sample_of(rows: int, most: int, seed: int = 0) -> Ints:
    """The indices of at most `most` rows, drawn at random, in rising order."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.RandomState(seed).permutation(rows)[:most])


def bins_of(feature: Feature, edges: list[float], values: Floats) -> Ints:
    """Each value's bin. Gaps have the last."""
    gaps = np.isnan(values)
    if feature.levels:
        return np.where(gaps, len(feature.levels), values).astype(np.int64)
    return np.where(gaps, len(edges) + 1, np.searchsorted(edges, values))


def count_bins(feature: Feature, edges: list[float], values: Floats) -> Ints:
    width = (len(feature.levels) or len(edges) + 1) + 1
    return np.bincount(bins_of(feature, edges, values), minlength=width)


def _profile(feature: Feature, values: Floats, sample: Floats) -> Profile:
    values, present, edges = values[~np.isnan(values)], sample[~np.isnan(sample)], list[float]()
    if len(present) and not feature.levels:
        edges = _edges(present)
    mean, spread = 0.0, 0.0
    if size := float(np.abs(values).max(initial=0)):  # In its own units, lest the squares overflow.
        scaled = values / size
        mean, spread = float(scaled.mean()) * size, float(scaled.std()) * size
    spread = spread or 1.0
    steps = _DATE_STEPS if feature.type == "date" else _NUMBER_STEPS
    fitting = (each for each in steps if _are_multiples(present, each))
    step = next((each for each in fitting if _are_multiples(values, each)), None)
    fine = float(f"1e{max(math.floor(math.log10(spread)) - 6, -300)}")
    counts = count_bins(feature, edges, sample).tolist()
    return Profile(mean, spread, step or fine, step is None, edges, counts)


def _edges(values: Floats) -> list[float]:
    """Bin edges at the deciles. A common value has a bin to itself, so that its drift shows."""
    deciles = np.unique(np.quantile(values, _DECILES, method="lower"))
    is_common = (values == deciles[:, None]).mean(axis=1) >= _COMMON
    with np.errstate(over="ignore"):
        below = np.nextafter(deciles[is_common & (deciles > values.min())], -np.inf)
    return list(np.union1d(deciles, below).tolist())


def _are_multiples(values: Floats, step: float) -> bool:
    if step >= 1:
        return bool((np.rint(values / step) * step == values).all())
    with np.errstate(over="ignore"):
        return bool((np.round(values, round(-math.log10(step))) == values).all())


_CHANCE = 0.001  # That a flag would miss all the others' rows by luck.
_FIRST_BYTES = 64


class OneHot(NamedTuple):
    """A set of flags of which at most one is 1 in any training row."""

    features: list[int]  # The commonest first.
    is_exhaustive: bool  # Every row has one.


def find_one_hot(dataset: Dataset) -> list[OneHot]:
    """Find the one-hot sets. Commonest first, a flag joins the first set it shares no row with."""
    columns = enumerate(zip(dataset.schema.features, dataset.values, strict=True))
    flags = {
        index: np.packbits(values == 1)
        for index, (feature, values) in columns
        if len(feature.levels) == 2
        or ((feature.low, feature.high) == (0, 1) and not (values % 1 > 0).any())
    }
    counts = {index: int(np.bitwise_count(bits).sum()) for index, bits in flags.items()}
    members, shares = list[list[int]](), np.zeros(len(flags))
    covered = np.zeros((len(flags), (len(dataset) + 7) // 8), np.uint8)
    for index in sorted(flags, key=lambda each: -counts[each]):
        bits, sets = flags[index], np.arange(len(members))
        share = counts[index] / len(dataset)
        is_telling = (1 - shares[sets]).clip(0) ** counts[index] < _CHANCE
        sets = sets[is_telling | np.isclose(shares[sets] + share, 1, 0, 1e-12)]
        for part in (np.flatnonzero(bits)[:_FIRST_BYTES], np.flatnonzero(bits)):  # Most fail early.
            sets = sets[~(covered[sets[:, None], part] & bits[part]).any(axis=1)]
        if not len(sets):
            sets = np.array([len(members)])
            members.append([])
        members[sets[0]].append(index)
        covered[sets[0]] |= bits
        shares[sets[0]] += share
    return [
        OneHot(own, sum(map(counts.__getitem__, own)) == _rows_without_gaps(dataset, own))
        for own in members
        if len(own) > 1
    ]


def _rows_without_gaps(dataset: Dataset, features: list[int]) -> int:
    return int((~np.isnan(dataset.values[features]).any(axis=0)).sum())
