"""Arrow's stream and file formats, measured before they are unpacked.

A few compressed bytes can stand for terabytes, and pyarrow allocates whatever a message asks for
without showing its header. So the sizes are read here, from the header's FlatBuffer.
"""

import mmap
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import pyarrow as pa

from espalier.contract.limits import check_cells, check_unpacked
from espalier.contract.problems import Problem
from espalier.tables.cells.table import Table
from espalier.tables.formats.arrow import in_batches
from espalier.tables.formats.arrow_types import unpacked_bytes
from espalier.tables.formats.files import File
from espalier.tables.formats.source import BATCH_BYTES, Body, Need, opened, stream_of

_MAGIC = b"ARROW1"
_OLD_COMPRESSION = b"ARROW:experimental_compression"
_BYTES_PER_ARRAY = 500  # What one column of one batch costs to hold, however few its rows.
_LARGEST_BATCH = 256 << 20
_MAY_HAVE_VIEWS = {pa.string_view().id, pa.dictionary(pa.int8(), pa.string()).id}
# Fields by their place in Arrow's Message.fbs and File.fbs.
_HEADER, _DICTIONARY_DATA, _LENGTH, _BUFFERS, _COMPRESSION = 2, 1, 0, 2, 3
_BLOCKS, _BLOCK_BYTES = (2, 3), 24


def read_arrow(file: File, need: Need) -> Iterator[Table]:
    with _as_problem():
        whole = _in_memory(file.body)
        is_file = whole[: len(_MAGIC)] == _MAGIC
        begin = pa.ipc.open_file if is_file else pa.ipc.open_stream
        schema, rows, size = begin(pa.py_buffer(whole)).schema, 0, 0
        for message in _file_messages(whole) if is_file else _stream_messages(pa.py_buffer(whole)):
            length, unpacked = _measure(message)
            rows += length if message.type == "record batch" else 0
            check_cells(max(rows, length), len(schema))
            check_unpacked(size := size + unpacked + _BYTES_PER_ARRAY * len(schema))
            _check_batch(unpacked * need.only_these)
        places = need.among(schema.names) if need.only_these and size > BATCH_BYTES else None
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=places or None)
        parts = begin(opened(file.body) if is_file else stream_of(file.body), options=options)
        parts = map(parts.get_batch, range(parts.num_record_batches)) if is_file else parts
        for table in in_batches(schema, _validated(parts)):
            table.total = rows
            yield table


def _in_memory(body: Body) -> Any:
    """Map a file, of which measuring touches only the headers."""
    if isinstance(body, bytes):
        return body
    return mmap.mmap(body.fileno(), 0, access=mmap.ACCESS_READ)


def _check_batch(size: int) -> None:
    if size > _LARGEST_BATCH:
        raise Problem(
            "body_too_large",
            f"A record batch unpacks to {size:,} bytes, and in scoring the limit is "
            f"{_LARGEST_BATCH:,}. Write smaller ones, as max_chunksize does.",
        )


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


def _validated(parts: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Validate each batch, once it is known that its views do not show too much text for that."""
    size = 0
    for part in parts:
        part.validate()
        if not _MAY_HAVE_VIEWS.isdisjoint(kind.id for kind in part.schema.types):
            entries = [getattr(each, "dictionary", each) for each in part.columns]
            _check_batch(shown := sum(map(unpacked_bytes, entries)))
            check_unpacked(size := size + shown)
        part.validate(full=True)
        yield part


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
