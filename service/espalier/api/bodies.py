"""Receiving a request's body, within its size limit."""

import asyncio
import io
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from tempfile import TemporaryFile

from starlette.types import Message

from espalier.api.call import Call
from espalier.contract.limits import limits, stated
from espalier.contract.parsing import Chosen
from espalier.contract.problems import Problem, shown
from espalier.tables.formats.files import FORMATS
from espalier.tables.submission import Submission, media_type_of, options_alone

_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_PIECE, _IN_MEMORY = 1 << 18, 16 << 20


async def submission_of(call: Call) -> Submission:
    """Receive a body. A file that may be large waits on disk, and is then the caller's to close."""
    headers, length = call.headers, int(call.headers.get(b"content-length", 0))
    is_bare = b"content-encoding" not in headers and b"transfer-encoding" not in headers
    most = limits()
    if is_bare and length <= min(_IN_MEMORY, most.max_json_bytes, most.max_file_bytes):
        pieces, has_more = [], True  # The server holds the body to its length.
        while has_more:
            piece, has_more = _piece_in(await call.receive())
            pieces.append(piece)
        return Submission(b"".join(pieces), call.content_type, call.query)
    if media_type_of(call.content_type) not in FORMATS:
        await receive_body(call, (received := io.BytesIO()).write)
        return Submission(received.getvalue(), call.content_type, call.query)
    with ExitStack() as unless_received:
        await receive_body(call, (file := unless_received.enter_context(TemporaryFile())).write)
        if file.tell() <= _IN_MEMORY:
            file.seek(0)
            return Submission(file.read(), call.content_type, call.query)
        file.flush()
        unless_received.pop_all()
    return Submission(file, call.content_type, call.query)


async def options_in(call: Call, kind: type[Chosen]) -> Chosen:
    await receive_body(call, (body := io.BytesIO()).write)
    return options_alone(Submission(body.getvalue(), call.content_type, call.query), kind)


async def receive_body(
    call: Call, write: Callable[[bytes], object], is_binary: bool = False
) -> None:
    """Pass the body to `write` piece by piece, decompressed if need be."""
    media_type = media_type_of(call.content_type)
    is_file = is_binary or (media_type in FORMATS and "json" not in media_type)
    limit = "max_file_bytes" if is_file else "max_json_bytes"
    room = unpacked_room = getattr(limits(), limit)
    if int(call.headers.get(b"content-length", 0)) > room:
        raise too_large(limit)
    inflater, has_more = _inflater(call) if b"content-encoding" in call.headers else None, True
    while has_more:
        chunk, has_more = _piece_in(await call.receive())
        if (room := room - len(chunk)) < 0:
            raise too_large(limit)
        if inflater is None:
            write(chunk)
            continue
        while piece := _inflate(inflater, chunk):
            if (unpacked_room := unpacked_room - len(piece)) < 0:
                raise too_large(limit)
            write(piece)
            chunk = inflater.unconsumed_tail
            await asyncio.sleep(0)
    if inflater and not inflater.eof:
        raise _undecodable("it ends too soon")


def _piece_in(message: Message) -> tuple[bytes, bool]:
    if message["type"] != "http.request":
        raise Problem("incomplete_body", "The connection closed before the body ended.")
    return message["body"], message["more_body"]


def too_large(limit: str) -> Problem:
    remedy = "Send fewer rows at a time"
    if limit == "max_json_bytes":
        remedy += ", or send the table as a CSV or Arrow file"
    return Problem("body_too_large", f"The body has too many bytes: {stated(limit)}. {remedy}.")


def _inflater(call: Call) -> "zlib._Decompress | None":
    if (coding := call.header(b"content-encoding").lower()) in ("gzip", "deflate"):
        return zlib.decompressobj(_ZLIB_OR_GZIP)
    if coding in ("", "identity"):
        return None
    detail = f"The Content-Encoding is {shown(coding)}. Use gzip or deflate, or none."
    raise Problem("unsupported_media_type", detail)


def _inflate(inflater: "zlib._Decompress", chunk: bytes) -> bytes:
    try:
        piece = inflater.decompress(chunk, _PIECE)
    except zlib.error as error:
        raise _undecodable(str(error)) from None
    if inflater.unused_data:
        raise _undecodable("more follows its end")
    return piece


def _undecodable(cause: str) -> Problem:
    detail = f"The body does not fit its Content-Encoding: {cause}. Compress it as one stream."
    return Problem("invalid_encoding", detail)
