"""What training saw of its features: each one's profile, and which flags form a one-hot set."""

import math
from typing import NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Feature
from espalier_engine.data.sparse import Held, SparseValues
from espalier_engine.runtime.arrays import Floats, Ints
from espalier_engine.runtime.kernel import kernel

_SAMPLE = 20_000
_DECILES = np.arange(1, 10) / 10
_COMMON = 0.05
_DATE_STEPS = np.array([86_400e6, 1e6, 1.0])  # A day, a second and a microsecond.
_NUMBER_STEPS = np.array([float(f"1e-{places}") for places in range(10)])
_CHANCE = 0.001  # That a flag would miss all the others' rows by luck.
_FIRST_BYTES = 64


class Profile(NamedTuple):
    """The distribution of one feature in training."""

    mean: float
    spread: float  # The standard deviation.
    step: float  # The values are multiples of this.
    is_continuous: bool  # Or else they are not, and the step is just too fine to matter.
    edges: list[float]  # Of the bins. A category has a bin for each level instead.
    counts: list[int]  # Of a sample of the rows, by bin, and then its gaps.


def profiles_of(dataset: Dataset) -> list[Profile]:
    columns, features = dataset.columns, dataset.schema.features
    samples = columns.sampled(sample_of(len(dataset), _SAMPLE))
    return list(map(_profile, features, map(columns.held, range(len(features))), samples))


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


def count_bins(feature: Feature, edges: list[float], values: Floats, times: Ints) -> Ints:
    """The rows in each bin, where each value stands for as many as `times` says."""
    width = (len(feature.levels) or len(edges) + 1) + 1
    return np.bincount(bins_of(feature, edges, values), times, width).astype(np.int64)


def _profile(feature: Feature, held: Held, sample: Held) -> Profile:
    (present, times), edges = sample.tally(), list[float]()
    if len(present) and not feature.levels:
        edges = _edges(present, times)
    mean, spread = _moments(held.cells, held.zeros)
    spread = spread or 1.0
    step = _coarsest_step(held.cells, _DATE_STEPS if feature.type == "date" else _NUMBER_STEPS)
    fine = float(f"1e{max(math.floor(math.log10(spread)) - 6, -300)}")
    counts = count_bins(feature, edges, present, times).tolist()
    counts[-1] = sample.size - sum(counts)
    return Profile(mean, spread, step or fine, not step, edges, counts)


def _edges(distinct: Floats, times: Ints) -> list[float]:
    """Bin edges at the deciles. A common value has a bin to itself, so that its drift shows."""
    ends = times.cumsum()
    total, edges = int(ends[-1]), set[float]()
    for at in ends.searchsorted(np.floor((total - 1) * _DECILES), "right").tolist():
        edges.add(value := distinct.item(at))
        if at and times.item(at) / total >= _COMMON:
            edges.add(math.nextafter(value, -math.inf))
    return sorted(edges)


@kernel
def _moments(cells: Floats, zeros: int) -> tuple[float, float]:
    """The mean and the standard deviation of the cells that are no gaps, and of further zeros."""
    size, count = 0.0, zeros
    for cell in cells:
        size = abs(cell) if abs(cell) > size else size
        count += cell == cell
        zeros += cell == 0  # Counted apart, so that sums round alike however a feature is held.
    if size == 0:
        return 0.0, 0.0
    total = 0.0  # In the feature's own units, lest the squares overflow.
    for cell in cells:
        total += cell / size if abs(cell) > 0 else 0.0
    centre = total / count
    squares = zeros * centre**2
    for cell in cells:
        squares += (cell / size - centre) ** 2 if abs(cell) > 0 else 0.0
    return centre * size, math.sqrt(squares / count) * size


@kernel
def _coarsest_step(cells: Floats, steps: Floats) -> float:
    """The first step of which every cell is a multiple, or else 0."""
    for step in steps:
        parts = np.rint(1 / step)  # Unlike a step below 1, this is exact.
        for cell in cells:
            rounded = np.rint(cell / step) * step if step >= 1 else np.rint(cell * parts) / parts
            if rounded != cell and cell == cell:
                break
        else:
            return float(step)
    return 0.0


class OneHot(NamedTuple):
    """A set of flags of which at most one is 1 in any training row."""

    features: list[int]  # The commonest first.
    is_exhaustive: bool  # Every row has one.


def find_one_hot(dataset: Dataset) -> list[OneHot]:
    """Find the one-hot sets. Commonest first, a flag joins the first set it shares no row with."""
    columns, size = dataset.columns, len(dataset)
    counts = {
        index: int(np.count_nonzero(columns.held(index).cells == 1))
        for index, feature in enumerate(dataset.schema.features)
        if len(feature.levels) == 2
        or ((feature.low, feature.high) == (0, 1) and not (columns.held(index).cells % 1 > 0).any())
    }
    # A rarer flag could miss any of the rest by luck, so none would join a set that it began.
    founders = {
        index
        for index, count in counts.items()
        if (1 - count / size) ** count < 2 * _CHANCE or 2 * count >= size
    }
    members, shares = list[list[int]](), np.zeros(len(founders))
    covered = np.zeros((len(founders), (size + 7) // 8), np.uint8)
    for index in sorted(counts, key=lambda each: -counts[each]) if founders else ():
        sets, share = np.arange(len(members)), counts[index] / size
        is_telling = (1 - shares[sets]).clip(0) ** counts[index] < _CHANCE
        sets = sets[is_telling | np.isclose(shares[sets] + share, 1, 0, 1e-12)]
        if not len(sets) and index not in founders:
            continue
        bits = np.packbits(columns[index] == 1)
        for part in (np.flatnonzero(bits)[:_FIRST_BYTES], np.flatnonzero(bits)):  # Most fail early.
            sets = sets[~(covered[sets[:, None], part] & bits[part]).any(axis=1)]
        if not len(sets):
            if index not in founders:
                continue
            sets = np.array([len(members)])
            members.append([])
        members[sets[0]].append(index)
        covered[sets[0]] |= bits
        shares[sets[0]] += share
    return [
        OneHot(own, sum(map(counts.__getitem__, own)) == _rows_without_gaps(columns, own))
        for own in members
        if len(own) > 1
    ]


def _rows_without_gaps(columns: SparseValues, features: list[int]) -> int:
    has_gap = np.zeros(columns.shape[1], np.bool_)
    for cells, _, rows in map(columns.held, features):
        has_gap[rows] |= np.isnan(cells)
    return int((~has_gap).sum())
