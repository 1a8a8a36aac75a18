"""The commands that judge a model, before it serves and after."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from espalier.cli import flags, terminal, views
from espalier.cli.connection import connected, reported
from espalier.cli.flags import flag

Since = Annotated[str | None, flag("From this date or time, in UTC.")]
Until = Annotated[str | None, flag("Up to this time, or to the end of this date.")]


def evaluate(
    model: flags.Model,
    file: Annotated[
        Path | None, flags.file_argument("Rows that training never saw. Or --holdout, --decisions.")
    ] = None,
    version: flags.Version = None,
    against: Annotated[str | None, flag("Another version, to score the same rows.")] = None,
    decisions: Annotated[
        bool, flag("Use the recorded decisions and their outcomes.", "--decisions")
    ] = False,
    holdout: Annotated[bool, flag("Use the rows that its training held out.", "--holdout")] = False,
    since: Since = None,
    until: Until = None,
    by: Annotated[str | None, flag("A column whose groups are compared.")] = None,
    bands: Annotated[
        int | None, flag("Cut a number or date in --by into so many equal bands.")
    ] = None,
    cuts: Annotated[list[str] | None, flag("Or cut it here. Repeatable.", "--cut")] = None,
    reference: Annotated[
        str | None, flag("The group that ratios are to. By default the largest.")
    ] = None,
    absent: flags.Absent = None,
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
    """Score a version on a file or on the log, beside another and by group."""
    options = flags.options_of(locals(), "decisions", "since", "until", "cuts")
    if bands is not None and cuts:
        raise typer.BadParameter("give --bands or --cut, not both.")
    if not decisions and (since or until):
        raise typer.BadParameter("--since and --until choose among --decisions.")
    if decisions + holdout + (file is not None or "dataset" in options) != 1:
        raise typer.BadParameter("give one of a FILE, --holdout and --decisions.")
    if cuts:
        flags.add_option(options, "bands", cuts)
    if decisions:
        flags.add_option(options, "decisions", {"since": since, "until": until})
    with reported(as_json):
        with (
            connected(url, store, is_unlimited=True) as client,
            terminal.job_bar("Evaluating") as progress,
        ):
            answer = client.evaluate(model, file, progress=progress, **options)
        terminal.show(answer, as_json, partial(views.evaluation, by=options.get("by")))


def outcomes(
    model: flags.Model,
    file: flags.File,
    decision: Annotated[
        str | None, flag("The column of decision ids. By default decision.")
    ] = None,
    subject: Annotated[
        str | None, flag("Or the column of subjects, for their latest. By default subject.")
    ] = None,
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
    """Store what came of recorded decisions, from a file that has the target."""
    options = flags.options_of(locals())
    with reported(as_json):
        with (
            connected(url, store, is_unlimited=True) as client,
            terminal.job_bar("Storing") as progress,
        ):
            answer = client.outcomes(model, file, progress=progress, **options)
        terminal.show(answer, as_json, views.outcomes)


def monitor(
    model: flags.Model,
    period: Annotated[Literal["day", "week", "month"], flag("What each line covers.")] = "month",
    since: Since = None,
    until: Until = None,
    watched: Annotated[
        str | None, flag("The class to show. By default the least predicted.", "--class")
    ] = None,
    as_json: flags.AsJson = False,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Show how the recorded decisions have gone, period by period, with any alerts."""
    with reported(as_json):
        with connected(url, store) as client, terminal.waiting("Reading the log"):
            answer = client.monitor(model, period=period, since=since, until=until)
        labels = dict.fromkeys(name for each in answer["periods"] for name in each["predicted"])
        if watched is not None and labels and watched not in labels:
            raise typer.BadParameter(f"give one of {', '.join(labels)}.", param_hint="--class")
        terminal.show(answer, as_json, partial(views.monitor, watched=watched))
