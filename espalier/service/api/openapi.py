"""The OpenAPI schema for routes that read their own bodies, and the page that shows it."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from pydantic import TypeAdapter

from espalier.service.api import answers, errors
from espalier.service.examples import EXAMPLES
from espalier.service.options import Options
from espalier.service.submission import FILE_TYPES, JSON

Responses = dict[int | str, dict[str, Any]]

_TEXT = {"schema": {"type": "string"}}
_TABLE = {
    "rows": {
        "type": "array",
        "items": {"type": ["object", "array"]},
        "description": "The table: objects, or arrays in the order of `columns`.",
    },
    "columns": {"type": "array", "items": {"type": "string"}},
    "dataset": {"type": "string", "description": "The id of a kept table, instead of `rows`."},
}
_PROBLEM = {
    "description": "A problem. `code` is stable, and `detail` says what to change.",
    "content": {errors.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}

PROBLEMS: Responses = {"4XX": _PROBLEM, "5XX": _PROBLEM}


def also_as(media_type: str) -> Responses:
    return {200: {"content": {media_type: _TEXT}}}


def body_of(kind: type[Options], takes_table: bool = True) -> dict[str, Any]:
    schema = kind.model_json_schema()
    content: dict[str, Any] = {JSON: {"schema": schema, "example": EXAMPLES[kind]}}
    described: dict[str, Any] = {"requestBody": {"required": True, "content": content}}
    if takes_table:
        options = {
            "name": "options",
            "in": "query",
            "description": "Beside a file: the JSON body's options, each as a parameter.",
            "schema": {"type": "object", "additionalProperties": True},
            "example": {},
        }
        schema["properties"] |= _TABLE
        content |= dict.fromkeys(FILE_TYPES, _TEXT)
        described["parameters"] = [options]
    return described


def serve_docs(app: FastAPI) -> None:
    """The page's script and styles come from an installed package, and its links are relative."""
    app.mount("/docs/assets", StaticFiles(packages=[("fastapi_swagger", "resources")]))
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        schema = generate()
        problem = TypeAdapter(answers.Problem).json_schema(
            ref_template="#/components/schemas/{model}"
        )
        schema["components"]["schemas"] |= problem.pop("$defs") | {"Problem": problem}
        return schema

    app.openapi = openapi  # type: ignore[method-assign]  # FastAPI's documented hook.

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title=app.title,
            swagger_js_url="docs/assets/swagger-ui-bundle.js",
            swagger_css_url="docs/assets/swagger-ui.css",
            swagger_favicon_url="docs/assets/favicon-32x32.png",
            swagger_ui_parameters={"tryItOutEnabled": True, "defaultModelsExpandDepth": 0},
        )

    @app.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("docs")
