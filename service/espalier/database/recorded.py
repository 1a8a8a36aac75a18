"""A model's recorded decisions as a job reads them, and the outcomes that it adds to them.

Each read is a short transaction of its own, since a long one would hold up an erasure.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sql

from espalier.database.connection import as_problem, insert_rows
from espalier.database.ids import Decided, Span, id_at, oldest_id, time_of
from espalier.database.schema import IS_KEPT, decisions, locking, outcomes, subject_key

Result = TypeVar("Result")

_FIRST_PAGE, _LONGEST_PAGE, _PAGE_BYTES = 100, 20_000, 8 << 20
_ASKED_AT_ONCE = 500


class Page(NamedTuple):
    ids: Sequence[str]
    versions: Sequence[int]
    contents: Sequence[bytes]
    outcomes: dict[str, bytes]  # The latest of each decision that has any, in JSON.


class Recorded:
    """The decisions of one model that are neither erased nor expired."""

    def __init__(
        self, engine: sql.Engine, model: str, days: float | None, removed_versions: list[int]
    ) -> None:
        """Leave out any of `removed_versions`, whose requests lost a race with the deletion."""
        self._engine, self._model, self._oldest = engine, model, oldest_id(days)
        # Written into the statement, which takes only so many parameters.
        removed = sql.bindparam("removed", removed_versions, sql.Integer, literal_execute=True)
        self._is_valid = IS_KEPT & decisions.c.version.not_in(removed)

    def ends(self, span: Span) -> tuple[str, str] | None:
        """Return the first id and the last, if there are any."""
        ids = sql.select(decisions.c.id).where(*self._within(span)).limit(1)
        first = self._run(lambda each: each.scalar(ids.order_by(decisions.c.id)))
        last = self._run(lambda each: each.scalar(ids.order_by(decisions.c.id.desc())))
        return (first, last) if first and last else None

    def count(self, span: Span, most: int) -> int:
        ids = sql.select(decisions.c.id).where(*self._within(span)).limit(most).subquery()
        return self._run(lambda each: each.scalar(sql.select(sql.func.count(ids.c.id)))) or 0

    def pages(self, span: Span) -> Iterator[Page]:
        """Yield the decisions, oldest first, a few megabytes at a time."""
        c, size = decisions.c, _FIRST_PAGE
        while rows := self._all(
            sql.select(c.id, c.version, c.content)
            .where(*self._within(span))
            .order_by(c.id)
            .limit(size)
        ):
            ids, versions, contents = zip(*rows, strict=True)
            yield Page(ids, versions, contents, self._outcomes_between(ids[0], ids[-1]))
            fitting = 1 + _PAGE_BYTES * len(ids) // sum(map(len, contents))
            span, size = span._replace(after=ids[-1]), min(fitting, _LONGEST_PAGE)

    def by_id(self, ids: Sequence[str]) -> dict[str, Decided]:
        return self._latest(decisions.c.id, {each: each for each in ids if each.isalnum()})

    def by_subject(self, subjects: Sequence[str]) -> dict[str, Decided]:
        """Return each subject's latest decision."""
        return self._latest(decisions.c.subject_key, {subject_key(each): each for each in subjects})

    def add_outcomes(self, given: dict[str, bytes], caller: str | None) -> tuple[set[str], int]:
        """Store these decisions' outcomes, all or none.

        Returns the decisions that were still there, and how many had another outcome before.
        """

        def add(connection: sql.Connection) -> tuple[set[str], int]:
            kept, earlier = _locked(connection, sorted(given))
            new = [each for each in kept if each not in earlier or earlier[each][1] != given[each]]
            # Another replica's clock may be ahead, and this outcome is still the later.
            moment = max([time.time_ns(), *(time_of(id_) + 1 for id_, _ in earlier.values())])
            rows = [(each, id_at(moment), self._model, caller, given[each]) for each in new]
            insert_rows(connection, outcomes, rows)
            return set(kept), sum(each in earlier for each in new)

        return self._run(add)

    def _outcomes_between(self, first: str, last: str) -> dict[str, bytes]:
        c = outcomes.c
        is_theirs = c.model == self._model, c.decision.between(first, last)
        known = sql.select(c.decision, c.outcome).where(*is_theirs)
        return dict(self._all(known.order_by(c.decision, c.id)))

    def _latest(self, column: sql.Column[Any], names: dict[Any, str]) -> dict[str, Decided]:
        """Find the latest decision with each key of `names` in `column`, under that key's name."""
        c, found = decisions.c, dict[str, Decided]()
        for some in _in_parts(list(names)):
            # The column's own index is the best, so hide the others.
            is_ours = c.model.concat("") == self._model, c.id.concat("") > self._oldest
            asked = sql.select(column, c.id, c.version).where(
                column.in_(some), *is_ours, self._is_valid
            )
            found |= {names[key]: Decided(*rest) for key, *rest in sorted(self._all(asked))}
        return found

    def _within(self, span: Span) -> list[sql.ColumnElement[bool]]:
        c = decisions.c
        conditions = [c.model == self._model, c.id > max(span.after, self._oldest), self._is_valid]
        return conditions if span.before is None else [*conditions, c.id < span.before]

    def _all(self, query: sql.Select[Any]) -> Sequence[Any]:
        return self._run(lambda connection: connection.execute(query).all())

    def _run(self, work: Callable[[sql.Connection], Result]) -> Result:
        with as_problem(), self._engine.begin() as connection:
            return work(connection)


def _locked(
    connection: sql.Connection, ids: list[str]
) -> tuple[list[str], dict[str, tuple[str, bytes]]]:
    """Lock decisions. Return those that are still kept, and each one's latest outcome with its id.

    An erasure, or another table of outcomes, then comes wholly before this transaction or after it.
    """
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    kept, latest, c = list[str](), dict[str, tuple[str, bytes]](), outcomes.c
    for some in _in_parts(ids):
        kept += connection.scalars(locking(decisions.c.id.in_(some), IS_KEPT))
        known = sql.select(c.decision, c.id, c.outcome).where(c.decision.in_(some))
        for decision, id_, outcome in connection.execute(known.order_by(c.decision, c.id)).all():
            latest[decision] = id_, outcome
    return kept, latest


def _in_parts(keys: list[Any]) -> Iterator[list[Any]]:
    return (keys[start : start + _ASKED_AT_ONCE] for start in range(0, len(keys), _ASKED_AT_ONCE))
