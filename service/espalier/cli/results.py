"""Files that commands write: predictions, with the columns that the API's own CSV has."""

import csv
import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import typer

from espalier.tables.cells.cells import escape_formula
from espalier_engine.data.schema import label_text

Columns = dict[str, list[Any]]

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_SHEET_ROWS = (1 << 20) - 1
_SHEET_DIGITS = 15


def columns_of(kept: Columns, answer: dict[str, Any], targets: list[str] | None) -> Columns:
    columns: Columns = {}
    for at, suffix in enumerate([""] if targets is None else [f"_{name}" for name in targets]):
        predictions, shares = answer["predictions"], answer.get("probabilities", [])
        classes = answer.get("classes") or []
        if targets is not None:
            predictions, shares = [row[at] for row in predictions], [row[at] for row in shares]
            classes = classes and classes[at]
        columns[f"prediction{suffix}"] = predictions
        for place, label in enumerate(classes):
            columns[f"probability{suffix}_{label_text(label)}"] = [row[place] for row in shares]
    if "leaf_ids" in answer:
        columns["leaf_id"] = answer["leaf_ids"]
    for place, label in enumerate(answer["classes"] if "observed" in answer else ()):
        columns[f"observed_{label_text(label)}"] = [row[place] for row in answer["observed"]]
    if "decisions" in answer:
        columns["decision"] = answer["decisions"]
    return {f"input_{n}" if n in columns else n: cells for n, cells in kept.items()} | columns


def writer_for(output: Path) -> Callable[[Columns, Path], None]:
    writers: dict[str, Callable[[Columns, Path], None]] = {
        ".csv": partial(_write_delimited, separator=","),
        ".tsv": partial(_write_delimited, separator="\t"),
        ".jsonl": _write_lines,
        ".parquet": _write_parquet,
        ".xlsx": _write_workbook,
    }
    if writer := writers.get(output.suffix.lower()):
        return writer
    raise typer.BadParameter(f"end it in one of {', '.join(writers)}.", param_hint="--output")


def check_room(output: Path | None, rows: int) -> None:
    if output and output.suffix.lower() == ".xlsx" and rows > _SHEET_ROWS:
        complaint = f"a sheet holds {_SHEET_ROWS:,} rows, not {rows:,}. Write .csv or .parquet."
        raise typer.BadParameter(complaint, param_hint="--output")


def write_text(columns: Columns, file: TextIO, separator: str = ",") -> None:
    # The writer quotes a lone carriage return only if lines end in one.
    has_returns = any(isinstance(c, str) and "\r" in c for each in columns.values() for c in each)
    writer = csv.writer(file, delimiter=separator, lineterminator="\r\n" if has_returns else "\n")
    writer.writerow(map(_text_cell, columns))
    writer.writerows(zip(*(map(_text_cell, cells) for cells in columns.values()), strict=True))


def _text_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return escape_formula(cell)
    return label_text(cell) if isinstance(cell, bool) else cell


def _write_delimited(columns: Columns, path: Path, separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_text(columns, file, separator)


def _write_lines(columns: Columns, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for row in zip(*columns.values(), strict=True):
            print(json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False), file=file)


def _write_parquet(columns: Columns, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def array(cells: list[Any]) -> Any:
        try:
            return pa.array(cells)
        except (pa.ArrowException, OverflowError):  # A column has one type, and text holds any.
            return pa.array([None if cell is None else label_text(cell) for cell in cells])

    pq.write_table(pa.table({name: array(cells) for name, cells in columns.items()}), path)


def _write_workbook(columns: Columns, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    sheet = (book := Workbook(write_only=True)).create_sheet("Predictions")

    def cell_of(value: Any) -> Any:
        is_long = isinstance(value, int) and abs(value) >= 10**_SHEET_DIGITS
        if not (is_long or isinstance(value, str)):
            return value
        cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda m: f"_x{ord(m[0]):04X}_", str(value)))
        cell.data_type = "s"  # Or text that starts with = would be a formula.
        return cell

    sheet.append(list(map(cell_of, columns)))
    for row in zip(*columns.values(), strict=True):
        sheet.append(list(map(cell_of, row)))
    book.save(path)
