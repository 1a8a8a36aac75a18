"""The answer of `/rules`: ranked or not, with SQL conditions, as JSON, text or CSV."""

from typing import Any

import numpy as np
import orjson
from fastapi import Response

from espalier.api.call import Call
from espalier.api.replies import CSV, TEXT, Reply, json_reply, preferred
from espalier.api.submitting import run_job_for_get
from espalier.api.text import columns_csv, rules_text
from espalier.contract.problems import Notice
from espalier.exchange.sql import DialectName, LeafConditions
from espalier.jobs.orders import JobKind
from espalier.operations.audit.ranking import (
    LeafRates,
    Ranking,
    leaf_rates,
    needs_rows,
    ranked_rules,
)
from espalier.operations.scoring.outputs import Entry
from espalier.operations.scoring.rules import rules
from espalier.store.version import LoadedVersion

_LEAF_RATES = JobKind("rules", Ranking, leaf_rates)
_MOST_SQL = 1 << 25  # Characters. With surrogates, a large tree's conditions run to gigabytes.
_RISKS = ("claims", "exposure", "events", "expected", "median", "cumulative_exposure")
_FIGURES = ("rate", "low", "high", "lift", "cumulative_rows", "cumulative_class")


async def measured(call: Call, version: LoadedVersion, ranking: Ranking) -> LeafRates | None:
    """Measure the leaves on the kept rows, in a job, if the ranking needs that."""
    if not (needs_rows(version) and version.facts.dataset):
        return None
    options = ranking.model_dump(exclude={"model", "version"})
    answer = await run_job_for_get(_LEAF_RATES, call, version, **options)
    rates = orjson.loads(answer)["rates"]
    return rates and LeafRates(*np.array(rates, np.float64))


def rules_reply(
    call: Call,
    version: LoadedVersion,
    ranking: Ranking | None,
    rates: LeafRates | None,
    dialect: DialectName | None,
) -> Response:
    form = preferred(call, "text/plain", "text/csv")
    if ranking:
        answer = ranked_rules(version, ranking, rates)
    else:
        answer = version.heading | {"rules": rules(version), "warnings": []}
    if dialect or form == "text/csv" or (ranking and form != "text/plain"):
        _add_conditions(answer, LeafConditions(version.model, dialect or "standard"))
    if form == "text/plain":
        return Reply(rules_text(answer).encode(), TEXT)
    if form != "text/csv":
        return json_reply(answer)
    headers = {"Espalier-Model": version.name, "Espalier-Version": str(version.number)}
    if codes := sorted({notice["code"] for notice in answer["warnings"]}):
        headers["Espalier-Warnings"] = ", ".join(codes)
    return Reply(_as_csv(answer["rules"]).encode(), CSV, headers=headers)


def _add_conditions(answer: Entry, conditions: LeafConditions) -> None:
    size = 0
    for rule in answer["rules"]:
        rule["where"] = conditions.of(rule["leaf"]) if size < _MOST_SQL else None
        size += len(rule["where"] or "")
    if count := sum(rule["where"] is None for rule in answer["rules"]):
        message = f"The conditions are too long to give all, so the last {count:,} are null."
        answer["warnings"].append(Notice(code="truncated", message=message, count=count))


def _as_csv(entries: list[Entry]) -> str:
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
    columns = [(name, np.array([row[name] for row in rows], object)) for name in rows[0]]
    return "".join(columns_csv(columns, True, None))


def _risks(figures: Entry, prefix: str) -> dict[str, Any]:
    return {prefix + name: figures[name] for name in _RISKS if name in figures}


def _flat(figures: Entry, names: tuple[str, ...], prefix: str) -> dict[str, Any]:
    low, high = figures["interval"] or (None, None)
    return {prefix + name: (figures | {"low": low, "high": high})[name] for name in names}
