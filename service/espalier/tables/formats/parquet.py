"""Tables that arrive as Parquet, unpacked a little at a time so that the limits hold."""

import pyarrow as pa
import pyarrow.parquet as pq

from espalier.contract.limits import check_cells, check_unpacked
from espalier.contract.problems import Problem
from espalier.tables.formats.arrow import ArrowTable

_CELLS_AT_ONCE = 1 << 20
_PANDAS_INDEX = "__index_level_"


def read_parquet(body: bytes) -> ArrowTable:
    try:
        about = pq.read_metadata(pa.py_buffer(body))
        groups = [about.row_group(at) for at in range(about.num_row_groups)]
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        check_cells(about.num_rows, about.num_columns)
        check_cells(sum(chunk.num_values for chunk in chunks), 1)
        check_unpacked(sum(chunk.total_uncompressed_size for chunk in chunks))
        # One long text may fill every row, so text stays a dictionary.
        paths = [about.schema.column(at).path for at in range(about.num_columns)]
        file = pq.ParquetFile(pa.py_buffer(body), metadata=about, read_dictionary=paths)
        batches, size = [], 0
        for batch in file.iter_batches(1 + _CELLS_AT_ONCE // max(len(paths), 1), use_threads=False):
            check_unpacked(size := size + batch.nbytes)
            batches.append(batch)
        table = pa.Table.from_batches(batches, file.schema_arrow)
        table.validate(full=True)
        names = enumerate(table.column_names)
        table = table.select([at for at, name in names if not name.startswith(_PANDAS_INDEX)])
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = str(error)[:200].strip().removesuffix(".")
        raise Problem(
            "invalid_parquet", f"The body is not Parquet: {cause}. Write it again."
        ) from None
    return ArrowTable.of(table)
