"""The commands that take models out and bring them in."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from espalier.service.cli import flags, terminal, views
from espalier.service.cli.connection import connected, reported
from espalier.service.cli.flags import flag
from espalier.service.cli.models import write_version

Out = Literal["python", "sql", "onnx", "dot", "svg", "espalier"]
In = Literal["xgboost", "lightgbm", "catboost", "espalier"]
Dialect = Literal["standard", "postgresql", "sqlite", "duckdb", "mysql"]


def export(
    model: flags.Model,
    format: Annotated[Out, flag("What to write.")],
    version: flags.Version = None,
    dialect: Annotated[Dialect | None, flag("Of SQL.")] = None,
    probability: Annotated[str | None, flag("For SQL to give this class's probability.")] = None,
    leaf: Annotated[bool, flag("For SQL to give the leaf's id.", "--leaf")] = False,
    output: Annotated[
        Path | None, flag("The file to write. By default MODEL-VERSION.FORMAT.", "--output", "-o")
    ] = None,
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Write a version as Python, SQL, ONNX, a drawing, or a file for another server."""
    with reported(as_json), connected(url, store) as client:
        fetch = partial(client.export, format=format, dialect=dialect, probability=probability)
        fetch = partial(fetch, output="leaf") if leaf else fetch
        write_version(
            client, model, version, format.replace("python", "py"), output, as_json, fetch
        )


def import_model(
    file: Annotated[Path, flags.file_argument("The saved model.")],
    format: Annotated[In, flag("The library that wrote it.")],
    model: Annotated[str | None, flag("The model's name. By default the file's.")] = None,
    target: Annotated[str | None, flag("The name of what it predicts.")] = None,
    classes: Annotated[list[str] | None, flag("Each class's label, in order.", "--class")] = None,
    features: Annotated[
        list[str] | None, flag("Each feature's name, in order.", "--feature")
    ] = None,
    settings: flags.Settings = None,
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Publish a model from XGBoost, LightGBM, CatBoost or another server."""
    options = flags.options_of(locals())
    with reported(as_json), connected(url, store, may_create=True) as client:
        made = client.import_model(model or flags.name_of(file), file, **options)
        terminal.show(made, as_json, views.version)
