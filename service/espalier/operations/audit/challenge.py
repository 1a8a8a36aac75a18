"""A version against the champion, on kept rows that trained neither."""

import numpy as np

from espalier.contract.options import DiffOptions
from espalier.contract.problems import Notice, Problem, listed
from espalier.operations.audit.comparison import compare
from espalier.operations.audit.judged import judge
from espalier.operations.context import Context
from espalier.operations.scoring.outputs import Entry
from espalier.operations.training.table import (
    all_kept_cells,
    kept_table,
    labelled_as,
    training_rows_in,
)
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.tables.cells.table import Table
from espalier.tables.submission import TableSource
from espalier_engine.runtime.arrays import Flags, Ints

_RECOGNISED = 0.95  # The share of its own training rows that matching must find, to be trusted.
_OF_THE_FIGURES = ("unweighted", "ungrouped", "truncated", "different_baselines")


def challenge(options: DiffOptions, _: TableSource, context: Context) -> Entry:
    """Compare on this version's holdout, or else on the other's. Without one, give `reasons`."""
    store, reasons = context.store, list[str]()
    with context.progress.stage("read"):
        version, other = (
            store.version(options.model, n) for n in (options.version, options.against)
        )
    if unlike := version.facts.outcomes_unlike(other.facts):
        return {"against": other.number, "reasons": [f"They differ in their {unlike[0]}."]}
    with context.progress.stage("validate"):
        for owner, rival in ((version, other), (other, version)):
            try:
                table, left_out, doubts = _unseen_rows(store, owner, rival)
                found = _compared(version, other, table, doubts)
                return found | {"holdout_of": owner.number, "left_out": left_out}
            except Problem as problem:
                if problem.status != 422:  # A failure of the store must not be kept as a finding.
                    raise
                reasons.append(problem.detail)
    return {"against": other.number, "reasons": reasons}


def _compared(
    version: LoadedVersion, other: LoadedVersion, table: Table, doubts: list[str]
) -> Entry:
    notices = list[Notice]()
    judged = judge(version, table, version.options.absent or "missing", notices)
    comparison = compare(judged, other, other.options.absent or "missing", notices)
    doubts += (each["message"] for each in notices if each["code"] in _OF_THE_FIGURES)
    own = {"rows": len(judged.rows), "own_metrics": judged.metrics()}
    return comparison | own | {"doubts": doubts, "reasons": []}


def _unseen_rows(
    store: Store, owner: LoadedVersion, rival: LoadedVersion
) -> tuple[Table, int, list[str]]:
    """Return the owner's holdout less the rival's training rows, their count, and any doubt."""
    if owner.set_aside is None:
        raise Problem("too_few_rows", f"Version {owner.number} has no holdout.")
    holdout = f"version {owner.number}'s holdout"
    if (table := all_kept_cells(store, owner)) is None:
        raise Problem("data_not_kept", f"The rows of {holdout} are not kept.")
    # Or a whole absent column would be read as gaps.
    if lacking := [each.name for each in rival.encoder.features if not table.has(each.name)]:
        detail = f"Version {rival.number} needs {listed(lacking)}, which {holdout} lacks."
        raise Problem("missing_feature", detail)
    is_seen, doubts = _trained(store, owner, rival, table)
    is_held_out = owner.set_aside.flags(len(table))
    if not len(rows := np.flatnonzero(is_held_out & ~is_seen)):
        raise Problem("too_few_rows", f"Version {rival.number} was trained on all of {holdout}.")
    return table.take(rows), int(is_held_out.sum()) - len(rows), doubts


def _trained(
    store: Store, owner: LoadedVersion, rival: LoadedVersion, table: Table
) -> tuple[Flags, list[str]]:
    """Flag the rows of the owner's whole table that trained the rival, and word any doubt."""
    is_seen = np.zeros(len(table), np.bool_)
    if rival.facts.dataset == owner.facts.dataset:
        return ~(rival.set_aside.flags(len(table)) if rival.set_aside else is_seen), []
    doubt = "so some of these rows may have trained it, which would flatter it."
    if (kept := kept_table(store, rival)) is None:
        return is_seen, [f"Version {rival.number}'s training table is not kept, {doubt}"]

    def matched(rows: Table) -> tuple[Flags, Ints]:
        sent = labelled_as(rival, rows, rival.options.absent or "missing", [], is_weighted=False)
        flags = training_rows_in(sent, kept, rival.options.absent, [])
        assert flags is not None
        return flags, sent.labelled.rows

    flags, rows = matched(table)
    is_seen[rows[flags]] = True
    if flags.sum() < len(kept.dataset):
        some = kept.labelled.rows[: len(kept.dataset) // 2 + 1]
        if matched(kept.table.take(some))[0].mean() < _RECOGNISED:
            return is_seen, [f"Version {rival.number}'s rows are too alike to recognise, {doubt}"]
    return is_seen, []
