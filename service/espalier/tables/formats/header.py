"""Finding the header among a file's first lines."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice, pairwise
from typing import Any, NamedTuple

from espalier.contract.problems import Fault, Notice, Problem, listed, shown
from espalier.tables.cells.cells import DATES, GAPS, NUMBERS, Cell, Kind, cell_text, read_cell
from espalier.tables.cells.spellings import MARKS, readings
from espalier.tables.cells.table import check_names, check_width, unnamed
from espalier.tables.formats.source import FileOptions, Need

SAMPLE = 50
MOST_LINES = 1 << 20  # Of a sheet, and of a file's lines that are no rows.

_SAMPLED_CELLS = 5000
_RULE = re.compile(r"[-=:+ ]*(?:---|===)[-=:+ ]*")  # As query tools draw below the names.
_NUMBER_IN_TWO = re.compile(r"-?[0-9]+,[0-9]+").fullmatch
_THOUSANDS_IN_TWO = re.compile(r"\W?[0-9]{1,3},[0-9]{3}(\.[0-9]+)?").fullmatch
_HEADERLESS = "If the file has no header, set header_line=0."


class Record(NamedTuple):
    line: int
    cells: list[Any]  # An empty cell is "".
    next_line: int


class Header(NamedTuple):
    line: int  # 0 if there is none.
    next_line: int
    cells: list[str]  # Empty for a column without a name.
    names: list[str]
    needed: list[int]
    amounts: list[int]  # The columns that begin with numbers.
    has_decimal_comma: bool
    notices: list[Notice]


def find_header(
    records: Iterator[Record],
    how: FileOptions,
    need: Need,
    hint: str = "",
    separator: str | None = None,
) -> Header:
    """Find the header of a text file's records or, without a `separator`, of a sheet's."""
    start = dropwhile(lambda each: each.line < (how.header_line or 0), records)
    if (first := next(_with_cells(islice(start, MOST_LINES)), None)) is None:
        raise Problem("empty_table", "The file is empty. It needs a header line, then the rows.")
    sample, size = [first], 0
    for record in islice(_with_cells(islice(records, 10 * SAMPLE)), SAMPLE):
        sample.append(record)
        if (size := size + len(record.cells)) > _SAMPLED_CELLS and len(sample) > 5:
            break
    check_width(max(len(each.cells) for each in sample), hint)
    place, notices = _place(sample, need) if how.header_line is None else 0, list[Notice]()
    line, cells, next_line = sample[place]
    if sample[place + 1 :] and _RULE.fullmatch(" ".join(map(cell_text, sample[place + 1].cells))):
        next_line = sample.pop(place + 1).next_line
    below = [each.cells for each in sample[place + 1 :]]
    width = max(map(len, [cells, *below])) if separator is None else len(cells)
    if how.header_line == 0:
        names = unnamed(width)
        columns = _columns([cells, *below], width)
        return Header(0, line, names, names, [], *_amounts(columns), notices)
    if place:
        message = (
            f"{shown(filled_in(first.cells)[0])} is taken as a title, and line {line} as the "
            "header. If that is wrong, set header_line."
        )
        notices.append(Notice(code="skipped_title", message=message))
    texts, below = list(map(cell_text, cells)), [each for each in below if each != cells]
    if separator and _has_row_names(below, width, separator):
        message = 'The header is one name short, so the first cells are taken as "column 1".'
        texts, notices = ["", *texts], [*notices, Notice(code="row_names", message=message)]
    texts += [""] * (width - len(texts))
    columns = _columns(below, len(texts))
    if how.header_line is None and below:
        if not need.among(texts) and _is_a_row(texts, columns):
            message = f"Line {line} looks like a row, and no header: it has {listed(texts)}."
            detail = f"{message} {_HEADERLESS} If it is one, set header_line={line}."
            raise Problem("ambiguous_header", detail, [Fault(line=line, message=message)])
        _refuse_second_header(line, sample[place + 1].line, texts, columns)
    names = [text or f"column {at}" for at, text in enumerate(texts, 1)]
    check_names(names, hint or (f"Rename them. {_HEADERLESS}" if how.header_line is None else ""))
    return Header(line, next_line, texts, names, need.among(texts), *_amounts(columns), notices)


def _with_cells(records: Iterator[Record]) -> Iterator[Record]:
    return (each for each in records if any(map(cell_text, each.cells)))


def filled_in(cells: Sequence[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell != "" and cell_text(cell)]


def sort_of(cell: Cell) -> str:
    kind = read_cell(cell)[0]
    if kind == Kind.WORD and (found := readings(cell_text(cell))):
        return "date" if MARKS.isdisjoint(found) else "number"
    if kind in GAPS:
        return "gap"
    return "number" if kind in NUMBERS else "date" if kind in (*DATES, Kind.CLOCK) else "word"


class _Sampled(NamedTuple):
    texts: list[str]
    sorts: list[str]
    sort: str  # Of most of its filled cells.


def _columns(rows: list[list[Cell]], width: int) -> list[_Sampled]:
    columns = []
    for at in range(width):
        cells = [row[at] if at < len(row) else "" for row in rows]
        sort_by_cell = {cell: sort_of(cell) for cell in set(cells)}
        sorts = [sort_by_cell[cell] for cell in cells]
        filled = [sort for sort in sorts if sort != "gap"]
        usual = max(("word", "number", "date"), key=filled.count) if filled else "gap"
        columns.append(_Sampled(list(map(cell_text, cells)), sorts, usual))
    return columns


def _amounts(columns: list[_Sampled]) -> tuple[list[int], bool]:
    places = [at for at, column in enumerate(columns) if column.sort == "number"]
    texts = (text for at in places for text in columns[at].texts if "," in text)
    return places, any(readings(text).keys() == {","} for text in texts)


def _place(sample: list[Record], need: Need) -> int:
    """Return the header's place: below any title that fills at most half of the columns."""
    filled = [filled_in(each.cells) for each in sample]
    most = max(map(len, filled))
    place = next(at for at, cells in enumerate(filled) if 2 * len(cells) > most)
    named = [at for at, cells in enumerate(filled) if need.among([*map(cell_text, cells)])]
    if named and all(len(cells) < len(filled[named[0]]) == most for cells in filled[: named[0]]):
        return named[0]
    if not place:
        return 0
    words, *below = ({"word"}.issuperset(map(sort_of, cells)) for cells in filled[place:])
    # Among words alone, a first line of several names may be a header that leaves many unnamed.
    return place if words and (len(filled[0]) == 1 or not all(below)) else 0


