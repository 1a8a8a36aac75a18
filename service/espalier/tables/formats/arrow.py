"""A file's table, which is held in Arrow whatever its format."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from espalier.contract.limits import check_recorded, check_unpacked
from espalier.contract.problems import Problem, shown
from espalier.tables.cells.arrays import Plain, cells_in, joined
from espalier.tables.cells.cells import Cell
from espalier.tables.cells.table import DOUBTFUL, Column, Table, Wanted, check_names, dump_cells
from espalier.tables.formats.arrow_types import is_number, readable, text_bytes, unpacked_bytes
from espalier.tables.formats.source import BATCH_BYTES, BATCH_CELLS, CELL_CHARACTERS
from espalier_engine.runtime.arrays import Floats, Ints

ABOUT = b"espalier"  # The key of our own metadata in a schema.

_PANDAS_INDEX = "__index_level_"
_FEW_RUNS = 16


@dataclass(eq=False)
class ArrowTable(Table):
    cells: pa.Table
    spare: Collection[str] = ()  # In a last batch, the columns that proved no part of the table.
    plain_parts: Mapping[str, list[Plain]] = field(default_factory=dict)  # By column and batch.

    def __len__(self) -> int:
        return int(self.cells.num_rows)

    @cached_property
    def names(self) -> Sequence[str]:
        return list(self.cells.column_names)

    def column(self, name: str) -> Column:
        chunks = self.cells.column(place := self._names.position[name])
        parts, described = chunks.chunks or [pa.nulls(0, chunks.type)], self.cells.field(place)
        cells = joined([readable(described, each) for each in parts])
        plain = None
        if read := self.plain_parts.get(name):
            kinds, values = zip(*read, strict=True)
            plain = np.concatenate(kinds), np.concatenate(values)
        return Column(name, cells, np.arange(len(self)), self, plain=plain)

    def plain(self, wanted: Sequence[Wanted]) -> Floats | None:
        table, position = self.cells, self._names.position
        places = [None if convert else position.get(name) for name, convert, _ in wanted]
        places = [None if at is None or not is_number(table.field(at)) else at for at in places]
        if all(place is None for place in places):
            return None
        if None not in places:
            with suppress(pa.ArrowTypeError, pa.ArrowNotImplementedError):  # Half floats.
                parts = table.select(places).to_batches()
                blocks = [part.to_tensor(null_to_nan=True).to_numpy() for part in parts]
                return np.concatenate(blocks, dtype=np.float64)
        lines = np.empty((len(wanted), len(self)))
        for line, place in enumerate(places):
            lines[line] = DOUBTFUL if place is None else table.column(place).to_numpy()
        return np.ascontiguousarray(lines.T)

    def order_of(self, name: str) -> list[Cell] | None:
        described = self.cells.field(place := self._names.position[name])
        # Each of polars' enums is marked as ordered, whether or not its order means anything.
        is_enum = any(key.startswith(b"_PL_ENUM") for key in described.metadata or ())
        if is_enum or not getattr(described.type, "ordered", False):
            return None
        levels = (readable(described, each.dictionary) for each in self.cells.column(place).chunks)
        return list(dict.fromkeys(cell for each in levels for cell in cells_in(each)))

    def records(self) -> list[bytes]:
        check_recorded(len(self) * sum(map(len, self.names)))
        rows = zip(*map(self._recorded, self.names), strict=True)
        return [dump_cells(dict(zip(self.names, row, strict=True))) for row in rows]

    def _recorded(self, name: str) -> list[Any]:
        try:
            cells = self.column(name).cells
        except Problem as problem:  # No model reads such a column, but it was sent.
            chunks = self.cells.column(self._names.position[name])
            check_recorded(sum(map(unpacked_bytes, chunks.chunks)))
            try:
                return list(chunks.to_pylist())
            except (pa.ArrowException, ValueError, LookupError, ArithmeticError):
                raise problem from None  # Python cannot hold it either.
        if pa.types.is_decimal(cells.type):  # As text, a replay would ask how it is spelled.
            return [each and orjson.Fragment(str(each)) for each in cells_in(cells)]
        return cells_in(cells)

    def to_bytes(self, names: Collection[str]) -> bytes:
        kept = self.cells.select([at for at, name in enumerate(self.names) if name in names])
        about = {name: getattr(self, name) for name in ("is_named", "separator", "index")}
        schema = kept.schema.with_metadata({ABOUT: orjson.dumps(about)})
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        with pa.ipc.new_stream(sink, schema, options=options) as writer:
            writer.write_table(kept, max_chunksize=1 + 4 * BATCH_CELLS // max(len(schema), 1))
        return bytes(sink.getvalue().to_pybytes())

    def followed_by(self, others: Sequence[Table]) -> Table:
        parts = [self, *(each for each in others if isinstance(each, ArrowTable))]
        cells, last = concatenated([each.cells for each in parts]), parts[-1]
        cells = cells.select([at for at, name in enumerate(self.names) if name not in last.spare])
        plain = {n: [p for each in parts for p in each.plain_parts[n]] for n in self.plain_parts}
        return replace(last, cells=cells, spare=(), plain_parts=plain, **self._of_all(parts))

    def renamed(self, names: Sequence[str]) -> Table:
        return replace(
            self, cells=self.cells.rename_columns(list(names)), is_named=True, plain_parts={}
        )

    def _with_rows(self, rows: Ints) -> Table:
        breaks = np.flatnonzero(np.diff(rows) != 1) + 1
        if len(breaks) > _FEW_RUNS:  # Each slice is a chunk, which every later step pays for.
            with suppress(pa.ArrowException):
                return replace(self, cells=self.cells.take(rows), plain_parts={})
        runs = np.split(rows, breaks) if len(rows) else []
        slices = [self.cells.slice(run[0], len(run)) for run in runs]  # Not every type can `take`.
        return replace(
            self, cells=pa.concat_tables(slices or [self.cells.slice(0, 0)]), plain_parts={}
        )


def concatenated(tables: Sequence[pa.Table]) -> pa.Table:
    if all(each.schema.equals(tables[0].schema) for each in tables):
        return pa.concat_tables(tables)
    columns = zip(*(each.columns for each in tables), strict=True)  # A sheet's, of any types.
    arrays = [joined([part.combine_chunks() for part in column]) for column in columns]
    return pa.table(arrays, tables[0].column_names)


def in_batches(
    schema: pa.Schema, parts: Iterable[pa.RecordBatch], is_limited: bool = True
) -> Iterator[ArrowTable]:
    """Regroup record batches into tables of a fair size, once their text is unpacked.

    The parts may lack some of the schema's columns, which are then empty.
    """
    names = [name for name in schema.names if not name.startswith(_PANDAS_INDEX)]
    check_names(names)
    index, done, unpacked = _pandas_index(schema), 0, 0
    for group in _grouped(parts, schema):
        sizes = np.zeros(group.num_rows, np.int64)
        for name, column in zip(group.column_names, group.columns, strict=True):
            if (lengths := text_bytes(column)) is not None:
                if is_limited and lengths.max(initial=0) > 4 * CELL_CHARACTERS:
                    raise _long_cell(name, done + int(lengths.argmax()))
                sizes += lengths
        if is_limited:
            check_unpacked(unpacked := unpacked + int(sizes.sum()))
        if group.column_names != names:
            sent, empty = set(group.column_names), pa.nulls(group.num_rows)
            fields = [group.field(n) if n in sent else pa.field(n, pa.null()) for n in names]
            arrays = [group.column(n) if n in sent else empty for n in names]
            group = pa.table(arrays, schema=pa.schema(fields))
        shares = np.cumsum(sizes + 8 * len(names)) // (8 * BATCH_BYTES)
        starts = [0, *(np.flatnonzero(np.diff(shares)) + 1).tolist()]
        for start, stop in zip(starts, [*starts[1:], len(sizes)], strict=True):
            places = np.arange(done + start, done + stop)
            yield ArrowTable(group.slice(start, stop - start), index=index, places=places)
        done += len(sizes)


def _grouped(parts: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    """Join small parts, and cut large ones so that nothing need be held for each of their rows."""
    group, cells, size, is_first = list[pa.RecordBatch](), 0, 0, True
    for part in parts:
        for start in range(0, part.num_rows, BATCH_CELLS):
            group.append(piece := part.slice(start, BATCH_CELLS))
            cells += (piece.num_rows + 10) * piece.num_columns
            size += piece.get_total_buffer_size()
            if cells >= BATCH_CELLS or size > 8 * BATCH_BYTES:
                yield pa.Table.from_batches(group)
                group, cells, size, is_first = [], 0, 0, False
    if group or is_first:
        yield pa.Table.from_batches(group, None if group else schema)


def _pandas_index(schema: pa.Schema) -> list[str]:
    with suppress(ValueError, LookupError, TypeError):
        return [each for each in schema.pandas_metadata["index_columns"] if isinstance(each, str)]
    return []


def _long_cell(name: str, row: int) -> Problem:
    detail = (
        f"In {shown(name)}, row {row} has over {CELL_CHARACTERS:,} characters, which is the limit."
    )
    return Problem("invalid_cell", f"{detail} Shorten it, or leave the column out.")
