"""The commands that make a version."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from espalier.cli import flags, terminal, views
from espalier.cli.connection import connected, reported
from espalier.cli.flags import flag

if TYPE_CHECKING:
    from espalier_client import Job

Names = list[str] | None
DryRun = Annotated[bool, flag("Show the version, and store nothing.", "--dry-run")]
Description = Annotated[str | None, flag("Free text, kept with the version.")]

_STAGES = {"read": "reading", "fit": "growing", "validate": "validating"}


def train(
    file: flags.File,
    target: Annotated[list[str], flag("The column to predict. Repeat it for several.")],
    model: Annotated[str | None, flag("The model's name. By default the file's.")] = None,
    task: Annotated[str | None, flag("classification or regression.")] = None,
    kind: Annotated[
        str | None, flag("tree (the default), forest, extra_trees or boosting.")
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
    favourable: Annotated[str | None, flag("The outcome that the subject wants.")] = None,
    max_depth: Annotated[int | None, flag("The most splits from the root to a leaf.")] = None,
    max_leaf_nodes: Annotated[int | None, flag("The most leaves.")] = None,
    min_samples_leaf: Annotated[
        float | None, flag("The fewest rows in a leaf, or a share below 1.")
    ] = None,
    search: Annotated[str | None, flag("greedy, or lookahead for a better small tree.")] = None,
    prune: Annotated[
        bool | None, flag("By default a tree is pruned unless you size it.", "--prune/--no-prune")
    ] = None,
    time: Annotated[str | None, flag("The column that says when each row happened.")] = None,
    folds: Annotated[int | None, flag("Folds of cross-validation. 0 skips it.")] = None,
    seed: Annotated[int | None, flag("Decides the folds, and an ensemble's draws.")] = None,
    description: Description = None,
    dry_run: DryRun = False,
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
    """Grow a tree or an ensemble from a file, as the model's next version."""
    options = _options_of(locals())
    if min_samples_leaf is not None and min_samples_leaf.is_integer():
        options["min_samples_leaf"] = int(min_samples_leaf)
    if len(target) == 1:
        options["target"] = -1 if target[0] == "-1" else target[0]
    name = flags.name_of(file) if model is None else model
    with reported(as_json):
        with connected(url, store, may_create=True) as client, _bar("Training") as progress:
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
    description: Description = None,
    dry_run: DryRun = False,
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
    options = _options_of(locals())
    with reported(as_json):
        with connected(url, store) as client, _bar("Pruning") as progress:
            made = client.prune(model, file, progress=progress, **options)
        terminal.show(made, as_json, views.version)


def _options_of(given: dict[str, Any]) -> dict[str, Any]:
    """The flags as options. One that is off is usually left out, but these two say false."""
    options = flags.options_of(given, "dry_run")
    if given["dry_run"]:
        options["publish"] = False
    if given.get("prune") is False:
        options["prune"] = False
    return options


@contextmanager
def _bar(title: str) -> Iterator[Callable[["Job"], None]]:
    with terminal.progress(title) as update:

        def report(job: "Job") -> None:
            stage = job["stage"] or job["state"]
            update(job["progress"], _STAGES.get(stage, stage))

        yield report
