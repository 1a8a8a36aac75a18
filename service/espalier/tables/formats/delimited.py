"""Tables that arrive as CSV or TSV. Every cell is read as text, and typed by our own rules.

The standard library splits the lines, because polars pads a short row without a word and
refuses a stray inch mark. polars then holds the columns and converts them in bulk.
"""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import ClassVar, Self

import numpy as np
import orjson
import polars as pl

from espalier.contract.problems import Fault, Problem
from espalier.tables.cells.spellings import POINT_OR_THOUSANDS
from espalier.tables.cells.table import (
    CURL_HINT,
    EXACT_INTEGERS,
    Cell,
    Column,
    Table,
)
from espalier.tables.formats.layout import SAMPLE, Layout, Record
from espalier_engine.runtime.arrays import Floats, Ints

_SEPARATORS = "\t;|,"  # On a tie the comma loses, since it is also a decimal mark.
_CELLS_AT_ONCE = 20_000
_SAMPLED_CHARACTERS = 1 << 17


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
        is_doubtful = is_padded | self._texts.str.contains(POINT_OR_THOUSANDS).to_numpy()
        return np.where(is_doubtful | ~(np.abs(numbers) < EXACT_INTEGERS), np.nan, numbers)

    def distinct(self) -> tuple[list[Cell], Ints]:
        texts = self._texts.unique(maintain_order=True)
        codes = self._texts.cast(pl.Enum(texts)).to_physical()
        return texts.to_list(), codes.to_numpy().astype(np.int64)


class TextTable(Table):
    """Text cells in a frame. Its columns go by position, as polars reads some names as patterns."""

    def __init__(self, names: list[str], frame: pl.DataFrame, separator: str) -> None:
        self._header, self._frame, self._separator = names, frame, separator

    def __len__(self) -> int:
        return len(self._frame)

    @property
    def names(self) -> Sequence[str]:
        return self._header

    def column(self, name: str) -> Column:
        texts = self._frame.to_series(self._names.position[name])
        return Column(name, TextCells(texts), np.arange(len(self)), self)

    @cached_property
    def proven(self) -> set[str]:
        """The conventions that the cells prove, and a decimal point if commas part them."""
        return super().proven | ({"."} if self._separator == "," else set())

    def select(self, names: Sequence[str]) -> Table:
        columns = (self._frame.to_series(self._names.position[name]) for name in names)
        frame = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
        return TextTable(list(names), frame, self._separator)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        about = {"names": orjson.dumps(self._header).decode(), "separator": self._separator}
        self._frame.write_parquet(buffer, metadata=about)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        about, frame = pl.read_parquet_metadata(io.BytesIO(stored)), pl.read_parquet(stored)
        return cls(orjson.loads(about["names"]), frame, about["separator"])


def read_delimited(
    text: str, separator: str | None = None, header_line: int | None = None
) -> Table:
    separator = separator or _separator_of(text, header_line)
    hint = "" if "\n" in text or "\r" in text else CURL_HINT
    layout = Layout(_records(text, separator), header_line, hint)
    schema, rows = {str(place): pl.String for place in range(len(layout.names))}, layout.rows()
    frames = [pl.DataFrame(schema=schema)]
    while chunk := list(islice(rows, max(256, _CELLS_AT_ONCE // len(schema)))):
        frames.append(pl.DataFrame(chunk, schema=schema, orient="row"))
    frame = pl.concat(frames, rechunk=True)
    blank = {at for at in layout.unnamed if (frame.to_series(at) == "").all()}
    names = [name for at, name in enumerate(layout.names) if at not in blank]
    table = TextTable(names, frame.drop(map(str, blank)), separator)
    table.lines, table.notices = np.array(layout.lines, np.int64), layout.notices
    return table


def _separator_of(text: str, header_line: int | None) -> str:
    """Return the separator that gives the most lines one width."""
    # csv.Sniffer is misled by titles and commas.
    sample = list(
        islice(io.StringIO(text[:_SAMPLED_CHARACTERS], newline=""), (header_line or 1) - 1, None)
    )

    def agreement(separator: str) -> int:
        records = islice(csv.reader(sample, delimiter=separator, skipinitialspace=True), SAMPLE)
        widths = Counter(len(record) for record in records if len(record) > 1)
        return max(widths.values(), default=0)

    return max(_SEPARATORS, key=agreement)


def _records(text: str, separator: str) -> Iterator[Record]:
    source, line = io.StringIO(text, newline=""), 1
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Problem(
            "invalid_csv",
            f"Line {line} cannot be read: {error}. A quoted cell must end with a quote, and a "
            "quote inside it must be doubled.",
            [Fault(line=line, message=str(error))],
        ) from None
