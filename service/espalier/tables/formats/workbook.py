"""Tables that arrive as xlsx, with each cell as the sheet shows it.

openpyxl reads a row at a time. The faster readers allocate a sheet's whole rectangle first, and
abort the process when one stray cell makes that terabytes.
"""

import datetime
import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby
from typing import IO, Any

import openpyxl
from openpyxl.utils import range_boundaries

from espalier.contract.limits import check_cells, check_unpacked, limits, stated
from espalier.contract.problems import Problem, did_you_mean, listed, shown
from espalier.tables.cells.cells import Cell
from espalier.tables.cells.table import Names, Table
from espalier.tables.formats.files import File
from espalier.tables.formats.header import MOST_LINES, Record, find_header
from espalier.tables.formats.layout import Layout
from espalier.tables.formats.source import BATCH_BYTES, FileOptions, Need, opened

_FORMULA = re.compile(
    rb'<(?:\w+:)?c r="(\w+)"([^>]*)><(?:\w+:)?f\b[^>]*(?:/>|>[^<]*<[^>]*>)(?:<(?:\w+:)?v>([^<]*))?'
)
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+[0-9]+:[A-Z]+[0-9]+)"')
_STRICT = b"http://purl.oclc.org/ooxml/"
_STRICT_NAMESPACE = re.compile(re.escape(_STRICT) + rb"(\w+)/")
_CODE_FORMAT = re.compile(r"0[-0 ]*0")
# Formats that are built in, and unknown to openpyxl.
_ASIAN_DATES = {*range(27, 37), *range(50, 59), *range(71, 82)}

warnings.filterwarnings("ignore", module="openpyxl")  # Of what it would lose in saving.


def read_workbook(file: File, need: Need) -> Iterator[Table]:
    try:
        with ExitStack() as files:
            book = _load(opened(file.body), files)
            sheet = _chosen(book.worksheets, file.options, need)
            merged = _scan(sheet)
            header = find_header(_records(sheet, merged), file.options, need)
            layout = Layout(header, file.options, None)
            rows = (each for each in _records(sheet, merged) if each.line >= header.next_line)
            yield from layout.batches(b for part in _by_size(rows) for b in layout.blocks_of(part))
    except (Problem, MemoryError):
        raise
    except Exception:  # openpyxl lets through whatever its parsers raise.
        raise Problem(
            "invalid_workbook",
            "The file is not an xlsx workbook. Save it as .xlsx, with no password.",
        ) from None


