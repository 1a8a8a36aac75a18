"""What every format's reader is given: a body, the options for it, and what is needed of it."""

from collections.abc import Callable, Collection, Iterator
from typing import IO, NamedTuple, Protocol

import msgspec
import pyarrow as pa

from espalier.contract.problems import Problem
from espalier.tables.cells.cells import folded
from espalier.tables.cells.table import Table

Body = bytes | IO[bytes]

BATCH_BYTES, BATCH_CELLS = 1 << 20, 1 << 18
ROW_BYTES, CELL_CHARACTERS = 4 << 20, 1 << 17


class FileOptions(NamedTuple):
    encoding: str | None = None
    separator: str | None = None
    header_line: int | None = None
    sheet: str | int | None = None
    keep_all: bool | None = None


class Need(NamedTuple):
    names: Collection[str] = ()  # The columns that are sought, by which a header is known too.
    only_these: bool = False  # Then a reader may leave the others empty, and must keep to batches.
    decode: Callable[[msgspec.Raw, tuple[str, ...] | None], Table | None] | None = None

    def among(self, cells: Collection[str]) -> list[int]:
        """The places of the cells that may stand for a needed column."""
        keys = set(map(folded, self.names))
        return [place for place, cell in enumerate(cells) if folded(cell) in keys]


class Source(Protocol):
    """A table that is not yet read. It can be read any number of times, even at once."""

    def batches(self, need: Need) -> Iterator[Table]:
        """Yield the rows in order, in at least one batch. Any of them may carry warnings."""

    def read(self, need: Need) -> Table: ...


def opened(body: Body) -> pa.NativeFile:
    return pa.BufferReader(body) if isinstance(body, bytes) else pa.PythonFile(body, mode="r")


def stream_of(body: Body) -> pa.NativeFile:
    """Return a stream with a position of its own."""
    file = opened(body)
    return file.get_stream(0, file.size())


def too_long(what: str) -> Problem:
    detail = (
        f"{what} has over {ROW_BYTES:,} bytes, which is the limit. Leave out its longest parts."
    )
    return Problem("body_too_large", detail)