def _has_row_names(rows: list[list[Cell]], width: int, separator: str) -> bool:
    """Whether each line is one cell longer than the header, and starts with a name of its own."""
    if len(rows) < 2 or any(len(row) != width + 1 for row in rows):
        return False
    if len({row[0] for row in rows}) < len(rows) or not any(row[-1] for row in rows):
        return False
    # A comma in a number, left unquoted, makes a line longer too.
    pairs = [[separator.join(map(str, row[at : at + 2])) for row in rows] for at in range(width)]
    is_counted = width > 1 and all(row[0] == str(n) for n, row in enumerate(rows, 1))
    is_split = any(all(map(_THOUSANDS_IN_TWO, each)) for each in pairs[is_counted:])
    return not (is_split or (not is_counted and all(map(_NUMBER_IN_TWO, pairs[0]))))


def _is_a_row(texts: list[str], columns: list[_Sampled]) -> bool:
    """Whether a line is like those below it, and unlike a header of years or of positions."""
    cells = [(text, sort_of(text), column) for text, column in zip(texts, columns, strict=True)]
    for _, sort, each in cells:
        is_alien = sort not in each.sorts or (sort != each.sort != "word")
        if is_alien and "gap" not in (sort, each.sort):
            return False
    values = [text for text, sort, each in cells if sort == each.sort in ("number", "date")]
    recurs = [text in each.texts for text, sort, each in cells if sort == "word"]
    if not values:
        return len(recurs) > 1 and all(recurs)
    if any(recurs) or not all(
        text.isascii() and text.isdecimal() and len(text) < 9 for text in values
    ):
        return True
    steps = {int(second) - int(first) for first, second in pairwise(values)}
    is_series = len(steps) <= 1 and min(steps, default=1) > 0
    has_names = bool(recurs) or (len(values) > 2 and not 0 < int(values[0]) < 1900)
    return not (is_series and has_names)


def _refuse_second_header(
    line: int, second: int, names: list[str], columns: list[_Sampled]
) -> None:
    above_values = [
        each
        for each in columns
        if "word" not in each.sorts[1:] and {"number", "date"} & {*each.sorts[1:]}
    ]
    words = {each.texts[0] for each in above_values if each.sorts[0] == "word"}
    is_echoed = any(each.texts[0] == name != "" for name, each in zip(names, columns, strict=True))
    if len(words) + is_echoed > 1 and all(
        each.sorts[0] in ("word", "gap") for each in above_values
    ):
        message = f"Line {second} has {listed(sorted(words))} above numbers, like a second header."
        raise Problem(
            "ambiguous_header",
            f"{message} If it is the header, set header_line={second}. If it gives units, remove "
            f"it. If it is a row, set header_line={line}.",
            [Fault(line=second, message=message)],
        )
