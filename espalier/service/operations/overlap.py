"""Which rows of a table a version was trained on."""

from contextlib import suppress

import numpy as np

from espalier.engine.arrays import Flags
from espalier.engine.diagnostics.copies import rows_of_training
from espalier.service.operations.study import Study
from espalier.service.problems import Notice, Problem
from espalier.service.tables.encoding import Encoder


def training_rows_in(study: Study, kept: Study | None, notices: list[Notice]) -> Flags | None:
    """For each of the study's rows. None without the kept table.

    Rows are compared by the target, and by every feature that the table has.
    """
    if kept is None:
        message = "The training table is not kept, so check yourself that these rows are not in it."
        if not study.dataset.schema.features[0].is_imported:  # An import never had one.
            notices.append(Notice(code="data_not_kept", message=message))
        return None
    schema, table = kept.dataset.schema, study.table
    trained, sent = [kept.dataset.targets], [study.dataset.targets]
    for index, feature in enumerate(schema.features):
        if table.has(feature.name):
            with suppress(Problem):  # A feature that is not required may hold anything.
                absent = kept.options.absent or "missing"
                encoded = Encoder(schema, [index]).encode(table, absent, rows=study.labelled.rows)
                trained.append(kept.dataset.values[index : index + 1])
                sent.append(encoded.values)
    return rows_of_training(np.vstack(trained), np.vstack(sent))
