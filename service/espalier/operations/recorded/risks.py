"""The stored outcomes of claims and of survival, each of which has two parts."""

from typing import Any

import numpy as np

from espalier.contract.audit_answers import ClaimsOutcome, SurvivalOutcome
from espalier.contract.problems import Notices, Problem, listed, shown
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.risks import exposure_of, read_events, require_times
from espalier.tables.cells.table import Column, Table
from espalier_engine.data.schema import Target
from espalier_engine.runtime.arrays import Floats

RiskOutcome = ClaimsOutcome | SurvivalOutcome


def second_column(table: Table, target: Target) -> Column:
    """Find the exposure or the event. A recorded row's exposure was planned, and may not be run."""
    name = target.columns[1]
    if table.has(name):
        return table.column(table.resolve(name, "The outcome"))
    needed = "the exposure earned so far, for which the recorded row's does not stand in"
    if target.event:
        needed = "which says whether its time ended in the event"
    raise Problem(
        "unknown_column",
        f"Each outcome needs {shown(name)}, {needed}. The table has {listed(table.names, 10)}.",
    )


def read_risks(
    target: Target, first: Floats, column: Column, second: Parsed, notices: Notices
) -> list[RiskOutcome | None]:
    """Join claims to their exposure, or times to their event. None where the event is a gap."""
    if target.event is None:
        pairs = zip(
            first.tolist(), exposure_of(first, column, second, notices).tolist(), strict=True
        )
        return [ClaimsOutcome(claims=claims, exposure=exposure) for claims, exposure in pairs]
    require_times(column, first)
    pairs = zip(first.tolist(), read_events(second, target.event).tolist(), strict=True)
    return [SurvivalOutcome(time=t, event=flag == 1) if flag == flag else None for t, flag in pairs]


def as_numbers(target: Target, outcomes: list[Any]) -> Floats:
    """Return [row, 2]: the claims and the exposure, or the time and 1 for an event."""
    first, second = ("time", "event") if target.event else ("claims", "exposure")
    return np.array([(each[first], each[second]) for each in outcomes], np.float64)


def as_cells(target: Target, outcome: Any) -> dict[str, Any]:
    """Write an outcome as a table for this target would hold it."""
    if (event := target.event) is None:
        return dict(zip(target.columns, (outcome["claims"], outcome["exposure"]), strict=True))
    levels = event.ended if outcome["event"] else event.censored
    return {target.name: outcome["time"], event.name: levels[0] if levels else "censored"}
