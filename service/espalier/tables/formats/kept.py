"""Tables as the store keeps them: JSON rows as they were sent, or any file's cells in Arrow."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from espalier.tables.cells.table import Table
from espalier.tables.formats.arrow import ABOUT, in_batches
from espalier.tables.formats.files import File
from espalier.tables.formats.json_rows import JsonRows
from espalier.tables.formats.source import BATCH_CELLS, Need


class _Rows(msgspec.Struct):
    rows: msgspec.Raw
    columns: tuple[str, ...] | None


def read_kept(file: File, need: Need) -> Iterator[Table]:
    stored = file.body
    assert isinstance(stored, bytes)
    if stored.startswith(b"{"):
        sent = msgspec.json.decode(stored, type=_Rows)
        yield from JsonRows(sent.rows, sent.columns).batches(need, is_limited=False)
        return
    if stored.startswith(b"PAR1"):  # Format 1 kept a text file so, with its columns by position.
        parquet = pq.ParquetFile(pa.py_buffer(stored))
        names = orjson.loads(parquet.metadata.metadata[b"names"])
        about = {"separator": parquet.metadata.metadata[b"separator"].decode()}
        schema = pa.schema(zip(names, parquet.schema_arrow.types, strict=True))
        parts = parquet.iter_batches(1 + BATCH_CELLS // len(names), use_threads=False)
        parts = (each.rename_columns(names) for each in parts)
    else:
        schema = (parts := pa.ipc.open_stream(stored)).schema
        about = orjson.loads((schema.metadata or {}).get(ABOUT, b"{}"))
    yield from (replace(each, **about) for each in in_batches(schema, parts, is_limited=False))
