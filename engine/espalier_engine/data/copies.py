"""Finding rows that are copies of each other, as against rows that are alike by chance.

How often a row would turn up by chance is taken from its cells' frequencies, as if the columns
were independent.
"""

import numpy as np
from numpy.typing import NDArray

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.sparse import Values, columns_of
from espalier_engine.runtime.arrays import Flags, Floats, Ints

_FEWEST_DISTINCT = 30  # With fewer different rows, as in the Titanic's table, most repeat.
_NEGLIGIBLE, _FEWEST_COPIES = 0.01, 5  # A share of the rows, and a count, that cannot move a score.
_UNLIKELY, _IMPLAUSIBLE = 0.2, 0.01  # A row's expected count, as a share of its count.
_EXCESS = 3  # Over the whole table, of the pairs found to those expected.
_MIX = np.uint64(0x9E3779B97F4A7C15)


def groups_of_copies(dataset: Dataset) -> Ints | None:
    """A group number for each row, which its copies share. None if too few are copies to matter."""
    alike, sizes = _distinct_rows(_hashes(dataset.values))
    if len(sizes) < _FEWEST_DISTINCT or len(sizes) > (1 - _NEGLIGIBLE) * len(dataset):
        return None
    expected, twins = _expected(dataset.values, np.arange(len(dataset))), sizes[alike] - 1
    is_rare = expected < 1
    rows = np.flatnonzero((twins > 0) & (expected < _UNLIKELY * sizes[alike]))
    # Columns that go together make rows alike more often. Only copies also agree in the target.
    outcome, outcome_sizes = _distinct_rows(_hashes(dataset.outcomes))
    same, same_sizes = _distinct_rows(_hashes(np.array([alike[rows], outcome[rows]], np.float64)))
    by_chance = ((outcome_sizes / len(dataset)) ** 2).sum()
    if (
        len(rows) - len(same_sizes) < max(_NEGLIGIBLE * len(dataset), _FEWEST_COPIES)
        or twins[is_rare].sum() < _EXCESS * expected[is_rare].sum()
        or (same_sizes[same] - 1).sum() < twins[rows].sum() * (1 + by_chance) / 2
    ):
        return None
    groups = np.arange(len(dataset))
    groups[rows] = len(dataset) + alike[rows]
    return groups


def rows_of_training(training: Values, other: Values) -> Flags:
    """Which of the `other` rows are training rows. Both are [column, row], with the targets."""
    count = training.shape[1]
    kinds, sizes = _distinct_rows(np.concatenate([_hashes(training), _hashes(other)]))
    trained, found = np.bincount(kinds[:count], minlength=len(sizes)), kinds[count:]
    # A new row matches a training row about as often as one of those matches another.
    is_unique = (trained[kinds[:count]] > 1).mean() < _IMPLAUSIBLE
    if is_unique or (2 * trained == sizes).all():
        return np.asarray(trained[found] > 0)
    firsts = np.unique(kinds[:count], return_index=True)[1]
    is_telling = np.zeros(len(sizes), np.bool_)
    is_telling[kinds[firsts]] = _expected(training, firsts) < _IMPLAUSIBLE * trained[kinds[firsts]]
    return np.asarray(is_telling[found])


def _hashes(values: Values) -> NDArray[np.uint64]:
    """A hash of each row: a sum over its cells, to which a 0 adds nothing."""
    columns = columns_of(values)
    hashes = np.zeros(columns.shape[1], np.uint64)
    keys = np.random.RandomState(0).randint(2**64, size=len(columns), dtype=np.uint64) | 1
    for feature, key in enumerate(keys):
        cells, _, rows = columns.held(feature)
        bits = np.where(cells == cells, cells + 0.0, np.nan).view(np.uint64)
        for factor in (_MIX, key):
            bits ^= bits >> np.uint64(32)
            bits *= factor
        hashes[rows] += bits
    return hashes


def _distinct_rows(hashes: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    """For each row, a number that equal rows share; and how many rows have each number."""
    _, kinds, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    return kinds, sizes


def _expected(values: Values, chosen: Ints) -> Floats:
    """How often each of these rows would occur by chance."""
    columns, size = columns_of(values), values.shape[1]
    expected, of_zeros = np.full(size, float(size)), 1.0
    for feature in range(len(columns)):
        cells, _, rows = columns.held(feature)
        usual = size - int(np.count_nonzero(cells))
        if 2 * usual > size:  # Every row gets the share of zeros, and the others are corrected.
            of_zeros *= usual / size
        else:
            rows, cells, usual = slice(None), columns[feature], size
        _, among, counts = np.unique(cells, return_inverse=True, return_counts=True)
        expected[rows] *= counts[among] / usual
    return np.asarray(expected[chosen] * of_zeros)
