"""The OpenAPI document, which is written when it is first asked for, and the page that shows it."""

import asyncio
from collections.abc import Sequence
from functools import cache, partial
from importlib.metadata import version
from importlib.resources import files
from string import Template
from typing import Any

from fastapi import FastAPI, Request
from fastapi.openapi.constants import REF_TEMPLATE
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import TypeAdapter

from espalier.api.replies import PROBLEM_JSON
from espalier.api.router import Router
from espalier.api.routes import inference
from espalier.contract import answers

_TITLE = "Espalier"
_DESCRIPTION = """Trains decision trees, prunes them, serves them and explains every decision.

The examples run as they stand, from the top of the page down, and make the models `card`, `example`
and `copy`. Training and moving an alias each have two examples: run both, since later ones need
them. An id is filled in from the answer that gave it. Cancelling answers 409, since that job has
ended."""
_LAST = "Deleting"
# The operation whose answer has an id, where in that it is, and the operations that take it.
_LINKS = [
    ("explain", "/decisions/0", ["get_decision"]),
    ("store_dataset", "/dataset", ["get_dataset", "delete_dataset"]),
    ("list_jobs", "/jobs/0/id", ["get_job", "cancel_job"]),
]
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
        page = files(__package__).joinpath("docs.html").read_text()
        return HTMLResponse(Template(page).substitute(up=up))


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
    _make_runnable(document)
    return document


def _make_runnable(document: dict[str, Any]) -> None:
    """Order the sections, and put examples and ids where the page looks for them."""
    operations = {o["operationId"]: o for path in document["paths"].values() for o in path.values()}
    sections = dict.fromkeys(tag for each in operations.values() for tag in each["tags"])
    document["tags"] = [{"name": name} for name in sorted(sections, key=_LAST.__eq__)]
    for parameter in (p for each in operations.values() for p in each.get("parameters", ())):
        if examples := parameter["schema"].get("examples"):
            parameter["example"] = examples[0]
    for source, pointer, takers in _LINKS:
        responses, given = operations[source]["responses"], {"id": f"$response.body#{pointer}"}
        links = {name: {"operationId": name, "parameters": given} for name in takers}
        responses["201" if "201" in responses else "200"]["links"] = links
