"""Recorded decisions, and the monitor's periods, as frames."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from espalier_client._frames.columns import (
    Column,
    DataFrame,
    Entry,
    beside,
    counts,
    floats,
    frame_of,
    inferred,
    numbers,
    texts,
    times,
)

_OF_A_DECISION = {
    "id": texts,
    "time": times,
    "caller": texts,
    "subject": texts,
    "model": texts,
    "version": numbers,
    "alias": texts,
    "digest": texts,
    "prediction": inferred,
    "probabilities": inferred,
    "leaf": counts,
    "outcome": inferred,
    "options": inferred,
    "erased": times,
}
_OF_SOME_ANSWERS = {"expected": floats, "survival": inferred, "score": inferred}
_OF_A_PERIOD = {"start": times, "version": numbers, "decisions": numbers, "outcomes": numbers}
_PARTS = (
    *("predicted", "coverage", "expected", "observed", "low", "high"),
    *("totals", "metrics", "baseline", "leaves", "psi"),
)
_ALERTS = ("drift", "calibration", "performance")


def decisions_frame(decisions: Iterable[Entry]) -> DataFrame:
    """Return decisions as a search's CSV has them: their own columns, and then their rows'."""
    flat = list(map(_flat_decision, decisions))
    present = {name for each in flat for name in each.keys() & _OF_SOME_ANSWERS}
    types = _OF_A_DECISION | {n: typed for n, typed in _OF_SOME_ANSWERS.items() if n in present}
    columns = [(name, typed([each.get(name) for each in flat])) for name, typed in types.items()]
    return frame_of(columns + beside(types, _by_key([each["row"] or {} for each in flat])))


def _flat_decision(decision: Entry) -> Entry:
    flat = {**decision, **(decision["answer"] or {})}
    if "events" in flat:  # Beside them, `expected` is the leaf's and not the row's.
        del flat["expected"]
    return flat | {"outcome": flat["outcomes"][-1]["outcome"] if flat["outcomes"] else None}


def monitor_frame(answer: Entry) -> DataFrame:
    """Return a row for each period and version, with a column for each figure and alert."""
    periods = answer["periods"]
    columns = [(name, typed([p[name] for p in periods])) for name, typed in _OF_A_PERIOD.items()]
    parts = list(map(_parts_of, periods))
    for part in _PARTS:
        figures = _by_key([dict(_figures(part, each.get(part))) for each in parts])
        columns += ((name, floats(cells)) for name, cells in figures.items())
    return frame_of(columns + [_alert_column(periods, code) for code in _ALERTS])


def _parts_of(period: Entry) -> Entry:
    """Return a period's figures by part. Those of outcomes are there even before any is known."""
    unknown, drift = dict.fromkeys(period["predicted"]), period["drift"]
    ends = {name: (period["intervals"] or {}).get(name) or (None, None) for name in unknown}
    return {
        **period,
        "expected": period["expected"] or unknown,
        "observed": period["observed"] or unknown,
        "low": {name: low for name, (low, _) in ends.items()},
        "high": {name: high for name, (_, high) in ends.items()},
        "psi": {each["feature"]: each["psi"] for each in drift["features"]},
        "leaves": drift["leaves"] and {"psi": drift["leaves"]["psi"]},
    }


def _figures(name: str, part: Any) -> Iterator[tuple[str, float | None]]:
    """Yield each single number within a part, named by the keys that lead to it."""
    for key, value in (part or {}).items():
        if key == "intervals" and name.startswith(("metrics", "baseline")):
            continue
        if isinstance(value, Mapping):
            yield from _figures(f"{name}_{key}", value)
        elif value is None or type(value) in (int, float):
            yield f"{name}_{key}", value


def _alert_column(periods: Sequence[Entry], code: str) -> Column:
    messages = ([a["message"] for a in each["alerts"] if a["code"] == code] for each in periods)
    return f"alert_{code}", texts([" ".join(each) or None for each in messages])


def _by_key(entries: Sequence[Entry]) -> dict[str, list[Any]]:
    """Return a column for each key that any entry has."""
    keys = dict.fromkeys(key for each in entries for key in each)
    return {key: [each.get(key) for each in entries] for key in keys}
