"""Scoring a table a batch at a time, so that memory follows the model and not the table."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

import numpy as np

from espalier.contract.limits import check_rows
from espalier.contract.options import ExplainOptions, ScoreOptions
from espalier.contract.problems import Fault, Notices, Problem, shown
from espalier.operations.scoring.forecasts import forecaster_of
from espalier.operations.scoring.score import (
    Routed,
    Run,
    as_features,
    check_scored,
    is_sparse,
    route,
    takes_positions,
)
from espalier.store.version import LoadedVersion
from espalier.tables.cells.arrays import cells_in
from espalier.tables.cells.cells import cell_text
from espalier.tables.cells.encoding import Survey
from espalier.tables.cells.table import Table
from espalier.tables.formats.source import Need, Source
from espalier_engine.model.decision import Answers
from espalier_engine.runtime.arrays import Indices

_BATCH_BYTES = 4 << 20  # Of the answer.
_FEW_CELLS, _FEW_RECORDED_CELLS, _FEW_STEPS = 50_000, 2000, 100
_CURVE_CELLS = 100  # What it costs to look up a leaf's curve.
_TIME_BYTES = 64  # A row's survival at one time, as a float, an object and text.


def is_brief(version: LoadedVersion, rows: int, options: ScoreOptions) -> bool:
    """Whether answering takes a few milliseconds at most, which a thread would only add to."""
    if isinstance(options, ExplainOptions) and (
        options.include or not version.model.has_leaves or rows * version.facts.depth > _FEW_STEPS
    ):
        return False
    work = version.work_per_row + (_CURVE_CELLS + len(options.times) if options.times else 0)
    return rows * work <= (_FEW_RECORDED_CELLS if options.record else _FEW_CELLS)


def scoring_of(source: Source, version: LoadedVersion, options: ScoreOptions) -> "Scoring":
    """Begin to read a request's table, and only the required features where that is enough."""
    need = version.need
    if version.training.one_hot and "counterfactuals" in getattr(options, "include", ()):
        need = Need(need.names)
    elif options.id or options.subject:
        need = Need([*need.names, *options.id_columns, *filter(None, [options.subject])], True)
    elif takes_positions(version, options):
        decode = version.encoder.feature_decoder.decode
        need = need._replace(decode=partial(decode, by_position=version.feature_names))
    if exposure := version.model.schema.targets[0].exposure:
        need = need._replace(names=[*need.names, exposure])
    if options.record:
        need = need._replace(only_these=False)

    def batches() -> Iterator[Table]:
        return (as_features(table, options, version) for table in source.batches(need))

    return Scoring(version, options, batches)


def answer_table(
    version: LoadedVersion, table: Table, options: ScoreOptions
) -> tuple[Answers, Indices, Notices]:
    """Return the answers to a whole table, each row's index there, and any warnings."""
    model, run = version.model, Run(Notices(table.notices), rows=len(table))
    size = 1 + _BATCH_BYTES // version.bytes_per_row if is_sparse(table, options) else len(table)
    if size < len(table):
        run.survey = Survey(version.encoder, lambda: [table], options.absent)
    pieces = (route(version, each, options, run, is_strict=False) for each in _pieces(table, size))
    if model.has_leaves:
        return model.at_nodes, np.concatenate([each.leaves for each in pieces]), run.notices
    values = np.concatenate([each.values for each in pieces])
    places = np.arange(len(table), dtype=np.uint32)
    return Answers(model.schema, model.decision, values), places, run.notices


def _pieces(table: Table, size: int) -> Iterator[Table]:
    if len(table) <= size:
        yield table
        return
    for start in range(0, len(table), size):
        yield table.take(np.arange(start, min(start + size, len(table))))


class Scoring:
    """One request's rows, routed as they are iterated."""

    def __init__(
        self,
        version: LoadedVersion,
        options: ScoreOptions,
        batches: Callable[[], Iterator[Table]],
    ) -> None:
        self.version, self._options, self._batches = version, options, batches
        self.is_explained = isinstance(options, ExplainOptions)
        self._only_these = options.only if isinstance(options, ExplainOptions) else None
        tables = batches()
        head = list(islice(tables, 2))
        self._tables, self.run = chain(head, tables), Run(Notices())
        self.whole = head[0] if len(head) == 1 else None  # The table, if it is one batch.
        if self.whole is not None:
            self._batches = lambda: iter(head)
        row_bytes = version.bytes_per_explanation if self.is_explained else version.bytes_per_row
        if (times := options.times) or version.model.schema.targets[0].is_rate:
            self.run.forecaster = forecaster_of(version, times, self._again(head))
            row_bytes += _TIME_BYTES * len(times or ())
        self.rows_at_once = 1 + _BATCH_BYTES // row_bytes

    def _again(self, head: list[Table]) -> Callable[[], Iterator[Table]]:
        """The batches once more, of which those at hand are read again only to get past them."""
        batches = self._batches

        def again() -> Iterator[Table]:
            yield from head
            yield from islice(batches(), len(head), None)

        return again

    def __iter__(self) -> Iterator[Routed]:
        version, run, done = self.version, self.run, 0
        is_cut = self.whole is None or len(self.whole) > self.rows_at_once
        if is_cut or self._only_these:
            run.survey = Survey(version.encoder, self._batches, self._options.absent)
            if run.forecaster:
                run.forecaster.expect_batches()
        if self.is_explained or self._options.record:
            self._count()
        for table in self._chosen(self._tables):
            done += len(table)
            run.rows = max(run.rows, done, 0 if self.is_explained else table.total)
            check_scored(version, table, self._options, run.rows)
            run.notices.extend(table.notices)
            for piece in _pieces(table, self.rows_at_once):
                yield route(version, piece, self._options, run)

    def _count(self) -> None:
        """Refuse too many rows before any work is done on them."""
        for table in self._chosen(self._batches()):
            self.run.rows += len(table)
            check_rows(self.run.rows * self.is_explained, "explain", "max_explained_rows")
            check_rows(self.run.rows * self._options.record, "record", "max_recorded_rows")

    def _chosen(self, tables: Iterator[Table]) -> Iterator[Table]:
        if not self._only_these:
            return tables
        return self._only(tables, set(map(cell_text, self._only_these)))

    def _only(self, tables: Iterator[Table], wanted: set[str]) -> Iterator[Table]:
        name, unmet = next(iter(self._options.id_columns), None), set(wanted)
        for table in tables:
            cells = table.numbers.tolist()
            if name is not None and len(table):
                cells = cells_in(table.column(table.resolve(name, "id")).cells)
            unmet.difference_update(texts := list(map(cell_text, cells)))
            yield table.take(np.flatnonzero([text in wanted for text in texts]))
        if unmet:
            detail = f"only: the table has no {name or 'row'} {shown(min(unmet))}."
            raise Problem("invalid_option", detail, [Fault(option="only", message=detail)])
