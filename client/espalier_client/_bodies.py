"""A table and its options as the body and query string of a request."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from espalier_client._cells import Cell, plain_cell, plain_option
from espalier_client._errors import EspalierError, Fault

_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".txt": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".jsonl": "application/jsonl",
    ".ndjson": "application/jsonl",
    ".parquet": "application/vnd.apache.parquet",
    ".arrow": "application/vnd.apache.arrow.file",
    ".feather": "application/vnd.apache.arrow.file",
    ".arrows": "application/vnd.apache.arrow.stream",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".sas7bdat": "application/x-sas-data",
    ".xpt": "application/x-sas-xport",
    ".dta": "application/x-stata-dta",
    ".sav": "application/x-spss-sav",
}


class Frame(Protocol):
    """A DataFrame of pandas or polars."""

    @property
    def columns(self) -> Any: ...


Table = str | os.PathLike[str] | Frame | Iterable[Mapping[Any, Any]] | Iterable[Sequence[Any]]


class Body(NamedTuple):
    content: bytes | Path
    media_type: str
    query: Mapping[str, str]


def media_type_by_suffix(path: Path) -> str:
    if media_type := _MEDIA_TYPES.get(path.suffix.lower()):
        return media_type
    detail = f"The format of {path} is told by its ending: use one of {', '.join(_MEDIA_TYPES)}."
    if path.suffix.lower() == ".arff":
        detail = f"{path} is ARFF, which is not read. Save it as CSV."
    raise EspalierError("unsupported_media_type", detail)


def file_body(
    options: Mapping[str, Any], file: str | os.PathLike[str] | bytes, media_type: str
) -> Body:
    return Body(file if isinstance(file, bytes) else Path(file), media_type, query_of(options))


def query_of(options: Mapping[str, Any]) -> dict[str, str]:
    """The options as a query string's values, each in JSON."""
    # Bare, the name "2024" would be read as a position, and a list of one as its item.
    return {name: json.dumps(value) for name, value in plain_options(options).items()}


def body_of(options: Mapping[str, Any], table: Table | None = None) -> Body:
    if isinstance(table, str | os.PathLike):
        return file_body(options, table, media_type_by_suffix(Path(table)))
    fields = plain_options(options)
    if table is not None:
        own = _table_fields(table)
        if "columns" in own and fields.get("columns") is not None:
            raise EspalierError("conflicting_options", "A DataFrame has its own columns.")
        fields |= own  # Last, where the server finds rows without a search.
    return Body(json.dumps(fields, separators=(",", ":")).encode(), "application/json", {})


def plain_options(options: Mapping[str, Any]) -> dict[str, Any]:
    fields = {}
    for name, value in options.items():
        try:
            fields[name] = plain_option(value)
        except ValueError as error:
            fault = Fault(option=name, message=f"A value in {name} {error}.")
            raise EspalierError("invalid_option", fault["message"], errors=[fault]) from None
    return fields


def _table_fields(table: Any) -> dict[str, Any]:
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        # By column, since a row of pandas turns its integers into floats.
        series = [_values(table.iloc[:, place]) for place in range(table.shape[1])]
    elif hasattr(table, "get_columns"):
        series = [each.to_list() for each in table.get_columns()]
    elif isinstance(table, Iterable) and not isinstance(table, Mapping | bytes):
        return {"rows": [_row(row, place) for place, row in enumerate(table)]}
    else:
        raise _not_a_table(f"The table is a {type(table).__name__}")
    names = [str(name) for name in table.columns]
    columns = [
        [_cell(value, row, name) for row, value in enumerate(values)]
        for name, values in zip(names, series, strict=True)
    ]
    return {"columns": names, "rows": list(zip(*columns, strict=True))}


def _values(series: Any) -> Any:
    if series.dtype.name != "category":
        return series.tolist()
    # Beside a gap, pandas would turn the levels' integers into floats.
    levels = [*series.cat.categories.tolist(), None]
    return [levels[code] for code in series.cat.codes.tolist()]


def _row(row: Any, place: int) -> dict[str, Cell] | list[Cell]:
    # A named tuple, a Series or a database's row would otherwise be scored by position.
    row = row._asdict() if hasattr(row, "_asdict") else row
    row = dict(row) if hasattr(row, "keys") else row
    if isinstance(row, Mapping):
        cells = {str(name): _cell(value, place, str(name)) for name, value in row.items()}
        if len(cells) < len(row):
            detail = f"Two keys of row {place} are the same as text. Rename one."
            raise EspalierError("duplicate_column", detail)
        return cells
    if isinstance(row, str | bytes) or not isinstance(row, Iterable):
        raise _not_a_table(f"Row {place} is a {type(row).__name__}")
    return [_cell(value, place, f"x{at}") for at, value in enumerate(row)]


def _cell(value: Any, row: int, column: str) -> Cell:
    try:
        return plain_cell(value)
    except ValueError as error:
        fault = Fault(row=row, column=column, message=f"The cell {error}.")
        detail = f'In "{column}", row {row}: {fault["message"]}'
        raise EspalierError("invalid_cell", detail, errors=[fault]) from None


def _not_a_table(found: str) -> EspalierError:
    remedy = "Give a list of dicts, a DataFrame of pandas or polars, or a file's path."
    return EspalierError("invalid_body", f"{found}. {remedy}")
