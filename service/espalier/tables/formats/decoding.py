"""A text file's bytes as text, a block or a line at a time."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial

from bs4.dammit import EncodingDetector, UnicodeDammit

from espalier.contract.problems import Notice, Problem, shown
from espalier.tables.formats.source import BATCH_BYTES, ROW_BYTES, Body, stream_of, too_long

_USUAL = ["utf-8", "windows-1252"]  # After what a byte order mark says.
_OTHER_FILES = {
    rb"PK\x03\x04": "an xlsx workbook or another archive",
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook, which must be saved as .xlsx",
    rb"PAR1\x15": "Parquet",
    rb"ARROW1\0": "Arrow",
    rb"\x1f\x8b": "gzip, which needs 'Content-Encoding: gzip'",
    rb"\0{12}\xc2\xea\x81\x60": "SAS data, which is application/x-sas-data",
    rb"HEADER RECORD\*{7}LIB": "a SAS transport file, which is application/x-sas-xport",
    rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01": "Stata data, which is application/x-stata-dta",
    rb"\$FL[23]@": "SPSS data, which is application/x-spss-sav",
    rb"(?i)(?:%[^\n]*+|\s)*+@relation\s": "ARFF, which must be saved as CSV",
}


class Text:
    def __init__(self, body: Body, encoding: str | None) -> None:
        self._body, self._told, self.notices = body, encoding, list[Notice]()
        head = stream_of(body).read(1 << 16)
        for magic, kind in _OTHER_FILES.items():
            if re.match(magic, head):
                detail = f"The body is not plain text, but {kind}. Check its Content-Type."
                raise Problem("unsupported_media_type", detail)
        self._encoding = (
            encoding or EncodingDetector.strip_byte_order_mark(head)[1] or self._guess()
        )
        self.rewind()

    def _guess(self) -> str:
        stream = stream_of(self._body)
        blocks = iter(partial(stream.read, BATCH_BYTES), b"")
        if (sample := next((each for each in blocks if not each.isascii()), None)) is None:
            return "utf-8"
        sample += re.sub(rb"[^\x80-\xbf].*", b"", stream.read(3), flags=re.S)  # A character's end.
        found = UnicodeDammit(sample, user_encodings=_USUAL)
        if found.contains_replacement_characters or not (used := found.original_encoding):
            raise self._undecodable()
        if not used.startswith("utf"):
            message = (
                f"The file is not UTF-8, so it is read as {used}. If that is wrong, set encoding."
            )
            self.notices.append(Notice(code="assumed_encoding", message=message))
        return used

    def rewind(self) -> None:
        try:
            self._file = io.TextIOWrapper(stream_of(self._body), self._encoding, newline="")
        except (LookupError, ValueError):
            raise self._undecodable() from None
        self._is_first = True

    def block(self, size: int) -> str:
        """Return about so many characters, up to the end of a line."""
        return self._read(self._file.read, size) + self.line()

    def line(self) -> str:
        if len(line := self._read(self._file.readline, ROW_BYTES + 1)) > ROW_BYTES:
            raise too_long("A line")
        return line

    def __iter__(self) -> Iterator[str]:
        return iter(self.line, "")

    def _read(self, read: Callable[[int], str], size: int) -> str:
        try:
            text = read(size)
            if not text.isascii():
                text.encode()  # Some codecs let half a surrogate pair through.
        except ValueError:
            raise self._undecodable() from None
        if "\0" in text and not self._told:
            raise self._undecodable()
        text, self._is_first = text.removeprefix("\ufeff") if self._is_first else text, False
        return text

    def _undecodable(self) -> Problem:
        return Problem(
            "invalid_encoding",
            f"The file is not {shown(self._told) if self._told else 'plain'} text: it holds bytes "
            "that are no characters. Save it as UTF-8, or name its encoding, as in "
            "encoding=utf-16-le.",
        )
