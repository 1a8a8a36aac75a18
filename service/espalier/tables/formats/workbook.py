"""Tables that arrive as xlsx.

openpyxl reads a row at a time. The faster readers allocate a sheet's whole rectangle first, and
abort the process when one stray cell makes that terabytes.
"""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import openpyxl

from espalier.contract.limits import check_cells, check_unpacked
from espalier.contract.problems import Problem, did_you_mean, listed, shown
from espalier.tables.cells.table import Names, Table
from espalier.tables.formats.json_rows import ArrayRows
from espalier.tables.formats.layout import Layout, Record

_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_MOST_LINES = 1 << 20  # The format's own limit.

warnings.filterwarnings("ignore", module="openpyxl")  # Of what it would lose in saving.


def read_workbook(body: bytes, sheet: str | int | None, header_line: int | None) -> Table:
    try:
        archive = zipfile.ZipFile(io.BytesIO(body))
        check_unpacked(sum(entry.file_size for entry in archive.infolist()))
        book = openpyxl.load_workbook(io.BytesIO(body), read_only=True, data_only=True)
        chosen = _chosen(book.worksheets, sheet)
        if formula := _UNCALCULATED.search(archive.read(chosen._worksheet_path)):
            raise Problem(
                "invalid_cell",
                f"The formula in {formula[1].decode()} has never been calculated. Open the file in "
                "a spreadsheet, and save it again.",
            )
        layout = Layout(_records(chosen), header_line)
        rows = list(layout.rows())
    except (Problem, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        raise Problem(
            "invalid_workbook",
            f"The body is not an xlsx workbook ({type(error).__name__}). Save it as .xlsx, with no "
            "password.",
        ) from None
    blank = {at for at in layout.unnamed if all(row[at] == "" for row in rows)}
    kept = [at for at in range(len(layout.names)) if at not in blank]
    cells = [[None if row[at] == "" else row[at] for at in kept] for row in rows]
    table = ArrayRows(cells, [layout.names[at] for at in kept])
    table.lines, table.notices = np.array(layout.lines, np.int64), layout.notices
    return table


def _chosen(sheets: list[Any], wanted: str | int | None) -> Any:
    titles = [sheet.title for sheet in sheets]
    if wanted is None:
        shown_ = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        filled = [sheet for sheet in shown_ if any(any(cells) for _, cells in _lines(sheet))]
        if len(filled) > 1:
            names = listed((sheet.title for sheet in filled), 10)
            raise Problem(
                "several_sheets", f"The workbook has the sheets {names}. Name one in sheet."
            )
        return (filled or sheets)[0]
    if (title := Names(titles).match(str(wanted))) is not None:
        return sheets[titles.index(title)]
    if isinstance(wanted, int) and 1 <= wanted <= len(sheets):
        return sheets[wanted - 1]
    hint = did_you_mean(str(wanted), titles) or f" It has {listed(titles, 10)}."
    raise Problem("invalid_option", f"sheet: the workbook has no {shown(wanted)}.{hint}")


def _lines(sheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    sheet.reset_dimensions()  # Some programs state them wrongly, which would cut rows off.
    read = 0
    for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if line > _MOST_LINES:
            raise ValueError
        check_cells(read := read + len(cells), 1)
        yield line, cells


def _records(sheet: Any) -> Iterator[Record]:
    """Yield a sheet's rows padded to one width, since each stops at its last value."""
    lines = [(line, _trimmed(cells)) for line, cells in _lines(sheet)]
    while lines and not lines[-1][1]:
        lines.pop()
    width = max((len(cells) for _, cells in lines), default=0)
    check_cells(len(lines), width)
    for line, cells in lines:
        yield line, cells + [""] * (width - len(cells))


def _trimmed(values: tuple[Any, ...]) -> list[Any]:
    cells = list(map(_cell, values))
    while cells and cells[-1] == "":
        cells.pop()
    return cells


def _cell(value: Any) -> Any:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, datetime.timedelta):
        return str(value)
    return "" if value is None or (isinstance(value, str) and not value.strip()) else value
