"""Rows that leave out their zeros, laid out as a model's features by visiting only their keys."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from espalier.tables.cells.cells import folded
from espalier.tables.cells.table import DOUBTFUL, Names, Wanted
from espalier_engine.runtime.arrays import Floats


class SparseLayout:
    def __init__(
        self, wanted: Sequence[Wanted], if_absent: Sequence[float], taken: Collection[str]
    ) -> None:
        """The names in `taken` stand only for themselves."""
        self._names, self._taken = Names(each.name for each in wanted), taken
        self._converters, self._empty_row = [each.convert for each in wanted], np.array(if_absent)

    def plain(self, rows: Sequence[dict[str, Any]]) -> Floats:
        """Return [row, wanted]. A cell that needs the full rules is `DOUBTFUL`."""
        plain = np.tile(self._empty_row, (len(rows), 1))
        places, strangers = self._names.position, set()
        for values, row in zip(plain, rows, strict=True):
            for name, cell in row.items():
                if (place := places.get(name)) is None:
                    strangers.add(name)
                elif (convert := self._converters[place]) and not isinstance(cell, list | dict):
                    values[place] = convert(cell)
                else:
                    values[place] = cell if cell is None or type(cell) in (int, float) else DOUBTFUL
        for stranger in (name for name in strangers if name not in self._taken):
            for name in self._names.alike.get(folded(stranger), ()):
                plain[:, places[name]] = DOUBTFUL
        return plain
