"""The Open Inference Protocol's tensors, as JSON or in its binary extension."""

import math
import struct
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa

from espalier.contract.limits import check_cells, check_tensor_cells
from espalier.contract.problems import Problem, listed, shown
from espalier.tables.cells.cells import Cell, cell_text
from espalier.tables.cells.table import Table, check_names
from espalier.tables.formats.arrow import ArrowTable

_DTYPES = {
    "BOOL": np.dtype(bool),
    "BYTES": np.dtype(object),
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
_DATATYPES = {dtype: name for name, dtype in _DTYPES.items()}
_LISTS: dict[str, Any] = {
    "b": list[bool | None],
    "O": list[str | None],
    "i": list[int | None],
    "u": list[int | None],
    "f": list[float | None],
}
_LENGTH = struct.Struct("<I")

JSON_CELLS = "pd_json"  # MLServer's name for a column whose every cell is a JSON text.


class Parameters(msgspec.Struct):
    binary_data_size: Annotated[int, msgspec.Meta(ge=0)] | None = None
    content_type: str | None = None


class Tensor(msgspec.Struct):
    name: str
    shape: Annotated[
        list[Annotated[int, msgspec.Meta(ge=0, lt=2**48)]], msgspec.Meta(min_length=1, max_length=2)
    ]
    datatype: str
    data: list[Any] | None = None
    parameters: Parameters | None = None

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])


def read_tensors(tensors: Sequence[Tensor], binary: memoryview, matrix: list[str] | None) -> Table:
    """Read a table from a tensor for each column, or from one for all that `matrix` names."""
    check_names(names := matrix or [tensor.name for tensor in tensors])
    rows, width = tensors[0].shape[0], len(matrix or [None])
    check_cells(rows, len(names))
    check_tensor_cells(rows * len(names))
    columns: list[Any] = []
    for tensor in tensors:
        if (tensor.shape[0], tensor.width) != (rows, width):
            expected = f"a column for each of {listed(names, 20)}" if matrix else "one column"
            raise _invalid(tensor, f"its shape should give {rows:,} rows and {expected}")
        size = (tensor.parameters or Parameters()).binary_data_size
        try:
            cells = _cells(tensor, None if size is None else binary[:size])
            if len(cells) != rows * width:
                raise ValueError(f"it holds {len(cells):,} values, but its shape is {tensor.shape}")
        except (ValueError, struct.error, RecursionError) as error:
            raise _invalid(tensor, str(error)) from None
        columns += [cells[place::width] for place in range(width)]
        binary = binary[size or 0 :]
    if len(binary):
        raise _invalid(tensors[-1], f"{len(binary):,} bytes follow that no binary_data_size covers")
    try:
        return ArrowTable(pa.Table.from_arrays(columns, names))
    except OverflowError:
        raise Problem("invalid_cell", "An integer is too large. Send it as text.") from None


def datatype_of(array: np.ndarray) -> str:
    return _DATATYPES[array.dtype]


def tensor_bytes(array: np.ndarray) -> bytes:
    if array.dtype != object:
        return array.tobytes()
    return b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, array.flat))


def _cells(tensor: Tensor, binary: memoryview | None) -> np.ndarray | list[Any]:
    if (dtype := _DTYPES.get(tensor.datatype)) is None:
        raise ValueError(f"its datatype should be one of {', '.join(_DTYPES)}")
    if (binary is None) == (tensor.data is None):
        raise ValueError("it needs either data or binary_data_size")
    cells: list[Any]
    if binary is None:
        cells = tensor.data or []
        if set(map(type, cells)) == {list}:
            if set(map(len, cells)) != {tensor.width}:
                raise ValueError(f"its rows do not all fit its shape, {tensor.shape}")
            cells = list(chain.from_iterable(cells))
        cells = msgspec.convert(cells, _LISTS[dtype.kind])
    elif tensor.datatype == "BYTES":
        cells = list(_texts(binary))
    else:
        return np.frombuffer(binary, dtype)
    if (
        tensor.datatype == "BYTES"
        and (tensor.parameters or Parameters()).content_type == JSON_CELLS
    ):
        return [cell_text(msgspec.json.decode(each or "null", type=Cell)) for each in cells]
    return cells


def _texts(binary: memoryview) -> Iterator[str]:
    end = 0
    while end < len(binary):
        start = end + _LENGTH.size
        if (end := start + _LENGTH.unpack_from(binary, end)[0]) > len(binary):
            raise ValueError("its last text runs past its binary_data_size")
        yield str(binary[start:end], "utf-8")


def _invalid(tensor: Tensor, fault: str) -> Problem:
    return Problem("invalid_tensor", f"The input {shown(tensor.name)} is not valid: {fault}.")
