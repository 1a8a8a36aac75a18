"""Arrays and DataFrames as the tables that the operations read."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import check_array

from espalier.contract.limits import check_cells
from espalier.contract.problems import shown
from espalier.tables.cells.arrays import array_of
from espalier.tables.cells.table import check_names, unnamed
from espalier.tables.formats.arrow import ArrowTable
from espalier_client._cells import plain_cell


class Sent:
    """X as it was given. A column is converted only when it is asked for."""

    def __init__(self, given: Any) -> None:
        self.index = given.index if isinstance(given, pd.DataFrame) else None
        self.labels: list[Any] | None = None
        if self.index is not None:
            self._cells, self.labels = given, given.columns.tolist()
        elif hasattr(given, "__arrow_c_stream__") and hasattr(given, "columns"):
            self._cells = pa.table(given)
            self.labels = self._cells.column_names
        else:
            self._cells = _matrix(given)
        self.rows, self.width = self._cells.shape
        self.names = unnamed(self.width) if self.labels is None else list(map(str, self.labels))
        check_names(self.names)

    def columns(self, places: Iterable[int]) -> list[pa.Array]:
        if isinstance(cells := self._cells, pa.Table):
            return [cells.column(place) for place in places]
        if isinstance(cells, np.ndarray):
            return [column_of(cells[:, place], self.names[place]) for place in places]
        return [column_of(cells[self.labels[at]], self.names[at]) for at in places]  # type: ignore[index]


def table_of(columns: Mapping[str, pa.Array], rows: int, is_named: bool = True) -> ArrowTable:
    """Join columns. A tree of one leaf reads none, and its table must still have its rows."""
    return ArrowTable(pa.table(columns or {"": pa.nulls(rows)}), is_named=is_named)


def column_of(values: Any, name: str) -> pa.Array:
    """Convert an array or a Series. Its numbers are copied, since the caller may change them."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes, levels = np.array(values.array.codes), column_of(dtype.categories, name)
        codes = pa.array(codes, mask=codes < 0)
        return pa.DictionaryArray.from_arrays(codes, levels, ordered=bool(dtype.ordered))
    if not isinstance(dtype, pd.IntervalDtype | pd.SparseDtype):
        with suppress(pa.ArrowException, OverflowError):
            own = np.array(values) if isinstance(dtype, np.dtype) else values.array.copy()
            array = pa.array(own, from_pandas=True)
            if not pa.types.is_nested(array.type):
                return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    try:
        return array_of([plain_cell(cell) for cell in values])
    except ValueError as error:
        raise TypeError(
            f"A cell of {shown(name)} {error}, or drop the column. Each cell of the argument must "
            "be a string, a number, a boolean, a date or a gap."
        ) from None


def unused_name(wanted: str, taken: Sequence[str]) -> str:
    return unused_name(f"{wanted}_", taken) if wanted in taken else wanted


def _matrix(given: Any) -> np.ndarray:
    if sparse.issparse(given):
        check_cells(given.shape[0], given.shape[-1], "Held densely, the matrix")
        given = given.toarray()
    if type(given) is np.ndarray and given.ndim == 2 and given.size and given.dtype.kind in "fiub":
        return given  # Checking takes longer than a small prediction.
    # NumPy would turn a list's numbers and gaps into text, beside any other text.
    dtype = object if isinstance(given, list | tuple) else None
    return np.asarray(check_array(given, dtype=dtype, ensure_all_finite=False))
