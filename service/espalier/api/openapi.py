"""The OpenAPI schema for routes that read their own bodies, and the page that shows it."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.openapi.constants import REF_TEMPLATE
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from pydantic import TypeAdapter

from espalier.api.replies import PROBLEM_JSON
from espalier.contract import answers
from espalier.contract.examples import EXAMPLES
from espalier.contract.options import Options
from espalier.tables.formats.files import FILE_TYPES
from espalier.tables.submission import JSON

Responses = dict[int | str, dict[str, Any]]

_TEXT = {"schema": {"type": "string"}}
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_TABLE = {
    "rows": {
        "type": "array",
        "items": {"type": ["object", "array"]},
        "description": "The table: objects, or arrays in the order of `columns`.",
    },
    "columns": {"type": "array", "items": {"type": "string"}},
    "dataset": {"type": "string", "description": "The id of a kept table, instead of `rows`."},
}
_QUERY_OPTIONS = {
    "name": "options",
    "in": "query",
    "description": "Beside a file: the JSON body's options, each as a parameter.",
    "schema": {"type": "object", "additionalProperties": True},
    "example": {},
}
_PROBLEM = {
    "description": "A problem. `code` is stable, and `detail` says what to change.",
    "content": {PROBLEM_JSON: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}

PROBLEMS: Responses = {"4XX": _PROBLEM, "5XX": _PROBLEM}


def also_as(*media_types: str) -> Responses:
    """Describe the media types that a route can answer in, besides JSON."""
    return {200: {"content": {each: _schema_of(each) for each in media_types}}}


def header(name: str, description: str) -> dict[str, Any]:
    return {"name": name, "in": "header", "description": description, **_TEXT}


def body_of(kind: type[Options], takes_table: bool = True) -> dict[str, Any]:
    """Describe a body of these options, with a table unless `takes_table` is false."""
    schema, parameters = kind.model_json_schema(), []
    content: dict[str, Any] = {JSON: {"schema": schema, "example": EXAMPLES[kind]}}
    if takes_table:
        schema["properties"] |= _TABLE
        content |= {each: _schema_of(each) for each in FILE_TYPES}
        parameters.append(_QUERY_OPTIONS)
    body = {"required": takes_table or "required" in schema, "content": content}
    return {"requestBody": body, "parameters": parameters}


def file_body_of(kind: type[Options]) -> dict[str, Any]:
    """Describe a body that is any file, so that every option is in the query string."""
    body = {"required": True, "content": {"application/octet-stream": _BINARY}}
    return {"requestBody": body, "parameters": query_of(kind)}


def query_of(kind: type[Options]) -> list[dict[str, Any]]:
    """Describe options that can only be in the query string."""
    schema = kind.model_json_schema()
    return [
        {"name": name, "in": "query", "required": name in schema.get("required", ()), "schema": own}
        for name, own in schema["properties"].items()
    ]


def _schema_of(media_type: str) -> dict[str, Any]:
    return _TEXT if media_type.startswith("text/") else _BINARY


def serve_docs(app: FastAPI, schemas: dict[str, Any], has_keys: bool) -> None:
    """Add /docs, whose assets come from an installed package, and complete the schema."""
    app.mount("/docs/assets", StaticFiles(packages=[("fastapi_swagger", "resources")]))
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        schema = generate()
        problem = TypeAdapter(answers.Problem).json_schema(ref_template=REF_TEMPLATE)
        schema["components"]["schemas"] |= problem.pop("$defs") | {"Problem": problem} | schemas
        if has_keys:
            schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            schema["security"] = [{"key": []}]
        return schema

    app.openapi = openapi  # type: ignore[method-assign]  # FastAPI's documented hook.

    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> HTMLResponse:
        up = "../" if request.scope["raw_path"].endswith(b"/") else ""
        return get_swagger_ui_html(
            openapi_url=f"{up}openapi.json",
            title=app.title,
            swagger_js_url=f"{up}docs/assets/swagger-ui-bundle.js",
            swagger_css_url=f"{up}docs/assets/swagger-ui.css",
            swagger_favicon_url=f"{up}docs/assets/favicon-32x32.png",
            swagger_ui_parameters={"tryItOutEnabled": True, "defaultModelsExpandDepth": 0},
        )
