"""The commands that write a version to a file, or publish one from a file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from espalier.cli import flags, terminal, views
from espalier.cli.commands.models import serving
from espalier.cli.connection import connected, reported
from espalier.cli.drafts import draft_of
from espalier.cli.flags import flag

if TYPE_CHECKING:
    from espalier_client import Client

ExportFormat = Literal["python", "sql", "onnx", "dot", "svg", "espalier"]
ImportFormat = Literal["xgboost", "lightgbm", "catboost", "espalier"]


def report(
    model: flags.Model,
    version: flags.Version = None,
    output: Annotated[
        Path | None, flag("The file to write. By default MODEL-VERSION.html.", "--output", "-o")
    ] = None,
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Write a page of HTML for a model's reviewers."""
    with reported(as_json), connected(url, store) as client:
        _write_version(
            client, model, version, "html", output, as_json, lambda *at: client.report(*at).encode()
        )


def export(
    model: flags.Model,
    format: Annotated[ExportFormat, flag("What to write.")],
    version: flags.Version = None,
    dialect: Annotated[flags.Dialect | None, flag("Of SQL.")] = None,
    probability: Annotated[str | None, flag("For SQL to give this class's probability.")] = None,
    leaf: Annotated[bool, flag("For SQL to give the leaf's id.", "--leaf")] = False,
    score: Annotated[bool, flag("For SQL to give a scorecard's score.", "--score")] = False,
    drawn: Annotated[str | None, flag("The class whose rate a drawing shows.", "--class")] = None,
    output: Annotated[
        Path | None, flag("The file to write. By default MODEL-VERSION.FORMAT.", "--output", "-o")
    ] = None,
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Write a version as Python, SQL, ONNX, a drawing, or a file for another server."""
    if leaf and score:
        raise typer.BadParameter("give --leaf or --score, not both.")
    with reported(as_json), connected(url, store) as client:
        fetch = partial(client.export, format=format, dialect=dialect, probability=probability)
        fetch = partial(fetch, class_=drawn, output="leaf" if leaf else "score" if score else None)
        ending = format.replace("python", "py")
        _write_version(client, model, version, ending, output, as_json, fetch)


def import_model(
    file: Annotated[Path, flags.file_argument("The saved model.")],
    format: Annotated[ImportFormat, flag("The library that wrote it.")],
    model: flags.ModelOfFile = None,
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


def _write_version(
    client: "Client",
    model: str,
    version: str | None,
    ending: str,
    output: Path | None,
    as_json: bool,
    fetch: Callable[[str, int], bytes],
) -> None:
    """Write what `fetch` gives for a version to a file, and say where."""
    found = client.version(model, version or serving(client, model))
    name, number = found["model"], found["version"]
    output = output or Path(Path(f"{name}-{number}.{ending}").name)  # Never in another folder.
    with draft_of(output) as draft, terminal.waiting(f"Writing {output}"):
        draft.write_bytes(fetch(name, number))
    answer = {"model": name, "version": number, "output": str(output)}
    text = f"{views.title(answer)}: wrote {output}"
    terminal.show(answer, as_json, lambda _: terminal.line(text))
