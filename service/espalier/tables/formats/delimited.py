"""Tables that arrive as CSV or TSV. Every cell is read as text, and typed by our own rules.

pyarrow splits a block whose lines are beyond doubt. The standard library splits any other, since
pyarrow lets an unclosed quote swallow the rest, and does not count lines.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from espalier.contract.problems import Fault, Problem
from espalier.tables.cells.table import CURL_HINT, Table
from espalier.tables.formats.decoding import Text
from espalier.tables.formats.files import File
from espalier.tables.formats.header import SAMPLE, Record, find_header
from espalier.tables.formats.layout import Block, Layout
from espalier.tables.formats.source import BATCH_BYTES, CELL_CHARACTERS, ROW_BYTES, Need, too_long

_SEPARATORS = "\t;|,"  # On a tie the comma loses, since it is also a decimal mark.
_BYTES_PER_COLUMN = 1 << 13  # In a block, so that a wide one still has many rows.


def read_tsv(file: File, need: Need) -> Iterator[Table]:
    return read_csv(file._replace(options=file.options._replace(separator="\t")), need)


def read_csv(file: File, need: Need) -> Iterator[Table]:
    how, text = file.options, Text(file.body, file.options.encoding)
    first = how.header_line or 1
    head = list(io.StringIO(_from_line(text, first).block(BATCH_BYTES // 8), ""))
    separator = how.separator or _separator_of(head[: 2 * SAMPLE], need)
    hint = CURL_HINT if len(head) == 1 and not head[0].endswith(("\r", "\n")) else ""
    records = _records(_from_line(text, first), separator, first, bool(how.keep_all))
    layout = Layout(find_header(records, how, need, hint, separator), how, separator, text.notices)
    return layout.batches(_blocks(_from_line(text, layout.header.next_line), layout))


def _from_line(text: Text, line: int) -> Text:
    text.rewind()
    next(islice(text, line - 1, line - 1), None)
    return text


def _separator_of(lines: list[str], need: Need) -> str:
    """Return the separator that shows a needed column, and gives the most lines one width."""

    # csv.Sniffer is misled by titles and commas.
    def merit(separator: str) -> tuple[bool, int]:
        records = list[list[str]]()
        with suppress(csv.Error):
            records += csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(record) for record in records[:SAMPLE] if len(record) > 1)
        return any(map(need.among, records[:10])), max(widths.values(), default=0)

    best = max(_SEPARATORS, key=merit)
    (is_named, agreeing), spaced = merit(best), merit(" ")
    # Spaces part many a cell's words too, so they must do plainly better.
    is_spaced = spaced[0] > is_named or (
        not agreeing and not is_named and spaced[1] >= len(lines) - 2 > 0
    )
    return " " if is_spaced and spaced[1] else best


def _blocks(text: Text, layout: Layout) -> Iterator[Block]:
    separator, line, width = layout.separator or "", layout.header.next_line, layout.width
    size = min(max(BATCH_BYTES, width * _BYTES_PER_COLUMN), 8 * BATCH_BYTES)

    def records_in(lines: list[str]) -> Iterator[Record]:
        """Yield the records that begin in these lines. The last may run on."""
        nonlocal line
        end = line + len(lines)
        for record in _records(chain(lines, text), separator, line, bool(layout.how.keep_all)):
            yield record
            if (line := record.next_line) >= end:
                return

    while block := text.block(size):
        count = block.count("\n") + (block[-1] != "\n")
        if (cells := _split_at_once(block, separator, width)) and cells.num_rows == count:
            yield layout.block_at(line, cells)
            line += count
            continue
        yield from layout.blocks_of(records_in(list(io.StringIO(block, newline=""))))


def _split_at_once(block: str, separator: str, width: int) -> pa.Table | None:
    """Split a block just as the standard library would, or else return None."""
    if separator in " \0" or not separator.isascii() or block.startswith("\ufeff"):
        return None
    if "\r" in block and block.count("\r") != block.count("\r\n"):
        return None
    data, code = block.encode(), f"\\x{ord(separator):02x}"
    if '"' in block or " " in block:
        cell = rf'(?:"(?:[^"\r\n]|"")*"|[^" \r\n{code}][^\r\n{code}]*|)'
        whole = pa.array([data], pa.binary())
        if not pc.match_substring_regex(whole, rf"^{cell}(?:(?:{code}|\r?\n){cell})*$")[0].as_py():
            return None
    names = list(map(str, range(width)))
    try:
        cells = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    half = CELL_CHARACTERS // 2
    stretches = (block[start : start + half] for start in range(0, len(block) - half, half))
    may_be_long = any(
        "\n" not in each and (separator not in each or '"' in block) for each in stretches
    )
    return None if may_be_long else cells


def _records(lines: Iterable[str], separator: str, first: int, keep_all: bool) -> Iterator[Record]:
    line, size = first, 0

    def measured(text: str) -> str:
        nonlocal size
        if (size := size + len(text)) > 2 * ROW_BYTES:
            raise too_long(f"The row on line {line}")
        return text.rstrip(" \r\n") + "\n" if separator == " " else text

    reader = csv.reader(
        map(measured, lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        for cells in reader:
            record = Record(line, cells, first + reader.line_num)
            if record.next_line > line + 1 and not keep_all:
                _refuse_stray_quotes(record, separator)
            yield record
            line, size = record.next_line, 0
    except csv.Error as error:
        last = first + reader.line_num - 1
        reach = f"Lines {line} to {last}" if last > line else f"Line {line}"
        raise Problem(
            "invalid_csv",
            f"{reach} cannot be read: {error}. A quoted cell must end with a quote, and a quote "
            "inside it must be doubled.",
            [Fault(line=line, message=str(error))],
        ) from None


def _refuse_stray_quotes(record: Record, separator: str) -> None:
    """Refuse a quoted cell of several lines, if without its quotes they would be rows alike."""
    cells = (cell if re.search("[\r\n]", cell) else "." for cell in record.cells)
    counts = [line.count(separator) for line in separator.join(cells).splitlines() if line.strip()]
    # Two lines with one separator each are too little to go by.
    if len(set(counts)) == 1 and counts[0] and len(counts) * counts[0] > 2:
        first, last = record.line, record.next_line - 1
        message = (
            f"A quote on line {first} is closed only on line {last}, but those look like rows."
        )
        raise Problem(
            "invalid_csv",
            f"{message} Put each cell that holds a quote in quotes, and double its own. If they "
            "are one cell, set keep_all.",
            [Fault(line=line, message=message) for line in (first, last)],
        )
