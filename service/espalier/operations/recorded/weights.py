"""The weights of recorded rows, which nobody can correct."""

from contextlib import suppress

import numpy as np

from espalier.contract.problems import Notice, Notices, Problem, shown
from espalier.store.version import LoadedVersion
from espalier.tables.cells.cells import NUMBERS
from espalier.tables.cells.conventions import settled
from espalier.tables.cells.parsing import Parsed
from espalier.tables.formats.json_rows import ObjectRows
from espalier_engine.runtime.arrays import Floats


def recorded_weights(
    table: ObjectRows, version: LoadedVersion, name: str, notices: Notices
) -> Floats:
    """Read the column `name`. A row that has no usable weight weighs 1, with a warning."""
    given = np.full(len(table), np.nan)
    with suppress(Problem):
        parsed = settled(Parsed(table.find(name)), version.spellings)
        given = np.where(parsed.where(*NUMBERS), parsed.values, np.nan)
    if not (is_valid := np.isfinite(given) & (given >= 0)).all():
        message = f"Some rows have no usable {shown(name)}, so they weigh 1."
        notices.once(Notice(code="unweighted", message=message, column=name))
    return np.where(is_valid, given, 1.0)
