"""Scoring a table a batch at a time, so that memory follows the model and not the table."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

import numpy as np

from espalier.contract.limits import check_cells, check_rows
from espalier.contract.options import ExplainOptions, ScoreOptions
from espalier.contract.problems import Fault, Notices, Problem, shown
from espalier.operations.scoring.score import (
    Routed,
    Run,
    as_features,
    route,
    takes_positions,
)
from espalier.store.version import LoadedVersion
from espalier.tables.cells.arrays import cells_in
from espalier.tables.cells.cells import cell_text
from espalier.tables.cells.encoding import Survey
from espalier.tables.cells.table import Table
from espalier.tables.formats.source import Need, Source

_BATCH_BYTES = 4 << 20  # Of the answer.


def scoring_of(
    source: Source, version: LoadedVersion, options: ScoreOptions, is_recorded: bool
) -> "Scoring":
    """Begin to read a request's table, and only the required features where that is enough."""
    need = version.need
    if version.training.one_hot and "counterfactuals" in getattr(options, "include", ()):
        need = Need(need.names)
    elif options.id or options.subject:
        need = Need([*need.names, *options.id_columns, *filter(None, [options.subject])], True)
    elif takes_positions(version, options):
        decode = version.encoder.feature_decoder.decode
        need = need._replace(decode=partial(decode, by_position=version.feature_names))
    if is_recorded:
        need = need._replace(only_these=False)

    def batches() -> Iterator[Table]:
        return (as_features(table, options, version) for table in source.batches(need))

    return Scoring(version, options, batches, is_recorded)


class Scoring:
    """One request's rows, routed as they are iterated."""

    def __init__(
        self,
        version: LoadedVersion,
        options: ScoreOptions,
        batches: Callable[[], Iterator[Table]],
        is_recorded: bool,
    ) -> None:
        self.version, self._options, self._batches = version, options, batches
        self._is_recorded, self.is_explained = is_recorded, isinstance(options, ExplainOptions)
        self._only_these = options.only if isinstance(options, ExplainOptions) else None
        tables = batches()
        head = list(islice(tables, 2))
        self._tables, self.run = chain(head, tables), Run(Notices())
        self.whole = head[0] if len(head) == 1 else None  # The table, if it is one batch.
        if self.whole is not None:
            self._batches = lambda: iter(head)
        row_bytes = version.bytes_per_explanation if self.is_explained else version.bytes_per_row
        self.rows_at_once = 1 + _BATCH_BYTES // row_bytes

    def __iter__(self) -> Iterator[Routed]:
        version, run, done = self.version, self.run, 0
        is_cut = self.whole is None or len(self.whole) > self.rows_at_once
        if is_cut or self._only_these:
            run.survey = Survey(version.encoder, self._batches)
        if self.is_explained or self._is_recorded:
            self._count()
        for table in self._chosen(self._tables):
            run.rows = max(
                run.rows, done := done + len(table), table.total * (not self.is_explained)
            )
            check_cells(run.rows, version.cells_per_row, "The table with its answer")
            run.notices.extend(table.notices)
            if len(table) <= self.rows_at_once:
                yield route(version, table, self._options, run)
                continue
            for start in range(0, len(table), self.rows_at_once):
                rows = np.arange(start, min(start + self.rows_at_once, len(table)))
                yield route(version, table.take(rows), self._options, run)

    def _count(self) -> None:
        """Refuse too many rows before any work is done on them."""
        for table in self._chosen(self._batches()):
            self.run.rows += len(table)
            check_rows(self.run.rows * self.is_explained, "explain", "max_explained_rows")
            check_rows(self.run.rows * self._is_recorded, "record", "max_recorded_rows")

    def _chosen(self, tables: Iterator[Table]) -> Iterator[Table]:
        return (
            self._only(tables, set(map(cell_text, self._only_these)))
            if self._only_these
            else tables
        )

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
