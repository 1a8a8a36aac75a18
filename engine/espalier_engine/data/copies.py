"""Finding rows that are copies of each other, as against rows that are alike by chance.

How often a row would turn up by chance is taken from its cells' frequencies, as if the columns
were independent.
"""

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.runtime.arrays import Flags, Floats, Ints

_FEWEST_KINDS = 30  # With fewer different rows, as the Titanic's table has, repeats are the rule.
_NEGLIGIBLE, _FEWEST_COPIES = 0.01, 5  # A share of the rows, and a count, that cannot move a score.
_UNLIKELY, _IMPLAUSIBLE = 0.2, 0.01  # A row's expected count, as a share of its count.
_EXCESS = 3  # Over the whole table, of the pairs found to those expected.
_MIX = np.uint64(0x9E3779B97F4A7C15)


def groups_of_copies(dataset: Dataset) -> Ints | None:
    """A group number for each row, which its copies share. None if too few are copies to matter."""
    alike, sizes = _kinds(dataset.values)
    if len(sizes) < _FEWEST_KINDS or len(sizes) > (1 - _NEGLIGIBLE) * len(dataset):
        return None
    expected, twins = _expected(dataset.values, np.arange(len(dataset))), sizes[alike] - 1
    is_rare = expected < 1
    rows = np.flatnonzero((twins > 0) & (expected < _UNLIKELY * sizes[alike]))
    # Columns that go together make rows alike more often. Only copies also agree in the target.
    outcome, outcome_sizes = _kinds(dataset.targets)
    same, same_sizes = _kinds(np.array([alike[rows], outcome[rows]], np.float64))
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


def rows_of_training(training: Floats, other: Floats) -> Flags:
    """Which of the `other` rows are training rows. Both are [column, row], with the targets."""
    count = training.shape[1]
    kinds, sizes = _kinds(np.hstack([training, other]))
    trained, found = np.bincount(kinds[:count], minlength=len(sizes)), kinds[count:]
    # A new row matches a training row about as often as one of those matches another.
    is_unique = (trained[kinds[:count]] > 1).mean() < _IMPLAUSIBLE
    if is_unique or (2 * trained == sizes).all():
        return np.asarray(trained[found] > 0)
    firsts = np.unique(kinds[:count], return_index=True)[1]
    is_telling = np.zeros(len(sizes), np.bool_)
    is_telling[kinds[firsts]] = _expected(training, firsts) < _IMPLAUSIBLE * trained[kinds[firsts]]
    return np.asarray(is_telling[found])


def _kinds(columns: Floats) -> tuple[Ints, Ints]:
    """For each row, a number that equal rows share; and how many rows have each number."""
    hashes = np.zeros(columns.shape[1], np.uint64)
    for column in columns:
        bits = np.where(column == column, column + 0.0, np.nan).view(np.uint64)
        hashes = (hashes ^ bits ^ bits >> np.uint64(32)) * _MIX
        hashes ^= hashes >> np.uint64(29)
    _, kinds, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    return kinds, sizes


def _expected(columns: Floats, rows: Ints) -> Floats:
    """How often each of these rows would occur by chance."""
    expected = np.full(len(rows), float(columns.shape[1]))
    for column in columns:
        _, among, counts = np.unique(column, return_inverse=True, return_counts=True)
        expected *= counts[among[rows]] / len(column)
    return expected
