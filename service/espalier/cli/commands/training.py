"""The commands that make a version."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from espalier.cli import flags, terminal, views
from espalier.cli.connection import connected, reported
from espalier.cli.flags import flag

Names = list[str] | None

_POLICY = ("cutoff", "favourable", "reason_codes", "fixed", "strict")


def train(
    file: flags.File,
    target: Annotated[list[str], flag("The column to predict. Repeat it for several.")],
    model: flags.ModelOfFile = None,
    task: Annotated[str | None, flag("classification, regression or survival.")] = None,
    exposure: Annotated[
        str | None, flag("The column of time at risk. The model then predicts a rate.")
    ] = None,
    event: Annotated[
        str | None, flag("For survival: the column that says how each time ended.")
    ] = None,
    event_levels: Annotated[
        Names, flag("A value of --event that means the event. Repeatable.", "--event-level")
    ] = None,
    kind: Annotated[
        str | None, flag("tree (the default), scorecard, forest, extra_trees or boosting.")
    ] = None,
    max_splits: Annotated[int | None, flag("The most splits in a whole scorecard.")] = None,
    points: Annotated[
        str | None,
        flag(
            "Scale a scorecard: a score, its odds on --favourable, and the points to double them.",
            shown="SCORE,ODDS,DOUBLE",
        ),
    ] = None,
    n_estimators: Annotated[
        int | None, flag("An ensemble's trees, or rounds of boosting (n_estimators).", "--trees")
    ] = None,
    features: Annotated[Names, flag("A column to use. Repeatable.", "--feature")] = None,
    ignore: Annotated[Names, flag("A column to leave out. Repeatable.")] = None,
    categorical: Annotated[Names, flag("A column to read as categories. Repeatable.")] = None,
    missing_values: Annotated[
        Names, flag("A cell that means a gap. Repeatable.", "--missing-value")
    ] = None,
    weight: Annotated[str | None, flag("The column of row weights.")] = None,
    favourable: flags.Favourable = None,
    max_depth: Annotated[
        int | None,
        flag("The most splits from the root to a leaf, or features in a scorecard's line."),
    ] = None,
    max_leaf_nodes: Annotated[int | None, flag("The most leaves.")] = None,
    min_samples_leaf: Annotated[
        float | None, flag("The fewest rows in a leaf, or a share below 1.")
    ] = None,
    steps: Annotated[
        Names, flag("Cut it only at multiples. Repeatable.", "--step", shown="FEATURE=STEP")
    ] = None,
    search: Annotated[str | None, flag("greedy, or lookahead for a better small tree.")] = None,
    prune: Annotated[
        bool | None, flag("By default a tree is pruned unless you size it.", "--prune/--no-prune")
    ] = None,
    time: Annotated[str | None, flag("The column that says when each row happened.")] = None,
    holdout: Annotated[
        str | None,
        flag(
            "Rows to set aside: a share, or a column with --from or --level.", shown="SHARE|COLUMN"
        ),
    ] = None,
    first: Annotated[str | None, flag("The first date or number to hold out.", "--from")] = None,
    levels: Annotated[Names, flag("A value to hold out. Repeatable.", "--level")] = None,
    protected: Annotated[
        Names, flag("A column that is no feature, and by which outcomes are compared. Repeatable.")
    ] = None,
    folds: Annotated[int | None, flag("Folds of cross-validation. 0 skips it.")] = None,
    seed: Annotated[int | None, flag("Decides the folds, and an ensemble's draws.")] = None,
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
    """Grow a tree, a scorecard or an ensemble from a file, as the model's next version."""
    options = flags.options_of(locals(), "first", "levels", "event_levels")
    if event_levels:
        if event is None:
            raise typer.BadParameter("--event-level needs --event COLUMN.")
        options["event"] = {"column": event, "levels": event_levels}
    options |= _holdout(holdout, first, levels)
    if points is not None:
        options["points"] = _points(points)
    if steps:
        wanted = "a feature and its step, such as age=5"
        options["steps"] = dict(_named_number(each, wanted, "--step") for each in steps)
    if min_samples_leaf is not None and min_samples_leaf.is_integer():
        options["min_samples_leaf"] = int(min_samples_leaf)
    if len(target) == 1:
        options["target"] = -1 if target[0] == "-1" else target[0]
    name = flags.name_of(file) if model is None else model
    with reported(as_json):
        with (
            connected(url, store, may_create=True) as client,
            terminal.job_bar("Training") as progress,
        ):
            made = client.train(name, file, progress=progress, **options)
        terminal.show(made, as_json, views.version)


