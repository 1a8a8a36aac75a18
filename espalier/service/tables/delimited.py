"""Tables that arrive as CSV or TSV. Every cell is read as text, and typed by our own rules.

The standard library splits the lines, because polars pads a short row without a word and
refuses a stray inch mark. polars then holds the columns and converts them in bulk.
"""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import ClassVar, Self

import numpy as np
import orjson
import polars as pl

from espalier.engine.arrays import Floats, Ints
from espalier.service.limits import check_cells
from espalier.service.problems import MAX_LISTED, Fault, Notice, Problem, counted, shown
from espalier.service.tables.table import (
    CURL_HINT,
    EXACT_INTEGERS,
    Cell,
    Column,
    Table,
    check_names,
)

SEPARATORS = ",;\t|"
_CELLS_AT_ONCE = 20_000
_HEADER_SAMPLE = 1 << 16


class TextCells:
    typed: ClassVar[bool] = False

    def __init__(self, texts: pl.Series) -> None:
        self._texts = texts

    def __len__(self) -> int:
        return len(self._texts)

    def take(self, rows: Ints) -> Self:
        return type(self)(self._texts.gather(rows))

    def plain_numbers(self) -> Floats:
        numbers = self._texts.cast(pl.Float64, strict=False).to_numpy(writable=True)
        is_padded = self._texts.str.starts_with("0").to_numpy() & ~((numbers > 0) & (numbers < 1))
        is_padded &= self._texts.str.len_bytes().to_numpy() > 1
        return np.where(is_padded | ~(np.abs(numbers) < EXACT_INTEGERS), np.nan, numbers)

    def distinct(self) -> tuple[list[Cell], Ints]:
        texts = self._texts.unique(maintain_order=True)
        codes = self._texts.cast(pl.Enum(texts)).to_physical()
        return texts.to_list(), codes.to_numpy().astype(np.int64)


class TextTable(Table):
    """The frame's columns are named by position, since polars reads some names as patterns."""

    def __init__(self, names: list[str], frame: pl.DataFrame, lines: Ints | None = None) -> None:
        self._header, self._frame, self._lines = names, frame, lines

    def __len__(self) -> int:
        return len(self._frame)

    @property
    def names(self) -> Sequence[str]:
        return self._header

    def column(self, name: str) -> Column:
        texts = self._frame.to_series(self._names.position[name])
        return Column(name, TextCells(texts), np.arange(len(self)), self._lines)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        self._frame.write_parquet(buffer, metadata={"names": orjson.dumps(self._header).decode()})
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        names = orjson.loads(pl.read_parquet_metadata(io.BytesIO(stored))["names"])
        return cls(names, pl.read_parquet(io.BytesIO(stored)))


def read_delimited(body: bytes, charset: str = "utf-8", separators: str = SEPARATORS) -> TextTable:
    try:
        text = body.decode(charset).removeprefix("\ufeff")
        text.encode()  # Some codecs let half a surrogate pair through.
    except (UnicodeError, LookupError, ValueError):
        raise Problem(
            "invalid_encoding",
            f"The file is not {shown(charset)} text. Save it as UTF-8, or name its encoding, as in "
            "'Content-Type: text/csv; charset=windows-1252'.",
        ) from None
    records = _Records(text, separators)
    rows = iter(records)
    header = next(rows, None)
    if header is None:
        raise Problem("empty_table", "The file is empty. It needs a header line, then the rows.")
    names = [name.strip() or f"column {place}" for place, name in enumerate(header, 1)]
    check_names(names, "" if "\n" in text else CURL_HINT)
    schema = {str(place): pl.String for place in range(len(names))}
    frames = [pl.DataFrame(schema=schema)]
    while chunk := list(islice(rows, max(256, _CELLS_AT_ONCE // len(names)))):
        check_cells(len(records.lines) - 1, len(names))
        frames.append(pl.DataFrame(chunk, schema=schema, orient="row"))
    table = TextTable(names, pl.concat(frames, rechunk=True), np.array(records.lines[1:], np.int64))
    table.notices = records.notices()
    return table


class _Records:
    """The records that are not empty, each as wide as the first."""

    def __init__(self, text: str, separators: str) -> None:
        header = text[:_HEADER_SAMPLE].lstrip().splitlines(keepends=True)
        # The one that splits the header most, once quotes are taken into account.
        separator = max(
            separators, key=lambda each: len(next(csv.reader(header, delimiter=each), []))
        )
        source = io.StringIO(text, newline="")
        self._reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
        self.lines: list[int] = []
        self._empty_lines: dict[int, bool] = {}  # And whether each could be a row of gaps.

    def __iter__(self) -> Iterator[list[str]]:
        width, line = 0, 1
        try:
            for record in self._reader:
                # A lone "" is how a row with one missing cell is written.
                if not any(record) and not (width == 1 and record):
                    self._empty_lines[line] = len(record) == width
                elif len(record) != (width := width or len(record)):
                    raise _ragged(len(self.lines) - 1, line, len(record), width)
                else:
                    self.lines.append(line)
                    yield record
                line = self._reader.line_num + 1
        except csv.Error as error:
            raise Problem(
                "invalid_csv",
                f"Line {line} cannot be read: {error}. A quoted cell must end with a quote, and a "
                "quote inside it must be doubled.",
                [Fault(row=max(len(self.lines) - 1, 0), line=line, message=str(error))],
            ) from None

    def notices(self) -> list[Notice]:
        """An empty line matters where it shifts the numbering, or might have been a row."""
        first, last = self.lines[0], self.lines[-1]
        between = [
            n for n, is_row in self._empty_lines.items() if first < n and (n < last or is_row)
        ]
        if not between:
            return []
        lines = ", ".join(map(str, between[:MAX_LISTED]))
        message = (
            f"Skipped {counted(len(between), 'empty line')}: {lines}. If one is a row whose cells "
            "are all missing, put anything in a column that the model does not use."
        )
        return [Notice(code="empty_rows", message=message, count=len(between))]


def _ragged(row: int, line: int, found: int, width: int) -> Problem:
    message = f"Line {line} has {counted(found, 'cell')}, but the header has {width}."
    remedy = "Give every line a cell for each column, and quote any cell that holds the separator."
    if row == 0 and width == 1:
        remedy = "If the file starts with a title, remove it: the header must come first."
    return Problem(
        "ragged_row", f"{message} {remedy}", [Fault(row=row, line=line, message=message)]
    )
