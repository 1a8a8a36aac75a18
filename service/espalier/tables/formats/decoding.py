"""A text file's bytes as text."""

from bs4.dammit import UnicodeDammit

from espalier.contract.problems import Notice, Problem, shown

_USUAL = ["utf-8", "windows-1252"]  # After what a byte order mark says.
_OTHER_FILES = {
    b"PK\x03\x04": "an xlsx workbook or another archive",
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, which must be saved as .xlsx",
    b"PAR1\x15": "Parquet",
    b"\x1f\x8b": "gzip, which needs 'Content-Encoding: gzip'",
}


def decode(body: bytes, encoding: str | None) -> tuple[str, list[Notice]]:
    for magic, kind in _OTHER_FILES.items():
        if body.startswith(magic):
            detail = f"The body is not text, but {kind}. Check its Content-Type."
            raise Problem("unsupported_media_type", detail)
    try:
        if encoding is None and body:
            found = UnicodeDammit(body, user_encodings=_USUAL)
            text, used = found.unicode_markup or "", found.original_encoding
            if found.contains_replacement_characters or "\0" in text:
                raise UnicodeError
        else:
            text, used = body.decode(encoding or "utf-8"), None
        text.encode()  # Some codecs let half a surrogate pair through.
    except (LookupError, ValueError):
        raise Problem(
            "invalid_encoding",
            f"The file is not {shown(encoding) if encoding else 'plain'} text: it holds bytes that "
            "are no characters. Save it as UTF-8, or name its encoding, as in encoding=utf-16-le.",
        ) from None
    notices = []
    if used and not used.startswith("utf"):
        message = f"The file is not UTF-8, so it is read as {used}. If that is wrong, set encoding."
        notices.append(Notice(code="assumed_encoding", message=message))
    return text.removeprefix("\ufeff"), notices
