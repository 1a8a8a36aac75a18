"""A table whose features are mostly 0, held by its other cells."""

from dataclasses import dataclass

import numpy as np

from espalier_engine.runtime.arrays import Floats, Indices, Ints


@dataclass(frozen=True, eq=False)
class SparseValues:
    """Stands for a [feature, row] array. Only features of numbers can be sparse."""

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
        if self.line[feature] >= 0:
            return np.asarray(self.dense[self.line[feature]])
        column, own = np.zeros(self.shape[1]), slice(*self.bounds[feature : feature + 2])
        column[self.rows[own]] = self.numbers[own]
        return column
