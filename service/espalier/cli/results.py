"""Files that commands write: the API's Arrow answer in another format, a batch at a time."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, TextIO

import pyarrow as pa
import typer

from espalier.tables.cells.cells import escape_formula
from espalier_engine.data.schema import label_text

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_SHEET_ROWS = (1 << 20) - 1
_SHEET_DIGITS = 15


class Results:
    def __init__(self, answer: IO[bytes], rows_at_once: int) -> None:
        self._answer, self._rows_at_once = answer, rows_at_once
        schema = self._opened().schema
        self.about: dict[str, Any] = json.loads(schema.metadata[b"espalier"])
        self.schema, self.names = schema.remove_metadata(), list[str](schema.names)

    def _opened(self) -> Any:
        self._answer.seek(0)
        return pa.ipc.open_stream(self._answer)

    def __len__(self) -> int:
        return sum(batch.num_rows for batch in self._opened())

    def batches(self) -> Iterator[pa.RecordBatch]:
        for batch in self._opened():
            starts = range(0, batch.num_rows, self._rows_at_once)
            yield from (batch.slice(start, self._rows_at_once) for start in starts)

    def rows(self) -> Iterator[tuple[Any, ...]]:
        for batch in self.batches():
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def writer_for(output: Path) -> Callable[[Results, Path], None]:
    writers: dict[str, Callable[[Results, Path], None]] = {
        ".csv": partial(_write_delimited, separator=","),
        ".tsv": partial(_write_delimited, separator="\t"),
        ".jsonl": _write_lines,
        ".parquet": _write_parquet,
        ".xlsx": _write_workbook,
    }
    if writer := writers.get(output.suffix.lower()):
        return writer
    raise typer.BadParameter(f"end it in one of {', '.join(writers)}.", param_hint="--output")


def write_text(results: Results, file: TextIO, separator: str = ",") -> None:
    # The writer quotes a lone carriage return only if lines end in one.
    writer = csv.writer(_WithPlainLineEnds(file), delimiter=separator, lineterminator="\r\n")
    writer.writerow(map(_text_cell, results.names))
    writer.writerows(map(_text_cell, row) for row in results.rows())


class _WithPlainLineEnds:
    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, line: str) -> int:
        return self._file.write(line.removesuffix("\r\n") + "\n")


def _text_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return escape_formula(cell)
    return label_text(cell) if isinstance(cell, bool) else cell


def _write_delimited(results: Results, path: Path, separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_text(results, file, separator)


def _write_lines(results: Results, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for row in results.rows():
            entry = dict(zip(results.names, row, strict=True))
            print(json.dumps(entry, ensure_ascii=False), file=file)


def _write_parquet(results: Results, path: Path) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, results.schema) as writer:
        for batch in results.batches():
            writer.write(batch)


def _write_workbook(results: Results, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if (rows := len(results)) > _SHEET_ROWS:
        complaint = f"a sheet holds {_SHEET_ROWS:,} rows, not {rows:,}. Write .csv or .parquet."
        raise typer.BadParameter(complaint, param_hint="--output")
    sheet = (book := Workbook(write_only=True)).create_sheet("Predictions")

    def cell_of(value: Any) -> Any:
        is_long = isinstance(value, int) and abs(value) >= 10**_SHEET_DIGITS
        if not (is_long or isinstance(value, str)):
            return value
        cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda m: f"_x{ord(m[0]):04X}_", str(value)))
        cell.data_type = "s"  # Or text that starts with = would be a formula.
        return cell

    sheet.append(list(map(cell_of, results.names)))
    for row in results.rows():
        sheet.append(list(map(cell_of, row)))
    book.save(path)
