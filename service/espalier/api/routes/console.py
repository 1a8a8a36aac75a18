"""The console's files. It is a client of the API like any other, and has no routes of its own."""

import hashlib
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from espalier.api.call import ThisCall

_FOLDER = Path(__file__).parents[2] / "console"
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


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


def serve_console(app: FastAPI) -> None:
    app.mount("/console", _Files(directory=_FOLDER))

    @app.get("/")
    def get_console(call: ThisCall) -> Response:
        page = (_FOLDER / "index.html").read_text("utf-8")
        if call.prefix:  # A relative link would leave one that was typed without its last slash.
            page = page.replace('="./', f'="{call.prefix}/')
        headers = _HEADERS | {"ETag": f'"{hashlib.sha256(page.encode()).hexdigest()[:32]}"'}
        if headers["ETag"] in call.header(b"if-none-match"):
            return Response(status_code=304, headers=headers)
        return HTMLResponse(page, headers=headers)
