"""The OpenAPI document, which is written when it is first asked for, and the page that shows it."""

import asyncio
from collections.abc import Sequence
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.openapi.constants import REF_TEMPLATE
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import TypeAdapter

from espalier.api.replies import PROBLEM_JSON
from espalier.api.router import Router
from espalier.api.routes import inference
from espalier.contract import answers

_TITLE = "Espalier"
_DESCRIPTION = """Trains decision trees, prunes them, serves them and explains every decision.

The examples work as they stand, from the top of the page down."""
_PROBLEM = {
    "description": "A problem. `code` is stable, and `detail` says what to change.",
    "content": {PROBLEM_JSON: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


def serve_docs(app: FastAPI, routers: Sequence[Router], has_keys: bool) -> None:
    """Add /openapi.json, and /docs, whose assets come from an installed package."""
    write, writing = cache(partial(_document, routers, has_keys)), asyncio.Lock()

    async def openapi(request: Request) -> JSONResponse:
        async with writing:
            document, prefix = await asyncio.to_thread(write), request.scope["root_path"]
        return JSONResponse(document | {"servers": [{"url": prefix}]} if prefix else document)

    app.add_route("/openapi.json", openapi)
    app.mount("/docs/assets", StaticFiles(packages=[("fastapi_swagger", "resources")]))

    @app.get("/docs")
    async def docs(request: Request) -> HTMLResponse:
        up = "../" if request.scope["raw_path"].endswith(b"/") else ""
        return get_swagger_ui_html(
            openapi_url=f"{up}openapi.json",
            title=_TITLE,
            swagger_js_url=f"{up}docs/assets/swagger-ui-bundle.js",
            swagger_css_url=f"{up}docs/assets/swagger-ui.css",
            swagger_favicon_url=f"{up}docs/assets/favicon-32x32.png",
            swagger_ui_parameters={"tryItOutEnabled": True, "defaultModelsExpandDepth": 0},
        )


def _document(routers: Sequence[Router], has_keys: bool) -> dict[str, Any]:
    described = FastAPI(
        title=_TITLE,
        version=version("espalier-server"),
        description=_DESCRIPTION,
        responses={"4XX": _PROBLEM, "5XX": _PROBLEM},
        generate_unique_id_function=lambda route: route.name,
    )
    for router in routers:
        router.describe_in(described)
    components = (document := described.openapi())["components"]
    problem = TypeAdapter(answers.Problem).json_schema(ref_template=REF_TEMPLATE)
    components["schemas"] |= problem.pop("$defs") | {"Problem": problem} | inference.SCHEMAS
    if has_keys:
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]
    return document
