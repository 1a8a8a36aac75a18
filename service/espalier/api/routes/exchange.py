"""The routes that export and import models."""

from typing import Annotated, Literal

from fastapi import Query, Response

from espalier.api.call import ThisCall
from espalier.api.openapi import also_as
from espalier.api.parameters import NO_OTHER_OPTIONS, Name, Readable
from espalier.api.replies import TEXT, Reply
from espalier.api.router import Router
from espalier.api.submitting import add_job_route
from espalier.contract.problems import Problem
from espalier.contract.training_options import ImportOptions
from espalier.contract.version import Version
from espalier.exchange.importing import import_model
from espalier.exchange.python import as_python
from espalier.exchange.sql import DialectName, Output, as_sql
from espalier.jobs.orders import JobKind
from espalier.report.picture.dot import as_dot
from espalier.store.packing import pack
from espalier.store.version import LoadedVersion
from espalier.tables.cells.targets import find_class

router = Router(tags=["Exchange"])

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
    output: Annotated[Output | None, Query(description="Of SQL.")] = None,
    probability: Annotated[str | None, Query(description="For SQL to give this class's.")] = None,
    label: Annotated[
        str | None, Query(alias="class", description="The class whose rate a drawing shows.")
    ] = None,
) -> Response:
    """A version as a file for another program, or for another server."""
    if (format != "sql" and (dialect or output or probability)) or (output and probability):
        detail = "dialect, and one of output and probability, are for SQL."
        raise Problem("conflicting_options", detail)
    if label is not None and format not in ("dot", "svg"):
        raise Problem("conflicting_options", "class is for a drawing: dot or svg.")
    found = call.services.store.with_grown_tree(model, version)
    if format == "sql":
        target = found.model.schema.targets[0]
        position = None if probability is None else find_class(target, probability, "probability")
        selected = (output or "prediction") if position is None else position
        content = as_sql(found, dialect or "standard", selected).encode()
    else:
        content = pack(found) if format == "espalier" else _exported(found, format, label)
    ending, media_type = _FILES[format]
    disposition = f'attachment; filename="{found.name}-{found.number}.{ending}"'
    headers = {"Content-Disposition": disposition, "X-Content-Type-Options": "nosniff"}
    return Reply(content, media_type, headers=headers)


add_job_route(router, "/import", JobKind("import", ImportOptions, import_model, True), Version)


def _exported(version: LoadedVersion, format: Format, label: str | None) -> bytes:
    if format == "svg":
        from espalier.report.page import render_tree

        return render_tree(version, label).encode()
    if format == "dot":
        return as_dot(version, label).encode()
    if format == "python":
        return as_python(version).encode()
    try:
        from espalier.exchange.onnx_graph import as_onnx
    except ImportError:
        detail = "ONNX needs Espalier installed with its extra [onnx]."
        raise Problem("not_exportable", detail) from None
    return as_onnx(version)