def prune(
    model: flags.Model,
    file: Annotated[
        Path | None, flags.file_argument("Held-out rows. Without them, it cross-validates.")
    ] = None,
    version: Annotated[str | None, flag("A number or an alias. By default the latest.")] = None,
    rule: Annotated[str | None, flag("min, or one_se for the smallest that is as good.")] = None,
    max_leaf_nodes: Annotated[int | None, flag("Take the largest subtree within this.")] = None,
    alpha: Annotated[float | None, flag("Take the best subtree at this price a leaf.")] = None,
    nodes: Annotated[
        list[int] | None, flag("A split to make a leaf. Repeatable.", "--node")
    ] = None,
    folds: Annotated[int | None, flag("Folds of cross-validation.")] = None,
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
    """Publish a smaller tree, as the model's next version."""
    options = flags.options_of(locals())
    with reported(as_json):
        with connected(url, store) as client, terminal.job_bar("Pruning") as progress:
            made = client.prune(model, file, progress=progress, **options)
        terminal.show(made, as_json, views.version)


def revise(
    model: flags.Model,
    version: flags.Version = None,
    cutoff: Annotated[
        str | None, flag("Predict this class from this probability up.", shown="CLASS=PROBABILITY")
    ] = None,
    favourable: flags.Favourable = None,
    fixed: flags.Fixed = None,
    strict: flags.Strict = False,
    clear: Annotated[Names, flag(f"A part to remove: {', '.join(_POLICY)}. Repeatable.")] = None,
    description: flags.Description = None,
    dry_run: flags.DryRun = False,
    settings: flags.Settings = None,
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Publish the same model under another policy, as its next version."""
    options = flags.options_of(locals(), "clear")
    if cutoff is not None:
        wanted = "a class and a probability, such as bad=0.3"
        options["cutoff"] = dict([_named_number(cutoff, wanted, "--cutoff")])
    for name in clear or ():
        if (name := name.replace("-", "_")) not in _POLICY:
            raise typer.BadParameter(f"give one of {', '.join(_POLICY)}.", param_hint="--clear")
        if options.setdefault(name, None) is not None:
            raise typer.BadParameter(f"{name} is both given and cleared.", param_hint="--clear")
    with reported(as_json):
        with connected(url, store) as client, terminal.job_bar("Revising") as progress:
            made = client.revise(model, progress=progress, **options)
        terminal.show(made, as_json, views.version)


def _holdout(given: str | None, first: str | None, levels: Names) -> dict[str, Any]:
    """Return the option that --holdout stands for, with --from or --level."""
    if given is None:
        if first is not None or levels:
            raise typer.BadParameter("--from and --level need --holdout COLUMN.")
        return {}
    if first is not None and levels:
        raise typer.BadParameter("give --from or --level, not both.")
    if first is not None or levels:
        return {"holdout": {"column": given} | ({"levels": levels} if levels else {"from": first})}
    try:
        return {"holdout": float(given[:-1]) / 100 if given.endswith("%") else float(given)}
    except ValueError:
        complaint = f"{given!r} is not a share, such as 0.25. For a column, add --from or --level."
        raise typer.BadParameter(complaint, param_hint="--holdout") from None


def _points(given: str) -> dict[str, float]:
    with suppress(ValueError):
        score, odds, double = map(float, given.split(","))
        if math.isfinite(score + odds + double):
            return {"score": score, "odds": odds, "double": double}
    complaint = f"{given!r} is not a score, its odds and the points to double, such as 600,50,20."
    raise typer.BadParameter(complaint, param_hint="--points")


def _named_number(given: str, wanted: str, hint: str) -> tuple[str, float]:
    name, _, number = given.rpartition("=")
    with suppress(ValueError):
        if name:
            return name, float(number)
    raise typer.BadParameter(f"{given!r} is not {wanted}.", param_hint=hint)
