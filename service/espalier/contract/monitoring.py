"""The options and answers of outcomes and of the monitor."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from espalier.contract.audit_answers import Drift
from espalier.contract.options import OfModel, OfTable
from espalier.contract.problems import Notice
from espalier.contract.version import ByTarget, RiskTotals, Scores

PeriodName = Literal["day", "week", "month"]
AlertCode = Literal["drift", "calibration", "performance"]


class OutcomeOptions(OfTable, OfModel):
    decision: str | None = None
    """The column of decision ids. By default the one called decision."""
    subject: str | None = None
    """The column of subjects, each of which means its latest decision. By default subject."""


class MonitorOptions(OfModel):
    period: PeriodName = "month"
    since: str | None = None
    until: str | None = None


class Outcomes(TypedDict):
    model: str
    matched: int
    unmatched: int
    replaced: int
    warnings: list[Notice]


class Alert(TypedDict):
    code: AlertCode
    message: str
    column: NotRequired[str]


class Period(TypedDict):
    start: str
    version: int
    decisions: int
    outcomes: int
    predicted: dict[str, float]
    coverage: dict[str, float | None]
    expected: dict[str, float] | None
    observed: dict[str, float] | None
    intervals: dict[str, list[float | None]] | None
    totals: NotRequired[RiskTotals | None]
    drift: Drift
    metrics: Scores | ByTarget | None
    baseline: Scores | ByTarget | None
    alerts: list[Alert]


class Monitor(TypedDict):
    model: str
    period: PeriodName
    periods: list[Period]
    warnings: list[Notice]
