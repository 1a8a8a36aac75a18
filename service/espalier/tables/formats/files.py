"""The formats that a table comes in. Their libraries are slow to import, so each is on demand."""

from typing import NamedTuple

import orjson

from espalier.contract.problems import Problem
from espalier.tables.cells.table import Table
from espalier.tables.formats.json_rows import read_lines, read_rows

ARROW_STREAM = "application/vnd.apache.arrow.stream"
ARROW_FILE = "application/vnd.apache.arrow.file"
ARROW_TYPES = (ARROW_STREAM, ARROW_FILE)
FORMATS = {
    "text/csv": "CSV",
    "text/tab-separated-values": "TSV",
    "application/jsonl": "JSON Lines",
    "application/x-ndjson": "JSON Lines",
    "application/vnd.apache.parquet": "Parquet",
    "application/x-parquet": "Parquet",
    ARROW_STREAM: "Arrow",
    ARROW_FILE: "Arrow",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}
FILE_TYPES = tuple(FORMATS)

_FITS = {
    "encoding": ("CSV", "TSV", "JSON Lines"),
    "separator": ("CSV",),
    "header_line": ("CSV", "TSV", "xlsx"),
    "sheet": ("xlsx",),
}


class FileOptions(NamedTuple):
    encoding: str | None = None
    separator: str | None = None
    header_line: int | None = None
    sheet: str | int | None = None

    def require_fit(self, format_: str | None) -> None:
        for name, value in zip(self._fields, self, strict=True):
            if value is not None and format_ not in _FITS[name]:
                detail = f"{name} is for a file in {' or '.join(_FITS[name])}. Leave it out."
                raise Problem("conflicting_options", detail)


def read_file(body: bytes, media_type: str, options: FileOptions) -> Table:
    options.require_fit(format_ := FORMATS[media_type])
    if format_ == "Arrow":
        from espalier.tables.formats.arrow_ipc import read_arrow

        return read_arrow(body)
    if format_ == "Parquet":
        from espalier.tables.formats.parquet import read_parquet

        return read_parquet(body)
    if format_ == "xlsx":
        from espalier.tables.formats.workbook import read_workbook

        return read_workbook(body, options.sheet, options.header_line)
    from espalier.tables.formats.decoding import decode
    from espalier.tables.formats.delimited import read_delimited

    text, notices = decode(body, options.encoding)
    if format_ == "JSON Lines":
        table = read_lines(text)
    else:
        table = read_delimited(
            text, "\t" if format_ == "TSV" else options.separator, options.header_line
        )
    table.notices = [*notices, *table.notices]
    return table


def from_bytes(stored: bytes) -> Table:
    """Read a table that `Table.to_bytes` wrote."""
    if stored.startswith(b"{"):
        return read_rows(**orjson.loads(stored))
    if stored.startswith(b"PAR1"):
        from espalier.tables.formats.delimited import TextTable

        return TextTable.from_bytes(stored)
    from espalier.tables.formats.arrow import ArrowTable

    return ArrowTable.from_bytes(stored)
