"""The commands that read models, move their aliases, and delete them."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from espalier.cli import flags, terminal, views
from espalier.cli.connection import connected, reported
from espalier.cli.flags import flag

if TYPE_CHECKING:
    from espalier_client import Client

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
    dialect: Annotated[
        flags.Dialect | None, flag("Add each rule's condition, in this SQL.")
    ] = None,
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


def serving(client: "Client", model: str) -> str:
    """Name the version that scoring would use, so that the rules shown are the rules in force."""
    found = client.model(model)
    if "champion" in found["aliases"] or found["serving"] is None:
        return "champion"  # Once that has been removed, it is refused.
    if len(found["versions"]) > 1:
        message = f"{found['model']} has no champion, so this is its latest version."
        terminal.warn({"warnings": [{"code": "no_champion", "message": message}]})
    return "latest"
