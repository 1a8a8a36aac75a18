"""Tables that arrive as Parquet, unpacked a little at a time so that the limits hold."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from espalier.contract.limits import check_cells, check_unpacked
from espalier.contract.problems import Problem
from espalier.tables.cells.table import Table
from espalier.tables.formats.arrow import in_batches
from espalier.tables.formats.files import File
from espalier.tables.formats.parquet_footer import (
    DELTA_BYTE_ARRAY,
    DELTA_LENGTH_BYTE_ARRAY,
    chunks_of,
)
from espalier.tables.formats.source import BATCH_BYTES, BATCH_CELLS, Need, opened

_DELTAS = {DELTA_BYTE_ARRAY, DELTA_LENGTH_BYTE_ARRAY}


def read_parquet(file: File, need: Need) -> Iterator[Table]:
    try:
        yield from _batches(opened(file.body), need)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = str(error)[:200].strip().removesuffix(".")
        detail = f"The body is not Parquet: {cause}. Write it again."
        raise Problem("invalid_parquet", detail) from None


def _batches(source: pa.NativeFile, need: Need) -> Iterator[Table]:
    about = pq.read_metadata(source)
    check_cells(about.num_rows, about.num_columns)
    chunks = chunks_of(source)
    paths = [about.schema.column(at).path for at in range(about.num_columns)]
    if any(chunk.column >= len(paths) for chunk in chunks):
        raise ValueError("a row group has more columns than the file")
    check_cells(cells := sum(chunk.values for chunk in chunks), 1)
    check_unpacked(size := sum(chunk.size for chunk in chunks))
    # One long text may fill every row, so text stays a dictionary. Deltas cannot, and there each
    # row may be as long as its whole chunk.
    deltas = [chunk for chunk in chunks if chunk.encodings & _DELTAS]
    schema = about.schema.to_arrow_schema()  # Asking for a dictionary would lose its order.
    as_stored = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    as_stored |= {paths[chunk.column] for chunk in deltas}
    parquet = pq.ParquetFile(
        source,
        metadata=about,
        read_dictionary=sorted(set(paths) - as_stored),
        coerce_int96_timestamp_unit="us",
        buffer_size=1 << 16,
        pre_buffer=False,
    )
    names = parquet.schema_arrow.names
    if need.only_these:
        names = [names[at] for at in need.among(names)] or names[:1]
    rows = 1 + 4 * BATCH_CELLS * about.num_rows // max(cells, size // 16, 1)
    for chunk in deltas:
        if DELTA_BYTE_ARRAY in chunk.encodings and paths[chunk.column].split(".")[0] in names:
            rows = min(rows, 1 + 128 * BATCH_BYTES // max(chunk.size, 1))
    parts = parquet.iter_batches(rows, columns=names, use_threads=False)
    for table in in_batches(parquet.schema_arrow, map(_validated, parts)):
        table.total = about.num_rows
        yield table


def _validated(part: pa.RecordBatch) -> pa.RecordBatch:
    part.validate(full=True)
    return part
