"""A table that a version is fitted on: its training rows, its holdout, and what is kept of each."""

from typing import NamedTuple, Self

import numpy as np

from espalier.contract.problems import Notice
from espalier.contract.version import Samples
from espalier.operations.training.holdout import HeldOutRows, read_held_out
from espalier.operations.training.recipe import class_weights
from espalier.operations.training.splitting import Split, sample_of
from espalier.operations.training.table import LabelledTable
from espalier.store.files import checksum
from espalier.store.store import Store
from espalier.store.version import SetAside, Training
from espalier.tables.cells.table import Table
from espalier.tables.submission import TableSource
from espalier_engine.data.profile import find_one_hot, profiles_of
from espalier_engine.training.holdout import Holdout
from espalier_engine.training.study import Study
from espalier_engine.training.train import Fit


class Intake(NamedTuple):
    whole: Table
    table: LabelledTable  # The training rows.
    split: Split
    held_out: HeldOutRows | None

    @classmethod
    def of(cls, whole: Table, table: LabelledTable, split: Split) -> Self:
        if split.is_held_out is None:
            return cls(whole, table, split, None)
        cells = whole.take(np.flatnonzero(split.is_held_out))
        return cls(whole, table, split, read_held_out(cells, table))

    @property
    def notices(self) -> list[Notice]:
        # Of two alike the last stays, and that should be training's.
        of_holdout = self.held_out.notices if self.held_out else []
        return of_holdout + self.table.labelled.notices + self.split.notices

    def training(self, study: Study) -> Training:
        table, dataset, timeline = self.table, self.table.dataset, self.split.timeline
        held_out = self.held_out and sample_of(self.held_out.sent.places, timeline)
        return Training(
            positional=not table.table.is_named,
            class_weights=class_weights(table.options, dataset).tolist(),
            one_row=study.weighted.one_row,
            profiles=profiles_of(dataset),
            rows=len(dataset),
            one_hot=find_one_hot(dataset),
            samples=Samples(training=sample_of(table.places, timeline), holdout=held_out),
        )

    def set_aside(self, fit: Fit) -> SetAside | None:
        if self.held_out is None or self.split.is_held_out is None:
            return None
        rows = Holdout.of(fit.model, fit.grown, self.held_out.sent.dataset, self.held_out.groups)
        return SetAside(np.packbits(self.split.is_held_out), rows)

    def to_keep(
        self, source: TableSource, publishes: bool, store: Store
    ) -> tuple[str | None, bytes | None]:
        """Return the id of the table that the version keeps, and its bytes unless it is stored."""
        options, schema = self.table.options, self.table.dataset.schema
        if options.keep_data and isinstance(source, str) and store.datasets.is_posted(source):
            return source, None
        if not (options.keep_data and publishes):
            return None, None
        targets = (each.name for each in schema.targets)
        used = {*(options.features or ()), *targets, *options.other_columns}
        kept = self.whole.to_bytes({self.whole.resolve(n, n) for n in used if self.whole.has(n)})
        dataset = checksum(kept)  # Storing its own source again could undo a deletion.
        return dataset, None if dataset == source else kept
