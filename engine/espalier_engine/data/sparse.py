"""Sparse tables, which store only the cells that are not 0."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints, bounds_of, take_lists
from espalier_engine.runtime.kernel import kernel


class Held(NamedTuple):
    """One feature's stored cells. The feature is 0 in every other row."""

    cells: Floats
    zeros: int = 0  # The number of those other rows.
    rows: Ints | Indices | slice = slice(None)  # Of the cells, rising.

    @property
    def size(self) -> int:
        return len(self.cells) + self.zeros

    def in_full(self) -> Floats:
        if not self.zeros:
            return self.cells
        column = np.zeros(self.size)
        column[self.rows] = self.cells
        return column

    def tally(self) -> tuple[Floats, Ints]:
        """The different values in rising order, and their counts. Gaps are left out."""
        cells = np.append(self.cells, 0.0) if self.zeros else self.cells.copy()
        cells.sort()
        distinct, counts = np.empty(len(cells)), np.zeros(len(cells), np.int64)
        found = _count_runs(cells, max(self.zeros - 1, 0), distinct, counts)
        return distinct[:found], counts[:found]


@kernel
def _count_runs(rising: Floats, more_zeros: int, distinct: Floats, counts: Ints) -> int:
    found = 0
    for cell in rising:
        if cell != cell:
            break
        if not found or cell != distinct[found - 1]:
            distinct[found], counts[found] = cell + 0.0, more_zeros * (cell == 0)
            found += 1
        counts[found - 1] += 1
    return found


@dataclass(frozen=True, eq=False)
class SparseValues:
    """A [feature, row] array with some features stored sparsely. Only numbers can be."""

    dense: Floats  # [line, row]: the features that are held whole.
    line: Ints  # Each feature's line in `dense`, or -1 for a sparse one.
    bounds: Ints  # A feature's entries are `bounds[feature]:bounds[feature + 1]`, by rising row.
    rows: Indices  # [entry]
    numbers: Floats  # [entry]: never 0, and NaN for a gap.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.line), self.dense.shape[1]

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, feature: int) -> Floats:
        """One feature in full."""
        return self.held(feature).in_full()

    def __iter__(self) -> Iterator[Floats]:
        return map(self.__getitem__, range(len(self)))

    @property
    def owners(self) -> Ints:
        """[entry]: the feature that each belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.bounds))

    def held(self, feature: int) -> Held:
        if self.line[feature] >= 0:
            return Held(self.dense[self.line[feature]])
        own = slice(self.bounds[feature], self.bounds[feature + 1])
        return Held(self.numbers[own], self.shape[1] - int(own.stop - own.start), self.rows[own])

    def sampled(self, rows: Ints) -> Iterator[Held]:
        """Each feature in these rows. Of the whole features, one at a time is copied."""
        sample = replace(self, dense=self.dense[:0]).take(rows)
        for feature, line in enumerate(self.line.tolist()):
            yield Held(self.dense[line][rows]) if line >= 0 else sample.held(feature)

    def take(self, rows: Ints, axis: int = 1) -> "SparseValues":
        """These rows, which may repeat and be in any order."""
        assert axis == 1
        dense = self.dense.take(rows, axis=1)
        if not len(self.rows):
            return replace(self, dense=dense)
        of_row = bounds_of(np.bincount(rows, minlength=self.shape[1]))
        of_entry, places = take_lists(of_row, self.rows.astype(np.int64))
        places, times = np.argsort(rows, kind="stable")[places], np.diff(of_entry)
        numbers = np.repeat(self.numbers, times)
        if (np.diff(rows) <= 0).any():
            order = np.argsort(np.repeat(self.owners, times) * len(rows) + places)
            places, numbers = places[order], numbers[order]
        bounds = of_entry[self.bounds]
        return SparseValues(dense, self.line, bounds, places.astype(np.uint32), numbers)

    def reader(self, features: Ints) -> Callable[[Ints], Floats]:
        """Return a function that gives any rows as [row, one of `features`]."""
        whole = np.flatnonzero(self.line[features] >= 0)
        lines = self.line[features[whole]]
        if len(whole) == len(features):
            return lambda rows: np.asarray(self.dense.T[rows[:, None], lines])
        bounds, entries = take_lists(self.bounds, features)
        by_row = np.argsort(self.rows[entries])
        columns = np.repeat(np.arange(len(features)), np.diff(bounds))[by_row]
        numbers = self.numbers[entries[by_row]]
        of_row = bounds_of(np.bincount(self.rows[entries], minlength=self.shape[1]))

        def read(rows: Ints) -> Floats:
            matrix, (ends, own) = np.zeros((len(rows), len(features))), take_lists(of_row, rows)
            matrix[np.repeat(np.arange(len(rows)), np.diff(ends)), columns[own]] = numbers[own]
            matrix[:, whole] = self.dense.T[rows[:, None], lines]
            return matrix

        return read


Values = Floats | SparseValues


def columns_of(values: Values) -> SparseValues:
    """Either form as `SparseValues`, so that one reader serves both. Nothing is copied."""
    if isinstance(values, SparseValues):
        return values
    bounds = np.zeros(len(values) + 1, np.int64)
    return SparseValues(values, np.arange(len(values)), bounds, np.empty(0, np.uint32), np.empty(0))


class ValuesBuilder:
    """Gathers features one at a time, of which at most `most_whole` are held whole."""

    def __init__(self, size: int, most_whole: int) -> None:
        self._dense, self._count = np.empty((most_whole, size)), 0
        self._is_sparse, self._lengths = list[bool](), list[int]()
        self._rows, self._numbers = [np.empty(0, np.uint32)], [np.empty(0)]

    def add(self, held: Held, is_sparse: bool = False) -> None:
        self._is_sparse.append(is_sparse)
        if is_sparse:
            rows = np.arange(held.size) if isinstance(held.rows, slice) else held.rows
            self._rows.append(rows[held.cells != 0].astype(np.uint32))
            self._numbers.append(held.cells[held.cells != 0])
        else:
            self._dense[self._count] = held.in_full()
            self._count += 1
        self._lengths.append(len(self._rows[-1]) * is_sparse)

    def built(self) -> Values:
        dense = self._dense[: self._count]
        if not any(self._is_sparse):
            return dense
        line, bounds = _lines(np.array(self._is_sparse)), bounds_of(np.array(self._lengths))
        rows, numbers = np.concatenate(self._rows), np.concatenate(self._numbers)
        return SparseValues(dense, line, bounds, rows, numbers)


def _lines(is_sparse: Flags) -> Ints:
    return np.where(is_sparse, -1, np.cumsum(~is_sparse) - 1)
