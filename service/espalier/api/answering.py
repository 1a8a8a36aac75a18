"""Scored batches as one answer, which waits in a temporary file if it is large.

Nothing is sent until the last row is scored, so that a refusal is still a status of its own.
"""

import asyncio
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, groupby, islice
from typing import IO, Any

import orjson
import pyarrow as pa
from starlette.types import Receive, Scope, Send

from espalier.api.replies import CSV, TEXT, Reply, heading_headers, json_reply
from espalier.api.spreadsheets import columns_csv
from espalier.api.text import explanations_text, heading_text
from espalier.contract.limits import check_answer
from espalier.operations.scoring.outputs import Named, record_batch
from espalier.operations.scoring.score import Routed
from espalier.tables.formats.arrow import ABOUT
from espalier.tables.formats.files import ARROW_FILE
from espalier.tables.submission import JSON

_IN_MEMORY, _SENT_AT_ONCE = 4 << 20, 1 << 20

Piece = bytes | range  # Bytes, or where they lie in the file.


class Spool:
    closed = False  # pyarrow writes to anything that has this and `write`.

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self.pieces, self.size = list[Piece](), 0

    def write(self, data: Any) -> Piece:
        piece: Piece = bytes(data)
        check_answer(size := self.size + len(piece))
        if size > _IN_MEMORY:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 - It closes with us.
            piece = range(start := self._file.tell(), start + self._file.write(data))
        self.pieces.append(piece)
        self.size = size
        return piece

    def read(self, piece: Piece) -> bytes:
        if isinstance(piece, bytes) or self._file is None:
            return bytes(piece)
        self._file.flush()
        return os.pread(self._file.fileno(), len(piece), piece.start)

    def watching(self, batches: Iterable[Routed]) -> Iterator[Routed]:
        """Pass batches on, until those written show that the whole answer would be too large."""
        done = 0
        for routed in batches:
            yield routed
            if (done := done + len(routed.leaves)) and self._file:
                check_answer(self.size * routed.run.rows // done)

    def reply(
        self, pieces: list[Piece], media_type: str, headers: Mapping[str, str] | None = None
    ) -> Reply:
        if self._file is None:
            return Reply(b"".join(map(self.read, pieces)), media_type, headers=headers)
        return _SpooledReply(self, pieces, media_type, headers)

    def __del__(self) -> None:
        if self._file:
            self._file.close()


class _SpooledReply(Reply):
    def __init__(
        self, spool: Spool, pieces: list[Piece], media_type: str, headers: Mapping[str, str] | None
    ) -> None:
        super().__init__(b"", media_type, headers=headers)
        self.raw_headers[1] = (b"content-length", b"%d" % sum(map(len, pieces)))
        self._spool, self._pieces = spool, _joined(pieces)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        for piece in self._pieces:
            for start in range(0, len(piece), _SENT_AT_ONCE):
                body = await asyncio.to_thread(
                    self._spool.read, piece[start : start + _SENT_AT_ONCE]
                )
                await send({"type": "http.response.body", "body": body, "more_body": True})
        await send({"type": "http.response.body"})


def _joined(pieces: list[Piece]) -> list[Piece]:
    """Join neighbours. Arrow writes a piece for each column of a batch, and each costs a thread."""
    joined = list[Piece]()
    for kind, run in groupby(pieces, type):
        if kind is bytes:
            joined.append(b"".join(map(bytes, run)))
            continue
        for piece in run:
            last = joined[-1] if joined else None
            if isinstance(last, range) and isinstance(piece, range) and last.stop == piece.start:
                joined[-1] = range(last.start, piece.stop)
            else:
                joined.append(piece)
    return joined


def in_json(batches: Iterator[Routed], part_of: Callable[[Routed], dict[str, Any]]) -> Reply:
    """Join each batch's answer. Apart from its heading and warnings, every list runs by row."""
    if (routed := next(batches)).run.survey is None:  # There is no other batch.
        answer = part_of(routed)
        next(batches, None)
        return json_reply(answer)
    spool, lists = Spool(), defaultdict[tuple[str, ...], list[Piece]](list)
    fixed = {*routed.version.heading, *routed.run.timing, "warnings"}

    def add(path: tuple[str, ...], entries: Any) -> None:
        if isinstance(entries, dict):
            for name in entries.keys() - (set() if path else fixed):
                add((*path, name), entries[name])
        elif len(entries):
            text = orjson.dumps(entries, option=orjson.OPT_SERIALIZE_NUMPY)
            lists[path].append(spool.write(b"," * bool(lists[path]) + text[1:-1]))

    def pieces_of(path: tuple[str, ...], value: Any) -> list[Piece]:
        if path and path[0] in fixed:
            return [orjson.dumps(value)]
        if not isinstance(value, dict):
            return [b"[", *lists[path], b"]"]
        fields = (
            [b",", orjson.dumps(n), b":", *pieces_of((*path, n), v)] for n, v in value.items()
        )
        return [b"{", *[piece for each in fields for piece in each][1:], b"}"]

    for each in spool.watching(chain([routed], batches)):
        add((), answer := part_of(each))
    return spool.reply(pieces_of((), answer), JSON)


def in_text(batches: Iterator[Routed], part_of: Callable[[Routed], dict[str, Any]]) -> Reply:
    spool = Spool()
    for routed in spool.watching(batches):
        spool.write(explanations_text(part_of(routed), routed).encode())
    return spool.reply([heading_text(routed).encode(), *spool.pieces], TEXT)


def in_csv(batches: Iterator[Routed], columns_of: Callable[[Routed], list[Named]]) -> Reply:
    spool = Spool()
    for routed in spool.watching(batches):
        texts = columns_csv(columns_of(routed), not spool.size, routed.table.skipped)
        while some := list(islice(texts, 200)):
            spool.write("".join(some).encode())
    return spool.reply(spool.pieces, CSV, heading_headers(routed.version.heading, routed.notices))


def in_arrow(
    batches: Iterator[Routed], columns_of: Callable[[Routed], list[Named]], media_type: str
) -> Reply:
    """Write the batches twice, since the schema comes first but holds the warnings."""
    parts, schemas = Spool(), list[pa.Schema]()
    for routed in parts.watching(batches):
        if (batch := record_batch(columns_of(routed))).num_rows:
            parts.write(batch.serialize())
            schemas.append(batch.schema)
    # An id's type may differ from one batch to the next, and text holds any.
    kinds = (set(each) for each in zip(*(s.types for s in schemas or [batch.schema]), strict=True))
    types = [each.pop() if len(each) == 1 else pa.string() for each in kinds]
    heading = routed.version.heading | routed.run.timing
    about = {ABOUT: orjson.dumps(heading | {"warnings": routed.notices})}
    schema, spool = pa.schema(zip(batch.schema.names, types, strict=True), about), Spool()
    new_writer = pa.ipc.new_file if media_type == ARROW_FILE else pa.ipc.new_stream
    with new_writer(spool, schema) as file:
        for own, piece in zip(schemas, parts.pieces, strict=True):
            batch = pa.ipc.read_record_batch(pa.py_buffer(parts.read(piece)), own)
            file.write(batch if own.types == types else batch.cast(schema))
    return spool.reply(
        spool.pieces, media_type, heading_headers(routed.version.heading, routed.notices)
    )
