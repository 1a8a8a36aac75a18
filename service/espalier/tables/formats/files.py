"""The formats that a table comes in. Their libraries are slow to import, so each is on demand."""

from collections.abc import Iterator
from importlib import import_module
from typing import NamedTuple

from espalier.contract.problems import Problem
from espalier.tables.cells.table import Table
from espalier.tables.formats.source import Body, FileOptions, Need


class Format(NamedTuple):
    name: str
    reader: str  # A module beside this one, and its function.
    options: tuple[str, ...] = ()


_OF_TEXT = ("encoding", "header_line", "keep_all")
_LINES = Format("JSON Lines", "json_lines.read_lines", ("encoding",))
_PARQUET = Format("Parquet", "parquet.read_parquet")
_ARROW = Format("Arrow", "arrow_ipc.read_arrow")

ARROW_STREAM = "application/vnd.apache.arrow.stream"
ARROW_FILE = "application/vnd.apache.arrow.file"
ARROW_TYPES = (ARROW_STREAM, ARROW_FILE)
FORMATS = {
    "text/csv": Format("CSV", "delimited.read_csv", ("separator", *_OF_TEXT)),
    "text/tab-separated-values": Format("TSV", "delimited.read_tsv", _OF_TEXT),
    "application/jsonl": _LINES,
    "application/x-ndjson": _LINES,
    "application/vnd.apache.parquet": _PARQUET,
    "application/x-parquet": _PARQUET,
    ARROW_STREAM: _ARROW,
    ARROW_FILE: _ARROW,
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": Format(
        "xlsx", "workbook.read_workbook", ("sheet", "header_line", "keep_all")
    ),
    "application/x-sas-data": Format("sas7bdat", "statistical.read_statistical"),
    "application/x-sas-xport": Format("xpt", "statistical.read_statistical"),
    "application/x-stata-dta": Format("dta", "statistical.read_statistical"),
    "application/x-spss-sav": Format("sav", "statistical.read_statistical"),
}
FILE_TYPES = tuple(FORMATS)
KEPT = Format("a kept table", "kept.read_kept")


class File(NamedTuple):
    body: Body
    format: Format
    options: FileOptions = FileOptions()

    def batches(self, need: Need) -> Iterator[Table]:
        module, function = self.format.reader.split(".")
        reader = getattr(import_module(f"{__package__}.{module}"), function)
        batches: Iterator[Table] = reader(self, need)
        return batches

    def read(self, need: Need) -> Table:
        first, *others = self.batches(need)
        return first.followed_by(others)


def require_fit(options: FileOptions, format_: Format | None) -> None:
    """Refuse an option that this format does not take. None stands for a table that is no file."""
    for name, value in zip(options._fields, options, strict=True):
        if value is not None and (format_ is None or name not in format_.options):
            fitting = dict.fromkeys(each.name for each in FORMATS.values() if name in each.options)
            detail = f"{name} is for a file in {' or '.join(fitting)}. Leave it out."
            raise Problem("conflicting_options", detail)
