"""The commands that show a tree's nodes, and edit them."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from espalier.cli import flags, terminal, views
from espalier.cli.connection import connected, reported
from espalier.cli.flags import flag

Latest = Annotated[str, flag("A number or an alias.")]

_OF_AN_EDIT = (
    *("node", "split", "at", "levels", "gaps_apart", "missing", "below"),
    *("grow", "max_depth", "snip", "note"),
)


def tree(
    model: flags.Model,
    version: Latest = "latest",
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Print a tree, with the ids that edit and prune take."""
    with reported(as_json), connected(url, store) as client:
        terminal.show(client.tree(model, version), as_json, views.tree)


def candidates(
    model: flags.Model,
    node: Annotated[int, flag("The node's id.")] = 0,
    feature: Annotated[str | None, flag("List this feature's cuts, with their gains.")] = None,
    version: Latest = "latest",
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Print each feature's best split at a node."""
    with reported(as_json), connected(url, store) as client:
        answer = client.candidates(model, version, node, feature=feature)
        terminal.show(answer, as_json, views.candidates)


def edit(
    model: flags.Model,
    file: Annotated[
        Path | None, flags.file_argument("Rows to refit on, in place of the kept table.")
    ] = None,
    node: Annotated[int | None, flag("The id of the node to edit.")] = None,
    split: Annotated[
        str | None, flag("Split it on this, by default at the best cut.", shown="FEATURE")
    ] = None,
    at: Annotated[str | None, flag("The last number, date or level that goes left.")] = None,
    levels: Annotated[list[str] | None, flag("A level to go left. Repeatable.", "--level")] = None,
    gaps_apart: Annotated[bool, flag("Divide missing from present.", "--gaps-apart")] = False,
    missing: Annotated[Literal["left", "right"] | None, flag("Where gaps go.")] = None,
    below: Annotated[
        Literal["keep", "grow", "none"] | None, flag("The splits beneath. By default keep.")
    ] = None,
    grow: Annotated[bool, flag("Grow from the node.", "--grow")] = False,
    max_depth: Annotated[int | None, flag("Grow so many more levels.")] = None,
    snip: Annotated[bool, flag("Make the node a leaf.", "--snip")] = False,
    note: Annotated[str | None, flag("Why, kept with the edit.")] = None,
    script: Annotated[
        Path | None, flag("A JSON file that lists several edits.", "--edits", shown="FILE")
    ] = None,
    version: Latest = "latest",
    description: flags.Description = None,
    dry_run: flags.DryRun = False,
    settings: flags.Settings = None,
    as_json: flags.AsJson = False,
    sheet: flags.Sheet = None,
    header_line: flags.HeaderLine = None,
    separator: flags.Separator = None,
    encoding: flags.Encoding = None,
    decimal: flags.DecimalMark = None,
    date_order: flags.DateOrder = None,
    last_year: flags.LastYear = None,
    keep_all: flags.KeepAll = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Set a split, grow or snip, and publish the tree as the model's next version."""
    options = flags.options_of(locals(), "script")
    asked = {name: options.pop(name) for name in _OF_AN_EDIT if name in options}
    if sum(map(bool, (asked, script, "edits" in options))) > 1:
        raise typer.BadParameter("give one edit by its flags or all by --edits, not both.")
    if asked:
        options["edits"] = [_edit(**asked)]
    with reported(as_json):
        if script:
            options["edits"] = _read_edits(script)
        with connected(url, store) as client, terminal.job_bar("Editing") as progress:
            made = client.edit(model, file, progress=progress, **options)
        terminal.show(made, as_json, views.edited)


def _edit(node: int | None = None, **given: Any) -> dict[str, Any]:
    """Return the edit that the flags stand for."""
    if node is None or len(given.keys() & {"split", "grow", "snip"}) != 1:
        raise typer.BadParameter("an edit needs --node, and one of --split, --grow and --snip.")
    cuts = given.keys() & {"at", "levels", "gaps_apart"}
    if "split" not in given and (cuts or given.keys() & {"missing", "below"}):
        raise typer.BadParameter("--at, --level, --gaps-apart, --missing and --below need --split.")
    if len(cuts) > 1:
        raise typer.BadParameter("give one of --at, --level and --gaps-apart.")
    if "max_depth" in given and not ("grow" in given or given.get("below") == "grow"):
        raise typer.BadParameter("--max-depth needs --grow, or --below grow.")
    if "grow" in given:
        given["grow"] = {"max_depth": given.pop("max_depth", None)}
    if "split" in given:
        split = {"threshold": None, "missing": "right"} if given.pop("gaps_apart", False) else {}
        fields = {"split": "feature", "at": "threshold", "levels": "levels", "missing": "missing"}
        given["split"] = split | {fields[name]: given.pop(name) for name in fields if name in given}
    return {"node": node} | given


def _read_edits(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise typer.BadParameter(f"{path} is not JSON ({error}).", param_hint="--edits") from None
