"""Arrow's stream and file formats, measured before they are unpacked.

A few compressed bytes can stand for terabytes, and pyarrow allocates whatever a message asks for
without showing its header. So the sizes are read here, from the header's FlatBuffer.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from espalier.contract.limits import check_cells, check_unpacked
from espalier.contract.problems import Problem
from espalier.tables.formats.arrow import ArrowTable

_MAGIC = b"ARROW1"
_OLD_COMPRESSION = b"ARROW:experimental_compression"
_BYTES_PER_ARRAY = 500  # What one column of one batch costs to hold, however few its rows.
_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)
_MAY_HAVE_VIEWS = {pa.string_view().id, pa.dictionary(pa.int8(), pa.string()).id}
# Fields by their place in Arrow's Message.fbs and File.fbs.
_HEADER, _DICTIONARY_DATA, _LENGTH, _BUFFERS, _COMPRESSION = 2, 1, 0, 2, 3
_BLOCKS, _BLOCK_BYTES = (2, 3), 24


def read_arrow(body: bytes) -> ArrowTable:
    buffer, rows, size = pa.py_buffer(body), 0, 0
    is_file = body.startswith(_MAGIC)
    begin = partial(
        pa.ipc.open_file if is_file else pa.ipc.open_stream, buffer, options=_ONE_THREAD
    )
    with _as_problem():
        names = begin().schema.names
        for message in _file_messages(body) if is_file else _stream_messages(buffer):
            length, unpacked = _measure(message)
            rows += length if message.type == "record batch" else 0
            size += unpacked + _BYTES_PER_ARRAY * len(names)
            check_cells(max(rows, length), len(names))
            check_unpacked(size)
    return ArrowTable(names, rows, partial(_unpack, begin), size)


def _stream_messages(buffer: pa.Buffer) -> Iterator[pa.ipc.Message]:
    source = pa.BufferReader(buffer)
    yield from islice(pa.ipc.MessageReader.open_stream(source), 1, None)  # After the schema.
    if source.tell() < len(buffer):
        raise ValueError("more follows the end of the stream")


def _file_messages(body: bytes) -> Iterator[pa.ipc.Message]:
    """Yield the messages that a file's footer lists, as often as it lists them."""
    end = len(body) - len(_MAGIC) - 4
    footer = _follow(body, end - _read("<I", body, end))
    for place in _BLOCKS:
        if at := _field(body, footer, place):
            for block in range(_read("<I", body, vector := _follow(body, at))):
                start = _read("<Q", body, vector + 4 + _BLOCK_BYTES * block)
                yield pa.ipc.read_message(pa.py_buffer(body)[start:])


def _measure(message: pa.ipc.Message) -> tuple[int, int]:
    """The rows of a batch or the entries of a dictionary, and its bytes once unpacked."""
    header, body = message.metadata.to_pybytes(), message.body
    if message.type not in ("record batch", "dictionary") or _OLD_COMPRESSION in header:
        raise ValueError(f"it holds a {message.type} that is out of place or out of date")
    batch = _follow(header, _field(header, _follow(header, 0), _HEADER))
    if message.type == "dictionary":
        batch = _follow(header, _field(header, batch, _DICTIONARY_DATA))
    length = _read("<Q", header, at) if (at := _field(header, batch, _LENGTH)) else 0
    if not (at := _field(header, batch, _BUFFERS)):
        return length, 0
    count = _read("<I", header, vector := _follow(header, at))
    spans = struct.unpack_from(f"<{2 * count}Q", header, vector + 4)
    starts, sizes = spans[::2], spans[1::2]
    if not _field(header, batch, _COMPRESSION):
        return length, sum(sizes)
    # A compressed buffer begins with its full size, or with -1 if it was left as it is.
    pairs = zip(starts, sizes, strict=True)
    return length, sum(max(size, _read("<q", body, start)) for start, size in pairs if size)


def _field(data: bytes, table: int, place: int) -> int:
    """Where a FlatBuffer table keeps a field, or 0 if it has none."""
    layout, entry = table - _read("<i", data, table), 4 + 2 * place
    offset = _read("<H", data, layout + entry) if entry < _read("<H", data, layout) else 0
    return offset and table + offset


def _follow(data: bytes, at: int) -> int:
    return at + _read("<I", data, at)


def _read(code: str, data: bytes, at: int) -> int:
    return int(struct.unpack_from(code, data, at)[0])


def _unpack(begin: Callable[[], Any]) -> pa.Table:
    """Read and validate the table, with a new reader: one that failed would give an empty one."""
    with _as_problem():
        table = begin().read_all()
        table.validate()
        if not _MAY_HAVE_VIEWS.isdisjoint(kind.id for kind in table.schema.types):
            check_unpacked(
                sum(_text_bytes(chunk) for each in table.columns for chunk in each.chunks)
            )
        table.validate(full=True)
    return table


def _text_bytes(array: pa.Array) -> int:
    """Return a view array's bytes of text, where any number of views may show the same ones."""
    array = array.dictionary if isinstance(array, pa.DictionaryArray) else array
    if array.type != pa.string_view() or not len(array):
        return 0
    return int(np.frombuffer(array.buffers()[1], "<u4", 4 * len(array))[::4].sum(dtype=np.int64))


@contextmanager
def _as_problem() -> Iterator[None]:
    try:
        yield
    except MemoryError:  # Arrow's own is also an ArrowException.
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError, EOFError, struct.error) as error:
        cause = str(error)[:200].removesuffix(".")
        raise Problem(
            "invalid_arrow",
            f"The body is not an Arrow stream or file: {cause}. Write it with "
            "pyarrow.ipc.new_stream, or polars' write_ipc_stream.",
        ) from None
