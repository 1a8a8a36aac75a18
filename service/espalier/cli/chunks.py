"""Predicting a file in several requests, with the outcome that one request would have.

A row's answer never depends on other rows, but its refusal can. So the ambiguous rows go first, and
no chunk can pass what the file would not. When a chunk is refused, the whole file is asked about.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from espalier.cli.ambiguous import ambiguous_rows
from espalier.cli.source import Source
from espalier.contract.problems import MAX_LISTED, counted
from espalier.tables.cells.encoding import MIN_ROWS_FOR_EMPTY_COLUMN
from espalier_client import Client, EspalierError

Answer = dict[str, Any]
Update = Callable[[float, str], None]

_BY_ROW = ("predictions", "probabilities", "observed", "leaf_ids", "decisions")
_MOST_CELLS = 2_000_000
_COUNT = re.compile(r'[\d,]+ (row|integer)s?(?=\.| too large)(?![^"]*")')


def predict_in_chunks(
    client: Client, model: str, source: Source, options: Answer, most_rows: int, update: Update
) -> Answer:
    ask: Callable[..., Any] = partial(client.predict, model)
    size = max(1, min(most_rows, _MOST_CELLS // max(len(source.table.names), 1)))
    if (
        size < MIN_ROWS_FOR_EMPTY_COLUMN and source.has_empty_column()
    ):  # A smaller chunk would not show it.
        size = MIN_ROWS_FOR_EMPTY_COLUMN
    # A sheet's chunks are JSON Lines, for which the server would not warn of a lacking column.
    is_whole = len(source) <= size or (source.format == "xlsx" and "absent" in options)
    chunks = None if is_whole else _chunks(source, size)
    if chunks is None:
        try:
            return dict(ask(source.path, **options))
        except EspalierError as error:
            if not (_is_too_large(error) and (chunks := _chunks(source, -(-len(source) // 2)))):
                raise
    try:
        if not options.get("record") or _records_always(ask, options):
            return _gather(ask, source, chunks, options, update)
        # A file that is refused near its end must leave nothing in the log.
        for subject in [options["subject"]] if "subject" in options else options.get("id", [])[:1]:
            source.require_subjects(subject)
        unrecorded = {n: v for n, v in options.items() if n not in ("record", "subject")}
        trial = _gather(ask, source, chunks, unrecorded, update)
    except EspalierError as refusal:
        if refusal.status != 422:
            raise
        try:
            return dict(ask(source.path, **options))
        except EspalierError as error:
            raise (refusal if _is_too_large(error) else error) from None
    recorded = _gather(ask, source, chunks, options | {"version": trial["version"]}, update)
    return recorded | {"warnings": trial["warnings"]}


def _records_always(ask: Callable[..., Any], options: Answer) -> bool:
    return "decisions" in ask([], version=options.get("version"))


def _chunks(source: Source, size: int) -> list[list[int]] | None:
    if len(source) < 2 or (first := ambiguous_rows(source.table)) is None:
        return None
    taken = set(first)
    rest = [row for row in range(len(source)) if row not in taken]
    chunks = [rest[start : start + size] for start in range(0, len(rest), size)]
    return [first, *chunks] if first else chunks


def _gather(
    ask: Callable[..., Any],
    source: Source,
    chunks: Iterable[list[int]],
    options: Answer,
    update: Update,
) -> Answer:
    whole: Answer = {}
    waiting, notices, done = deque(chunks), list[Any](source.table.notices), 0
    while waiting:
        rows = waiting.popleft()
        try:
            answer = source.ask_about(rows, ask, options)
        except EspalierError as error:
            if not _is_too_large(error) or len(rows) == 1:
                raise
            waiting.extendleft([rows[len(rows) // 2 :], rows[: len(rows) // 2]])
            continue
        if not whole:  # A promotion meanwhile must not split the file between versions.
            options = options | {"version": answer["version"]}
            whole = answer | {name: [None] * len(source) for name in _BY_ROW if name in answer}
        for name in whole.keys() & _BY_ROW:
            for row, entry in zip(rows, answer[name], strict=True):
                whole[name][row] = entry
        # The file's own last line is among its notices, and a chunk's is not last.
        notices += [each for each in answer["warnings"] if each["code"] != "total_row"]
        done += len(rows)
        update(done / len(source), f"{done:,} of {len(source):,} rows")
    ids = {"ids": source.identifiers(options["id"])} if "id" in options else {}
    return whole | ids | {"warnings": _merged(notices)}


def _merged(notices: Iterable[Answer]) -> list[Answer]:
    """The notices, with those that differ only in their count merged into one."""
    merged: dict[str, Answer] = {}
    for notice in notices:
        first = merged.setdefault(_COUNT.sub("", notice["message"]), notice)
        if first is not notice and "rows" in notice:
            first["rows"] = sorted(first["rows"] + notice["rows"])[:MAX_LISTED]
            first["count"] += notice["count"]
            first["message"] = _recounted(first["message"], first["count"])
    return list(merged.values())


def _recounted(message: str, count: int) -> str:
    return _COUNT.sub(lambda match: counted(count, match[1]), message)


def _is_too_large(error: EspalierError) -> bool:
    return error.status == 413 or error.code in ("too_many_rows", "too_many_cells")
