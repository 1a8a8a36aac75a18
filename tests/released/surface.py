"""All that callers can rely on, a line for each. `python -m tests.released.surface` prints it."""

import inspect
import json
import re
import tempfile
import typing

import typer.main

import espalier
import espalier_client
from espalier.cli import app
from espalier.contract.settings import Settings
from tests.server import ROOT, Server


def codes_in_source():
    paths = [path for room in ("engine", "service") for path in (ROOT / room).rglob("*.py")]
    source = "".join(path.read_text() for path in paths)
    found = set(
        re.findall(r'(?:Problem\(|\.problem\(|\.notice\(|notices,|code=)\s*"(\w+)"', source)
    )
    assert {"repeated_rows", "model_not_found"} <= found  # One from each room.
    return found


def surface(openapi):
    codes = (f"code {each}" for each in codes_in_source())
    settings = (f"setting {name.upper()}" for name in Settings.model_fields)
    return {*_routes(openapi), *_commands(), *_client(), *_estimators(), *codes, *settings}


def _routes(openapi):
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            yield (route := f"{method.upper()} {path}")
            for each in operation.get("parameters", ()):
                field = _field(each["name"], each["schema"], each.get("required"))
                yield f"{route} {each['in']} {field}"
            for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
                yield f"{route} takes {media_type}"
                yield from (f"{route} body {each}" for each in _fields(content["schema"]))
            for status, response in operation["responses"].items():
                for media_type, content in response.get("content", {}).items():
                    if status.startswith("2"):
                        shape = _type(content.get("schema", {}))
                        yield f"{route} gives {status} {media_type} {shape}"
    for name, schema in openapi["components"]["schemas"].items():
        yield from (f"shape {name} {each}" for each in _fields(schema))


def _fields(schema):
    required = schema.get("required", ())
    return (
        _field(name, own, name in required) for name, own in schema.get("properties", {}).items()
    )


def _field(name, schema, is_required):
    default = f" = {json.dumps(schema['default'])}" if schema.get("default") is not None else ""
    return f"{name}{'' if is_required else '?'}: {_type(schema)}{default}"


def _type(schema):
    if "anyOf" in schema:
        return "|".join(sorted(map(_type, schema["anyOf"])))
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return "|".join(sorted(map(json.dumps, choices)))
    if "items" in schema:
        return f"[{_type(schema['items'])}]"
    kind = schema.get("$ref", "").rpartition("/")[2] or schema.get("type", "any")
    return kind if isinstance(kind, str) else "|".join(kind)


def _commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"espalier {name}"
        yield from (f"espalier {name} {flag}" for each in command.params for flag in each.opts)


def _client():
    yield from (f"client exports {name}" for name in espalier_client.__all__)
    for name, method in inspect.getmembers(espalier_client.Client, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            parameters = list(inspect.signature(method).parameters.values())[1:]
            positional = [p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]
            yield f"client {name}({', '.join(positional)})"
            for each in parameters:
                if each.kind == each.KEYWORD_ONLY:
                    yield f"client {name} {each.name}="
                elif each.kind == each.VAR_KEYWORD:
                    (options,) = typing.get_args(each.annotation)
                    yield from (f"client {name} {key}=" for key in options.__annotations__)


def _estimators():
    yield from (f"espalier exports {name}" for name in espalier.__all__)
    for kind in (espalier.TreeClassifier, espalier.TreeRegressor):
        yield from (f"{kind.__name__} {name}=" for name in kind().get_params())
        own = (each for each in kind.__mro__ if each.__module__.startswith("espalier."))
        public = {name for each in own for name in vars(each) if not name.startswith(("_", "set_"))}
        yield from (f"{kind.__name__}.{name}" for name in public - set(kind().get_params()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store, Server(store) as server:
        print(*sorted(surface(server.http.get("/openapi.json").json())), sep="\n")
