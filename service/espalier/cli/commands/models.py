"""The commands that read models, move their aliases, and take them out or bring them in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from espalier.cli import flags, terminal, views
from espalier.cli.connection import connected, reported
from espalier.cli.drafts import draft_of
from espalier.cli.flags import flag

if TYPE_CHECKING:
    from espalier_client import Client

Dialect = Literal["standard", "postgresql", "sqlite", "duckdb", "mysql"]
AliasName = Annotated[str, flag("The alias to move.")]
Expected = Annotated[int | None, flag("Refuse unless the alias stands at this version.")]
Note = Annotated[str | None, flag("Why, for the alias's history.")]


def rules(
    model: flags.Model,
    version: flags.Version = None,
    ranked_by: Annotated[
        str | None, flag("Rank them by this class's rate. For a number, high or low.", "--class")
    ] = None,
    target: Annotated[str | None, flag("Of several targets, the one to rank by.")] = None,
    dialect: Annotated[Dialect | None, flag("Add each rule's condition, in this SQL.")] = None,
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Print one rule for each leaf."""
    with reported(as_json), connected(url, store) as client:
        version = version or serving(client, model)
        answer = client.rules(model, version, class_=ranked_by, target=target, dialect=dialect)
        terminal.show(answer, as_json, partial(views.rules, has_sql=dialect is not None))


def scorecard(
    model: flags.Model,
    version: flags.Version = None,
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Print a scorecard: its base, each term's lines, and what a score stands for."""
    with reported(as_json), connected(url, store) as client:
        card = client.scorecard(model, version or serving(client, model))
        terminal.show(card, as_json, views.scorecard)


def models(
    model: Annotated[str | None, typer.Argument(help="List its versions.", metavar="MODEL")] = None,
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """List the models, or one model's versions."""
    with reported(as_json), connected(url, store) as client:
        if model is None:
            terminal.show(client.models(), as_json, views.models)
        else:
            terminal.show(client.model(model), as_json, views.model)


def promote(
    model: flags.Model,
    version: Annotated[
        str, typer.Argument(help="A number, latest or an alias.", metavar="VERSION")
    ],
    alias: AliasName = "champion",
    expected: Expected = None,
    note: Note = None,
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Make a version the one that callers get."""
    options = flags.options_of(locals())
    with reported(as_json), connected(url, store) as client:
        terminal.show(client.promote(model, **options), as_json, views.alias)


def rollback(
    model: flags.Model,
    alias: AliasName = "champion",
    expected: Expected = None,
    note: Note = None,
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Undo the last promotion."""
    options = flags.options_of(locals())
    with reported(as_json), connected(url, store) as client:
        terminal.show(client.rollback(model, **options), as_json, views.alias)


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
        write_version(
            client, model, version, "html", output, as_json, lambda *at: client.report(*at).encode()
        )


def delete(
    model: flags.Model,
    version: Annotated[int | None, flag("The version to delete.")] = None,
    everything: Annotated[bool, flag("Delete every version.", "--all")] = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Delete a version, or a whole model, with the tables that only they held."""
    if everything == (version is not None):
        raise typer.BadParameter("give --version or --all.")
    with reported(False), connected(url, store) as client:
        client.delete_model(model) if version is None else client.delete_version(model, version)


def write_version(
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
    output = output or Path(Path(f"{name}-{number}.{ending}").name)
    with draft_of(output) as draft, terminal.waiting(f"Writing {output}"):
        draft.write_bytes(fetch(name, number))
    answer = {"model": name, "version": number, "output": str(output)}
    text = f"{views.title(answer)}: wrote {output}"
    terminal.show(answer, as_json, lambda _: terminal.line(text))


def serving(client: "Client", model: str) -> str:
    """The version that scoring would use, so that the rules shown are the rules in force."""
    found = client.model(model)
    if "champion" in found["aliases"] or found["serving"] is None:
        return "champion"  # Once that has been removed, it is refused.
    if len(found["versions"]) > 1:
        message = f"{found['model']} has no champion, so this is its latest version."
        terminal.warn({"warnings": [{"code": "no_champion", "message": message}]})
    return "latest"


Out = Literal["python", "sql", "onnx", "dot", "svg", "espalier"]
In = Literal["xgboost", "lightgbm", "catboost", "espalier"]


def export(
    model: flags.Model,
    format: Annotated[Out, flag("What to write.")],
    version: flags.Version = None,
    dialect: Annotated[Dialect | None, flag("Of SQL.")] = None,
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
        write_version(client, model, version, ending, output, as_json, fetch)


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
