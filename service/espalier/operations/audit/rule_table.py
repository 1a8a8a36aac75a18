"""A tree's rules, ranked or not, as the columns of a table."""

import orjson

from espalier.operations.scoring.outputs import Entry, Named, as_columns

_RISKS = ("claims", "exposure", "events", "expected", "median", "cumulative_exposure")
_FIGURES = ("rate", "low", "high", "lift", "cumulative_rows", "cumulative_class")


def rule_columns(entries: list[Entry]) -> list[Named]:
    """Return rules that have their `where` as a table, with the figures of any ranking."""
    rows = []
    for rule in entries:
        row = {name: rule[name] for name in ("leaf", "rule", "prediction", "support")}
        if isinstance(row["prediction"], list):
            row["prediction"] = orjson.dumps(row["prediction"]).decode()
        row |= _risks(rule, "")
        if "interval" in rule:
            row |= _flat(rule, _FIGURES if "rate" in rule else ("low", "high"), "")
        if rule.get("holdout"):
            row |= _flat(rule["holdout"], ("rows", *_FIGURES), "holdout_")
            row |= _risks(rule["holdout"], "holdout_")
        rows.append(row | {"where": rule["where"]})
    return as_columns(rows)


def _risks(figures: Entry, prefix: str) -> Entry:
    return {prefix + name: figures[name] for name in _RISKS if name in figures}


def _flat(figures: Entry, names: tuple[str, ...], prefix: str) -> Entry:
    low, high = figures["interval"] or (None, None)
    return {prefix + name: (figures | {"low": low, "high": high})[name] for name in names}
