"""What the OpenAPI document says of the routes that read their own bodies."""

from typing import Any

from espalier.api.router import Extra, Responses
from espalier.contract.examples import EARLIER_EXAMPLES, EXAMPLES, MODEL_FILE
from espalier.contract.options import ONLY_WITH, Options
from espalier.tables.formats.files import FILE_TYPES
from espalier.tables.submission import JSON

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


def also_as(*media_types: str) -> Responses:
    """Describe the media types that a route can answer in, besides JSON."""
    return {200: {"content": {each: _schema_of(each) for each in media_types}}}


def body_of(kind: type[Options], takes_table: bool = True) -> Extra:
    """Describe a body of these options, with a table unless `takes_table` is false."""

    def describe() -> dict[str, Any]:
        schema, parameters = kind.model_json_schema(), []
        content: dict[str, Any] = {JSON: {"schema": schema} | _examples_of(kind)}
        if takes_table:
            schema["properties"] |= _TABLE
            content |= {each: _schema_of(each) for each in FILE_TYPES}
            parameters.append(_QUERY_OPTIONS)
        body = {"required": takes_table or "required" in schema, "content": content}
        return {"requestBody": body, "parameters": parameters}

    return describe


def file_body_of(kind: type[Options]) -> Extra:
    """Describe a body that is any file, so that every option is in the query string."""
    content = {"text/plain": _TEXT | {"example": MODEL_FILE}, "application/octet-stream": _BINARY}
    body = {"required": True, "content": content}
    return lambda: {"requestBody": body, "parameters": _parameters_of(kind)}


def query_of(kind: type[Options]) -> Extra:
    """Describe options that can only be in the query string."""
    return lambda: {"parameters": _parameters_of(kind)}


def with_headers(body: Extra, meanings: dict[str, str]) -> Extra:
    """Describe these headers after a body's parameters."""
    headers = [{"name": n, "in": "header", "description": m, **_TEXT} for n, m in meanings.items()]
    return lambda: (own := body()) | {"parameters": own["parameters"] + headers}


def _examples_of(kind: type[Options]) -> dict[str, Any]:
    if kind not in EARLIER_EXAMPLES:
        return {"example": EXAMPLES[kind]}
    bodies = {"First": EARLIER_EXAMPLES[kind], "Then": EXAMPLES[kind]}
    return {"examples": {name: {"value": body} for name, body in bodies.items()}}


def _parameters_of(kind: type[Options]) -> list[dict[str, Any]]:
    schema = kind.model_json_schema()
    for name, example in EXAMPLES.get(kind, {}).items():
        schema["properties"][name]["examples"] = [example]
    for name, own in schema["properties"].items():
        if name in ONLY_WITH and own.get("default"):  # /docs would send it, where it is refused.
            own["description"] += f" By default {own.pop('default')}."
    return [
        {"name": name, "in": "query", "required": name in schema.get("required", ()), "schema": own}
        for name, own in schema["properties"].items()
    ]


def _schema_of(media_type: str) -> dict[str, Any]:
    return _TEXT if media_type.startswith("text/") else _BINARY
