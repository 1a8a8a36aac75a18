"""The console's files. It is a client of the API like any other, and has no routes of its own."""

import hashlib
from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

from espalier.service.api.call import Call, ThisCall

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parent.parent / "console"
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # Or an upgrade would mix old modules with new.
}


@router.get("/")
def get_console(call: ThisCall) -> Response:
    """A relative link would leave a prefix that was typed without its last slash."""
    page = (_FOLDER / "index.html").read_text("utf-8")
    if call.prefix:
        page = page.replace('="./', f'="{call.prefix}/')
    return _reply(call, page.encode(), "text/html")


@router.get("/console/{name:path}")
def get_console_file(call: ThisCall, name: str) -> Response:
    if (file := _files().get(name)) is None:
        raise HTTPException(404)
    return _reply(call, file.read_bytes(), _TYPES[file.suffix])


@cache
def _files() -> dict[str, Path]:
    """A request only ever picks from these, and so cannot name a path of its own."""
    found = (file for file in _FOLDER.rglob("*") if file.suffix in _TYPES)
    return {file.relative_to(_FOLDER).as_posix(): file for file in found}


def _reply(call: Call, body: bytes, media_type: str) -> Response:
    headers = _HEADERS | {"ETag": f'"{hashlib.sha256(body).hexdigest()[:32]}"'}
    if headers["ETag"] in call.header(b"if-none-match"):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=media_type)
