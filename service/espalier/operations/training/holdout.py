"""Reading the held-out rows by the schema that the other rows gave."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from espalier.contract.problems import MAX_LISTED, Notice, Problem, counted, shown
from espalier.operations.training.table import LabelledTable, read_as_trained, training_rows_in
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.table import Table
from espalier_engine.runtime.arrays import Ints

NEGLIGIBLE = 0.01  # A share of the rows that cannot move a score.
_REMEDIES = {
    "unknown_class": " A model cannot learn a class that only held-out rows have.",
    "invalid_cell": " If it means a gap, name it in missing_values.",
}


class HeldOutRows(NamedTuple):
    sent: LabelledTable
    groups: Ints | None
    notices: list[Notice]


def read_held_out(cells: Table, trained: LabelledTable) -> HeldOutRows:
    """Read them as scoring would. A cell that cannot be scored stops the training at once."""
    try:
        labelled = read_as_trained(cells, trained.dataset.schema, trained.options, trained.is_own)
        sent = replace(trained, table=cells, labelled=labelled)
        groups = sent.groups()
    except Problem as problem:
        detail = f"The held-out rows cannot be scored. {problem.detail}"
        raise Problem(
            problem.code, detail + _REMEDIES.get(problem.code, ""), problem.errors
        ) from None
    notices = [*_of_cells(labelled.notices), *_of_shared_groups(sent, trained)]
    return HeldOutRows(sent, groups, notices + _of_copies(sent, trained))


def _of_cells(notices: list[Notice]) -> list[Notice]:
    """Keep what bears on the scores. Later rows are bound to lie outside some training range."""
    found = []
    for notice in notices:
        reworded = notice | {"message": f"In the holdout: {notice['message']}"}
        if notice["code"] == "missing_target":  # Under its own code it would hide training's.
            found.append(reworded | Notice(code="unlabelled_holdout", message=reworded["message"]))
        elif notice["code"] in ("unseen_category", "absent_keys"):
            found.append(reworded)
    return found


def _of_shared_groups(held_out: LabelledTable, trained: LabelledTable) -> list[Notice]:
    if (name := trained.options.group) is None:
        return []
    known, column = (
        each.table.column(name).take(each.labelled.rows) for each in (trained, held_out)
    )
    texts, codes = Parsed(column).texts
    if not (shared := set(texts) & set(Parsed(known).texts[0])):
        return []
    where = np.array([text in shared for text in texts])[codes]
    message = (
        f"Training has {counted(len(shared), 'group')} of {shown(name)} that the holdout has too, "
        f"in {counted(where.sum(), 'row')}. So metrics.holdout may flatter the model on new groups."
    )
    return [column.notice("shared_groups", message, where)]


def _of_copies(held_out: LabelledTable, trained: LabelledTable) -> list[Notice]:
    is_copy = training_rows_in(held_out, trained, trained.options.absent, [])
    if is_copy is None or (count := int(is_copy.sum())) < NEGLIGIBLE * len(is_copy):
        return []
    rows = held_out.places[is_copy][:MAX_LISTED].tolist()
    message = (
        f"The holdout repeats training in {counted(count, 'row')}, which flatters it. If they "
        "were sent twice by mistake, remove them."
    )
    return [Notice(code="not_held_out", message=message, rows=rows, count=count)]
