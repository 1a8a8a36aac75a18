"""The formats that a table comes in. Their libraries are slow to import, so each waits its turn."""

import orjson

from espalier.service.tables.json_rows import read_rows
from espalier.service.tables.table import Table

ARROW_STREAM = "application/vnd.apache.arrow.stream"
ARROW_FILE = "application/vnd.apache.arrow.file"
ARROW_TYPES = (ARROW_STREAM, ARROW_FILE)
FILE_TYPES = ("text/csv", "text/tab-separated-values", *ARROW_TYPES)


def read_file(body: bytes, media_type: str, charset: str) -> Table:
    if media_type in ARROW_TYPES:
        from espalier.service.tables.arrow_ipc import read_arrow

        return read_arrow(body)
    from espalier.service.tables.delimited import SEPARATORS, read_delimited

    return read_delimited(body, charset, SEPARATORS if media_type == "text/csv" else "\t")


def from_bytes(stored: bytes) -> Table:
    """The reverse of `Table.to_bytes`."""
    if stored.startswith(b"{"):
        return read_rows(**orjson.loads(stored))
    if stored.startswith(b"PAR1"):
        from espalier.service.tables.delimited import TextTable

        return TextTable.from_bytes(stored)
    from espalier.service.tables.arrow import ArrowTable

    return ArrowTable.from_bytes(stored)
