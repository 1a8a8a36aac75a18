"""A model's recorded rows as one table, with their outcomes as its target."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from espalier.contract.limits import check_rows, limits
from espalier.contract.options import Absent, EvaluateOptions
from espalier.contract.problems import Notice, Notices, Problem, counted, listed
from espalier.operations.context import Context
from espalier.operations.recorded.contents import NO_DECISIONS, contents_of, span_of, values_of
from espalier.operations.recorded.reading import as_recorded
from espalier.operations.recorded.risks import as_cells
from espalier.operations.recorded.weights import recorded_weights
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.tables.cells.table import Table
from espalier.tables.formats.json_rows import ObjectRows
from espalier.tables.submission import with_spelling


class RecordedTable(NamedTuple):
    table: Table
    absent: Absent | None  # As the rows were scored.
    ids: list[str]
    notices: Notices


def recorded_table(
    context: Context, version: LoadedVersion, other: LoadedVersion | None, options: EvaluateOptions
) -> RecordedTable:
    """Read the decisions that `options` choose, to judge `version` and any `other` on."""
    if not context.author.may_audit:
        raise Problem("forbidden", "Judging a version on recorded decisions needs the scope audit.")
    recorded, within = context.recorded(version.name), options.decisions or {}
    span = span_of(within.get("since"), within.get("until"))
    count = recorded.count(span, limits().max_judged_decisions + 1)
    check_rows(count, "judge", "max_judged_decisions")
    unknown = dict.fromkeys(name for each in version.model.schema.targets for name in each.columns)
    cells_of = _OutcomeCells(context.store, version)
    rows, ids, stated = list[Any](), list[str](), list[bytes]()
    distinct = dict[bytes, bytes]()  # So that rows share their options' text.
    for page in recorded.pages(span):
        contents = contents_of(page.contents)
        outcomes = dict(zip(page.outcomes, values_of(page.outcomes.values()), strict=True))
        cells = values_of(each.row for each in contents)
        for id_, number, row in zip(page.ids, page.versions, cells, strict=True):
            row |= unknown  # A target that was sent with the row is no outcome.
            if (outcome := outcomes.get(id_)) is not None:
                row |= cells_of(number, outcome)
        rows += cells
        ids += page.ids
        stated += (distinct.setdefault(text := bytes(c.options), text) for c in contents)
    if not rows:
        raise Problem("empty_table", NO_DECISIONS)
    versions, notices, weight = [version, *filter(None, [other])], Notices(), version.options.weight
    notices += cells_of.notices()
    notices += _never_sent(ObjectRows(rows), versions, distinct, options)
    table, absent = as_recorded(
        rows, stated, versions, [weight, options.by if options.bands else None]
    )
    with_spelling(table, options)
    read_otherwise = {options.by, *(name for each in versions for name in each.feature_names)}
    if weight is not None and weight not in read_otherwise:
        weights = recorded_weights(table, version, weight, notices)
        for row, each in zip(rows, weights.tolist(), strict=True):
            row[weight] = each
    return RecordedTable(with_spelling(ObjectRows(rows), options), absent, ids, notices)


class _OutcomeCells:
    """Writes the outcomes of any version's decisions as cells for the version that is judged."""

    def __init__(self, store: Store, version: LoadedVersion) -> None:
        self._target, self._left_out = version.model.schema.targets[0], 0
        history = store.history(version.name)
        self._names = cache(lambda number: history.publish_event(number)["summary"]["target"])
        self._unlike = cache(
            lambda n: version.facts.outcomes_unlike(store.deciding_version(version.name, n).facts)
        )

    def __call__(self, number: int, outcome: Any) -> dict[str, Any]:
        if not (self._target.is_rate or isinstance(outcome, dict)):
            if isinstance(names := self._names(number), list):
                return dict(zip(names, outcome, strict=True))
            return {names: outcome}
        if self._unlike(number):  # A count without its exposure, say, or the time to another event.
            self._left_out += 1
            return {}
        return as_cells(self._target, outcome)

    def notices(self) -> Iterator[Notice]:
        if count := self._left_out:
            message = (
                f"Left out {counted(count, 'outcome')} of versions with another target, exposure "
                "or event. To use them, send the rows with their outcomes as a table."
            )
            yield Notice(code="different_outcomes", message=message, count=count)


def _never_sent(
    table: ObjectRows,
    versions: list[LoadedVersion],
    stated: Iterable[bytes],
    options: EvaluateOptions,
) -> Iterator[Notice]:
    """Warn of needed features that no row has, which `absent` would silently make gaps."""
    if options.absent or all(each.get("absent") != "missing" for each in values_of(stated)):
        return
    for version in versions:
        if names := [each.name for each in version.encoder.features if not table.has(each.name)]:
            message = (
                f"No recorded row has {listed(names, 10)}, which version {version.number} needs, "
                "so it is judged with gaps there."
            )
            yield Notice(code="absent_keys", message=message, column=names[0])


@contextmanager
def naming_decisions(ids: list[str] | None) -> Iterator[None]:
    """Add to a problem the decision that its row is, if the rows are recorded ones."""
    try:
        yield
    except Problem as problem:
        row = next((each["row"] for each in problem.errors if "row" in each), None)
        if ids is None or row is None:
            raise
        detail = f"{problem.detail} That row is the decision {ids[row]}."
        raise Problem(problem.code, detail, problem.errors) from None
