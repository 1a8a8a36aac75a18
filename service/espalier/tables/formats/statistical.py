"""The files of SAS, Stata and SPSS, which pyreadstat reads.

It holds the interpreter while it does, and a damaged file can crash it. So it runs as a program of
its own, this one, which turns the file into an Arrow stream.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from espalier.contract.limits import check_cells, check_unpacked
from espalier.contract.problems import Problem
from espalier.tables.cells.cells import cell_text
from espalier.tables.cells.table import Table
from espalier.tables.formats.arrow import in_batches
from espalier.tables.formats.files import File
from espalier.tables.formats.source import BATCH_CELLS, Need, stream_of

_READERS = {"sas7bdat": "read_sas7bdat", "xpt": "read_xport", "dta": "read_dta", "sav": "read_sav"}
_REFUSED = 3
_BYTES_AT_ONCE = 128 << 20


def read_statistical(file: File, need: Need) -> Iterator[Table]:
    if find_spec("pyreadstat") is None:
        detail = f"{file.format.name} needs espalier-server[statistics]. Install it, or send CSV."
        raise Problem("unsupported_media_type", detail)
    with tempfile.TemporaryFile() as sent, tempfile.TemporaryFile() as converted:
        shutil.copyfileobj(stream_of(file.body), sent)
        sent.seek(0)
        command = [sys.executable, "-m", __name__, file.format.name]
        ended = subprocess.run(
            command, stdin=sent, stdout=converted, stderr=subprocess.PIPE, check=False
        )
        last = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
        if ended.returncode == _REFUSED:
            raise Problem(*last.split(" ", 1))  # type: ignore[arg-type]
        if ended.returncode:
            cause = last.rpartition(": ")[2].removesuffix(".") or "it is damaged"
            detail = f"The body is not {file.format.name}: {cause}. Check its Content-Type."
            raise Problem("invalid_statistical_file", detail)
        parts = pa.ipc.open_stream(stream_of(converted))
        yield from in_batches(parts.schema, parts)


def _convert(format_: str) -> None:
    import pyreadstat

    def read(**options: Any) -> Any:
        sys.stdin.buffer.seek(0)
        return getattr(pyreadstat, _READERS[format_])(
            sys.stdin.buffer, output_format="dict", **options
        )

    about = read(metadataonly=True)[1]
    names, labels, done, size = about.column_names, about.variable_value_labels, 0, 0
    check_cells(about.number_rows or 0, len(names))
    step = 1 + _BYTES_AT_ONCE // sum(40 + (w or 0) for w in about.variable_storage_width.values())
    parts = list[pa.Table]()
    while not parts or parts[-1].num_rows == step:
        columns = read(row_offset=done, row_limit=step)[0]
        parts.append(pa.table({n: _array(columns[n], labels.get(n, {})) for n in names}))
        check_cells(done := done + parts[-1].num_rows, len(names))
        check_unpacked(size := size + parts[-1].nbytes)
    table = pa.concat_tables(parts, promote_options="permissive")
    with pa.ipc.new_stream(sys.stdout.buffer, table.schema) as writer:
        writer.write_table(table, max_chunksize=1 + BATCH_CELLS // len(names))


def _array(cells: Any, labels: dict[Any, str]) -> pa.Array:
    """Return a column with its gaps as null, and with each value's label where it has one."""
    cells = [None if cell != cell else cell for cell in cells]
    if not labels:
        return pa.array(cells)
    return pa.array([labels.get(cell) or cell_text(cell) for cell in cells], pa.string())


if __name__ == "__main__":
    try:
        _convert(sys.argv[1])
    except Problem as problem:
        print(problem.code, problem.detail, file=sys.stderr)
        sys.exit(_REFUSED)
