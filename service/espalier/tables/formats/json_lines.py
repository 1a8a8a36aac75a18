"""Tables that arrive as JSON Lines: an object on each line that is not blank."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from espalier.contract.problems import Problem
from espalier.tables.cells.table import Table
from espalier.tables.formats.decoding import Text
from espalier.tables.formats.files import File
from espalier.tables.formats.json_rows import ObjectRows, invalid_json
from espalier.tables.formats.source import BATCH_BYTES, Need


def read_lines(file: File, need: Need) -> Iterator[Table]:
    text, line, last, done = Text(file.body, file.options.encoding), 0, 0, 0
    while (block := text.block(BATCH_BYTES)) or not line:
        rows, lines = [], [last]
        for line, content in enumerate(io.StringIO(block or "\n", newline=None), line + 1):  # noqa: B020
            if not content.isspace():
                rows.append(_object_on(line, content))
                lines.append(line)
        places, notices = np.arange(done, done + len(rows)), () if last else text.notices
        table = ObjectRows(rows, places=places, notices=notices, skipped=np.diff(lines) - 1)
        table.lines, last, done = np.array(lines[1:], np.int64), lines[-1], done + len(rows)
        yield table


def _object_on(line: int, content: str) -> dict[str, Any]:
    try:
        row = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise invalid_json(f"on line {line}, {error.msg}") from None
    if not isinstance(row, dict):
        detail = f'Line {line} is not an object. Give each row a line like {{"age": 41}}.'
        raise Problem("invalid_body", detail)
    return row
