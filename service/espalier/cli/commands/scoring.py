"""The commands that score a file."""

import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from espalier.cli import flags, terminal, views
from espalier.cli.connection import connected, reported
from espalier.cli.drafts import draft_of
from espalier.cli.flags import flag

if TYPE_CHECKING:
    from espalier_client import Client

Absent = Annotated[str | None, flag("What a lacking column stands for: missing or zero.")]
Strict = Annotated[bool, flag("Refuse unseen levels and values out of range.", "--strict")]
Record = Annotated[bool, flag("Keep each decision in the log.", "--record")]
Subject = Annotated[
    str | None, flag("The column that the log finds a decision by. By default --id.")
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
    absent: Absent = None,
    strict: Strict = False,
    record: Record = False,
    subject: Subject = None,
    chunk_rows: Annotated[int, typer.Option(help="The most rows in a request.", min=1)] = 50_000,
    as_json: flags.AsJson = False,
    sheet: flags.Sheet = None,
    header_line: flags.HeaderLine = None,
    separator: flags.Separator = None,
    encoding: flags.Encoding = None,
    decimal: flags.DecimalMark = None,
    date_order: flags.DateOrder = None,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Predict each row of a file."""
    options = flags.options_of(locals(), "output", "ids", "chunk_rows")
    options |= {"id": ids} if ids else {}  # So that a recorded decision has its subject.

    from espalier.cli import results
    from espalier.cli.chunks import predict_in_chunks
    from espalier.cli.source import Source

    write = results.writer_for(output) if output else None
    with reported(as_json):
        with draft_of(output, file) if output else nullcontext() as draft:
            with terminal.waiting("Reading"):
                source = Source(file, options)
                kept = source.identifiers(ids or [])
            results.check_room(output, len(source))
            with connected(url, store) as client, terminal.progress("Predicting") as update:
                answer = predict_in_chunks(client, model, source, options, chunk_rows, update)
                columns = results.columns_of(kept, answer, _targets(client, answer))
            if write and draft:
                with terminal.waiting("Writing"):
                    write(columns, draft)
        if output:
            summary = {name: answer[name] for name in ("model", "version", "warnings")}
            summary |= {"rows": len(source), "output": str(output)}
            text = f"{views.title(answer)}: wrote {views.counted(len(source), 'row')} to {output}"
            terminal.show(summary, as_json, lambda _: terminal.line(text))
        else:
            terminal.show(answer, as_json, lambda _: results.write_text(columns, sys.stdout))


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
    favourable: Annotated[str | None, flag("The outcome that the subject wants.")] = None,
    fixed: Annotated[
        list[str] | None, flag("A feature that no counterfactual may change. Repeatable.")
    ] = None,
    version: flags.Version = None,
    absent: Absent = None,
    strict: Strict = False,
    record: Record = False,
    subject: Subject = None,
    settings: flags.Settings = None,
    as_json: flags.AsJson = False,
    sheet: flags.Sheet = None,
    header_line: flags.HeaderLine = None,
    separator: flags.Separator = None,
    encoding: flags.Encoding = None,
    decimal: flags.DecimalMark = None,
    date_order: flags.DateOrder = None,
    url: flags.Url = None,
    store: flags.Store = None,
) -> None:
    """Say why each row of a file gets its prediction."""
    options = flags.options_of(locals(), "rows", "id_column")
    options |= {"id": id_column} if id_column else {}

    from espalier.cli.source import Source

    with reported(as_json):
        source = Source(file, options)
        kept = source.identifiers([id_column]) if id_column else {"Row": [*range(len(source))]}
        ((name, cells),) = kept.items()
        names = list(map(str, cells))
        chosen = _chosen(rows, name, names) if rows else list(range(len(source)))
        with connected(url, store) as client, terminal.waiting("Explaining"):
            ask = partial(client.explain, model)
            answer = source.ask_about(chosen, ask, options) if rows else ask(file, **options)
        found: dict[str, Any] = {**answer, "rows": chosen}
        if rows:
            found["warnings"] = [*source.table.notices, *found["warnings"]]
        headings = [f"{name} {names[row]}" for row in chosen]
        terminal.show(found, as_json, partial(views.explanations, names=headings))


def _chosen(wanted: list[str], column: str, names: list[str]) -> list[int]:
    if unknown := set(wanted).difference(names):
        raise typer.BadParameter(f"the file has no {column} {min(unknown)}.", param_hint="--row")
    return [row for row, name in enumerate(names) if name in wanted]


def _targets(client: "Client", answer: dict[str, Any]) -> list[str] | None:
    """The names of several targets, which an answer lacks. None for a single one."""
    from espalier_client import EspalierError

    sample = answer["predictions"][:1]
    if not (sample and isinstance(sample[0], list)):
        classes = answer.get("classes")
        if not (classes and isinstance(classes[0], list)):
            return None
        sample = [classes]
    try:
        return list(client.version(answer["model"], answer["version"])["target"])
    except EspalierError as error:
        if error.status != 403:
            raise
        return [str(place) for place in range(1, len(sample[0]) + 1)]
