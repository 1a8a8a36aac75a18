"""A model's recorded rows as one table, with their outcomes as its target."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from espalier.contract.limits import check_rows, limits
from espalier.contract.options import Absent, EvaluateOptions
from espalier.contract.problems import Problem
from espalier.operations.context import Context
from espalier.operations.recorded.contents import (
    as_recorded,
    contents_of,
    span_of,
    values_of,
)
from espalier.store.version import LoadedVersion
from espalier.tables.cells.table import Table
from espalier.tables.submission import with_spelling


class RecordedTable(NamedTuple):
    table: Table
    absent: Absent | None  # As the rows were scored.
    ids: list[str]


def recorded_table(
    context: Context, version: LoadedVersion, options: EvaluateOptions
) -> RecordedTable:
    if not context.author.may_audit:
        raise Problem("forbidden", "Judging a version on recorded decisions needs the scope audit.")
    within = options.decisions or {}
    recorded, span = (
        context.recorded(version.name),
        span_of(within.get("since"), within.get("until")),
    )
    count = recorded.count(span, limits().max_judged_decisions + 1)
    check_rows(count, "judge", "max_judged_decisions")
    unknown = dict.fromkeys(target.name for target in version.model.schema.targets)
    history = context.store.history(version.name)
    rows, ids, stated = list[Any](), list[str](), set[bytes]()
    for page in recorded.pages(span):
        contents = contents_of(page.contents)
        targets = {n: history.publish_event(n)["summary"]["target"] for n in set(page.versions)}
        outcomes = dict(zip(page.outcomes, values_of(page.outcomes.values()), strict=True))
        cells = values_of(each.row for each in contents)
        for id_, number, row in zip(page.ids, page.versions, cells, strict=True):
            row |= unknown  # A target that was sent with the row is no outcome.
            if (outcome := outcomes.get(id_)) is not None:
                names = targets[number]
                row |= (
                    zip(names, outcome, strict=True)
                    if isinstance(names, list)
                    else {names: outcome}
                )
        rows += cells
        ids += page.ids
        stated.update(bytes(each.options) for each in contents)
    if not rows:
        detail = "No decision was recorded in this time. Score with record set to true."
        raise Problem("empty_table", detail)
    table, absent = as_recorded(rows, stated)
    return RecordedTable(with_spelling(table, options), absent, ids)


@contextmanager
def naming_decisions(ids: list[str] | None) -> Iterator[None]:
    """Add to a problem the decision that its row is, if the rows are recorded ones."""
    try:
        yield
    except Problem as problem:
        if (
            ids is None
            or (row := next((e["row"] for e in problem.errors if "row" in e), None)) is None
        ):
            raise
        detail = f"{problem.detail} That row is the decision {ids[row]}."
        raise Problem(problem.code, detail, problem.errors) from None
