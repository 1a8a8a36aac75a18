"""The routes that take models out and bring them in."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from espalier.service.api import answers
from espalier.service.api.call import ThisCall
from espalier.service.api.openapi import also_as, query_of
from espalier.service.api.parameters import NO_OTHER_OPTIONS, Name, Readable
from espalier.service.api.replies import TEXT, Reply
from espalier.service.api.submitting import as_job, run_job
from espalier.service.exchange.dot import as_dot
from espalier.service.exchange.python import as_python
from espalier.service.exchange.sql import DialectName, as_sql
from espalier.service.options import ImportOptions
from espalier.service.problems import Problem
from espalier.service.store.packing import pack
from espalier.service.store.version import Version
from espalier.service.tables.targets import find_class

router = APIRouter(tags=["Exchange"])

Format = Literal["python", "sql", "onnx", "dot", "svg", "espalier"]

_BINARY, _SVG = "application/octet-stream", "image/svg+xml"
_FILES = {
    "python": ("py", TEXT),
    "sql": ("sql", TEXT),
    "dot": ("dot", TEXT),
    "svg": ("svg", _SVG),
    "onnx": ("onnx", _BINARY),
    "espalier": ("espalier", _BINARY),
}


@router.get(
    "/models/{model}/versions/{version}/export",
    response_class=Response,
    responses=also_as("text/plain", _SVG, _BINARY),
    dependencies=NO_OTHER_OPTIONS,
)
def export_version(
    call: ThisCall,
    model: Name,
    version: Readable,
    format: Annotated[Format, Query(examples=["python"])],
    dialect: Annotated[DialectName | None, Query(description="Of SQL.")] = None,
    output: Annotated[Literal["prediction", "leaf"] | None, Query(description="Of SQL.")] = None,
    probability: Annotated[str | None, Query(description="For SQL to give this class's.")] = None,
) -> Response:
    """A version as a file for another program, or for another server."""
    if (format != "sql" and (dialect or output or probability)) or (output and probability):
        raise Problem(
            "conflicting_options", "dialect, and one of output and probability, are for SQL."
        )
    found, grown = call.services.store.version_and_grown_tree(model, version)
    if format == "sql":
        target = found.model.schema.targets[0]
        position = None if probability is None else find_class(target, probability, "probability")
        content = as_sql(
            found, dialect or "standard", output or "prediction" if position is None else position
        ).encode()
    else:
        content = pack(found, grown) if format == "espalier" else _written(found, format)
    ending, media_type = _FILES[format]
    headers = {
        "Content-Disposition": f'attachment; filename="{found.name}-{found.number}.{ending}"'
    }
    return Reply(content, media_type, headers=headers | {"X-Content-Type-Options": "nosniff"})


def _import_route() -> dict[str, Any]:
    """The body is the model's file, so every option is in the query string."""
    route = as_job(ImportOptions, answers.Version, takes_table=False)
    file = {_BINARY: {"schema": {"type": "string", "format": "binary"}}}
    route["openapi_extra"]["requestBody"] = {"required": True, "content": file}
    route["openapi_extra"]["parameters"] += query_of(ImportOptions)
    return route


@router.post("/import", **_import_route())
async def import_model(call: ThisCall) -> Response:
    """Publish another library's model, or another server's version."""
    return await run_job("import", call)


def _written(version: Version, format: Format) -> bytes:
    if format == "svg":
        from espalier.service.report.page import render_tree

        return render_tree(version).encode()
    if format != "onnx":
        return (as_python if format == "python" else as_dot)(version).encode()
    try:
        from espalier.service.exchange.onnx_graph import as_onnx
    except ImportError:
        raise Problem(
            "not_exportable", "ONNX needs Espalier installed with its extra [onnx]."
        ) from None
    return as_onnx(version)