def _load(source: IO[bytes], files: ExitStack) -> Any:
    archive = zipfile.ZipFile(source)
    check_unpacked(sum(entry.file_size for entry in archive.infolist()))
    held = (e for e in archive.infolist() if re.fullmatch(r"(xl/)?[^/]*\.xml|.*\.rels", e.filename))
    if (size := sum(entry.file_size for entry in held)) > limits().max_json_bytes:
        detail = (
            f"The workbook's texts and styles take {size:,} bytes, and {stated('max_json_bytes')}."
        )
        raise Problem("body_too_large", f"{detail} Save it as CSV.")
    if _STRICT in archive.read("_rels/.rels"):
        source = _in_usual_namespaces(archive, files.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
    book = openpyxl.load_workbook(source, read_only=True, data_only=True, keep_links=False)
    styles = enumerate(book._cell_styles)
    book._date_formats = {
        *book._date_formats,
        *(at for at, s in styles if s.numFmtId in _ASIAN_DATES),
    }
    return book


def _in_usual_namespaces(archive: zipfile.ZipFile, target: IO[bytes]) -> IO[bytes]:
    """Copy a strict workbook, which differs in little else."""
    with zipfile.ZipFile(target, "w") as copy:
        for name in archive.namelist():
            with archive.open(name) as part, copy.open(name, "w") as written:
                for piece in _pieces(part):
                    usual = rb"http://schemas.openxmlformats.org/\1/2006/"
                    written.write(_STRICT_NAMESPACE.sub(usual, piece))
    return target


def _pieces(part: IO[bytes]) -> Iterator[bytes]:
    """Yield XML in pieces, each cut before a cell or a merged range where it has any."""
    rest = b""
    while more := part.read(BATCH_BYTES):
        piece = rest + more
        end = piece.rfind(b"<", 0, max(piece.rfind(b' r="'), piece.rfind(b' ref="', -100), 0))
        end = end if end > len(rest) else len(piece)
        yield piece[:end]
        rest = piece[end:]
    yield rest


def _scan(sheet: Any) -> list[tuple[int, int, int, int]]:
    """Refuse formulas without values, and return the merged ranges, which openpyxl skips."""
    merged, first, is_calculated = [], None, False
    with sheet._get_source() as part:
        for piece in _pieces(part):
            for place, attributes, value in _FORMULA.findall(piece):
                if not value and b't="str"' not in attributes:
                    raise _uncalculated(place)
                first, is_calculated = first or place, is_calculated or value != b"0"
            merged += [range_boundaries(each.decode()) for each in _MERGED.findall(piece)]
            check_cells(len(merged), 250)
    # A program that cannot calculate writes 0, and asks the spreadsheet to.
    if (
        first
        and not is_calculated
        and b'fullCalcOnLoad="1"' in sheet.parent._archive.read("xl/workbook.xml")
    ):
        raise _uncalculated(first)
    return merged


def _uncalculated(place: bytes) -> Problem:
    detail = f"The formula in {place.decode()} has never been calculated."
    return Problem("invalid_cell", f"{detail} Open the file in a spreadsheet, and save it again.")


def _chosen(sheets: list[Any], how: FileOptions, need: Need) -> Any:
    titles = [sheet.title for sheet in sheets]
    if how.sheet is None:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        merits = [_merit(each, how, need) for each in visible] if len(visible) > 1 else [(1, 0)]
        best = [
            sheet for sheet, merit in zip(visible, merits, strict=False) if merit == max(merits)
        ]
        if len(best) > 1 and max(merits) > (0, 0):
            names = listed((sheet.title for sheet in best), 10)
            raise Problem(
                "several_sheets", f"The workbook has the sheets {names}. Name one in sheet."
            )
        return (best or sheets)[0]
    if (title := Names(titles).match(str(how.sheet))) is not None:
        return sheets[titles.index(title)]
    if isinstance(how.sheet, int) and 1 <= how.sheet <= len(sheets):
        return sheets[how.sheet - 1]
    hint = did_you_mean(str(how.sheet), titles) or f" It has {listed(titles, 10)}."
    raise Problem("invalid_option", f"sheet: the workbook has no {shown(how.sheet)}.{hint}")


def _merit(sheet: Any, how: FileOptions, need: Need) -> tuple[int, int]:
    """Rank a sheet by the needed columns that it has, and then by whether it holds a table."""
    try:
        header = find_header(_records(sheet, []), how, need)
    except Problem as problem:
        return 0, 0 if problem.code == "empty_table" else 2
    found = len(need.among(header.cells))
    return found, 2 if found or len(header.names) > 1 else 1


def _records(sheet: Any, merged: list[tuple[int, int, int, int]]) -> Iterator[Record]:
    """Yield a sheet's lines, with each merged cell repeated throughout its range."""
    sheet.reset_dimensions()  # Some programs state them wrongly, which would cut rows off.
    starting = {
        top: list(each) for top, each in groupby(sorted(merged, key=lambda m: m[1]), lambda m: m[1])
    }
    spans, last, read = list[tuple[int, int, int, Cell]](), 0, 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        if line > MOST_LINES:
            raise ValueError
        cells = list(map(_as_displayed, row))
        spans = [each for each in spans if each[2] >= line]
        for left, _, right, bottom in starting.get(line, ()):
            spans += [(left, right, bottom, cell) for cell in cells[left - 1 : left] if cell != ""]
        # A title or a note is merged across only to have room.
        is_data = spans and any(not isinstance(cell, str) for cell in cells)
        for left, right, _, cell in spans:
            right = right if is_data else left
            cells += [""] * (right - len(cells))
            cells[left - 1 : right] = [cell] * (right - left + 1)
            read += right - left
        check_cells(read := read + len(cells), 1)
        while cells and cells[-1] == "":
            cells.pop()
        if cells:  # The empty rows before it count, and those after the last do not.
            yield from (Record(each, [""], each + 1) for each in range(last + 1, line))
            yield Record(last := line, cells, line + 1)


def _as_displayed(cell: Any) -> Cell:
    value = cell.value
    if value is None or isinstance(value, str):
        return value if value and not value.isspace() else ""
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, datetime.timedelta):
        return str(value)
    if type(value) is not int:
        return value  # type: ignore[no-any-return]
    if value >= 0 and _CODE_FORMAT.fullmatch(pattern := cell.number_format.replace("\\", "")):
        digits = iter(str(value).zfill(places := pattern.count("0")))
        if value < 10**places and (value < 10 ** (places - 1) or places < len(pattern)):
            return "".join(next(digits) if each == "0" else each for each in pattern)
    return value if -(2**63) <= value < 2**64 else float(value)


def _by_size(records: Iterator[Record]) -> Iterator[list[Record]]:
    """Group records by their text, of which a sheet may show one long piece in every cell."""
    group, size, total = list[Record](), 0, 0
    for record in records:
        group.append(record)
        size += sum(len(cell) if isinstance(cell, str) else 8 for cell in record.cells) + 8
        if size > BATCH_BYTES:
            check_unpacked(total := total + size)
            yield group
            group, size = [], 0
    yield group
