"""The commands that score a file."""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated, Any

import typer

from espalier.cli import flags, terminal, views
from espalier.cli.connection import connected, reported
from espalier.cli.drafts import draft_of
from espalier.cli.flags import flag

Record = Annotated[bool, flag("Keep each decision in the log.", "--record")]
Subject = Annotated[
    str | None, flag("The column that the log finds a decision by. By default --id.")
]
Times = Annotated[
    list[float] | None, flag("Give each row's survival at this time. Repeatable.", "--times")
]


def predict(
    model: flags.Model,
    file: flags.File,
    output: Annotated[
        Path | None,
        flag("A .csv, .tsv, .jsonl, .parquet or .xlsx. By default prints CSV.", "--output", "-o"),
    ] = None,
    ids: Annotated[
        list[str] | None, flag("A column to copy to the output. Repeatable.", "--id")
    ] = None,
    version: flags.Version = None,
    absent: flags.Absent = None,
    strict: flags.Strict = False,
    record: Record = False,
    subject: Subject = None,
    times: Times = None,
    chunk_rows: Annotated[
        int, typer.Option(help="The most rows to write at once.", min=1)
    ] = 50_000,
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
    """Predict each row of a file."""
    options = flags.options_of(locals(), "output", "ids", "chunk_rows")
    options |= {"id": ids} if ids else {}  # So that a recorded decision has its subject.

    from espalier.cli import results

    write = results.writer_for(output) if output else None
    with reported(as_json), ExitStack() as files:
        draft = files.enter_context(draft_of(output, file)) if output else None
        with connected(url, store, is_unlimited=True) as client, terminal.waiting("Predicting"):
            if as_json and not output:
                return terminal.show(client.predict(model, file, **options), True, print)
            answer = files.enter_context(TemporaryFile(dir=draft and draft.parent))
            client.predict_into(model, file, answer, "arrow", numbered=not ids, **options)
        found = results.Results(answer, chunk_rows)
        if not (write and draft):
            return terminal.show(
                found.about, False, lambda _: results.write_text(found, sys.stdout)
            )
        with terminal.waiting("Writing"):
            write(found, draft)
        summary = {name: found.about[name] for name in ("model", "version", "warnings")}
        summary |= {"rows": (rows := len(found)), "output": str(output)}
        files.close()  # The draft becomes the output.
        text = f"{views.title(summary)}: wrote {views.counted(rows, 'row')} to {output}"
        return terminal.show(summary, as_json, lambda _: terminal.line(text))


def explain(
    model: flags.Model,
    file: flags.File,
    rows: Annotated[
        list[str] | None,
        flag("Only this row: its id, or without --id its place from 0. Repeatable.", "--row"),
    ] = None,
    id_column: Annotated[str | None, flag("The column that names each row.", "--id")] = None,
    include: Annotated[
        list[str] | None, flag("contributions, reasons or counterfactuals. Repeatable.")
    ] = None,
    favourable: flags.Favourable = None,
    fixed: flags.Fixed = None,
    version: flags.Version = None,
    absent: flags.Absent = None,
    strict: flags.Strict = False,
    record: Record = False,
    subject: Subject = None,
    times: Times = None,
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
    """Say why each row of a file gets its prediction."""
    options = flags.options_of(locals(), "rows", "id_column")
    if id_column:
        flags.add_option(options, "id", id_column)
    if rows:
        flags.add_option(options, "only", rows)

    from espalier_client import EspalierError

    with reported(as_json):
        with connected(url, store, is_unlimited=True) as client, terminal.waiting("Explaining"):
            try:
                answer: Any = client.explain(model, file, **options)
            except EspalierError as error:
                if [fault.get("option") for fault in error.errors] != ["only"]:
                    raise
                raise typer.BadParameter(
                    error.detail.partition(": ")[2], param_hint="--row"
                ) from None
        answer.setdefault("rows", list(range(len(answer["explanations"]))))
        name, cells = next(iter(answer.get("ids", {"Row": answer["rows"]}).items()))
        headings = [f"{name} {cell}" for cell in cells]
        terminal.show(answer, as_json, partial(views.explanations, names=headings))
