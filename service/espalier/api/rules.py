"""The answer of `/rules`: ranked or not, with SQL conditions, as JSON, text or CSV."""

import numpy as np
import orjson
from fastapi import Response

from espalier.api.call import Call
from espalier.api.replies import TEXT, Reply, json_reply, preferred
from espalier.api.spreadsheets import csv_reply
from espalier.api.submitting import run_job_for_get
from espalier.api.text import rules_text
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
from espalier.operations.audit.rule_table import rule_columns
from espalier.operations.scoring.outputs import Entry
from espalier.operations.scoring.rules import rules
from espalier.store.version import LoadedVersion

_LEAF_RATES = JobKind("rules", Ranking, leaf_rates)
_MOST_SQL = 1 << 25  # Characters. With surrogates, a large tree's conditions run to gigabytes.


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
    if form == "text/csv":
        return csv_reply(answer, rule_columns(answer["rules"]))
    return json_reply(answer)


def _add_conditions(answer: Entry, conditions: LeafConditions) -> None:
    size = 0
    for rule in answer["rules"]:
        rule["where"] = conditions.of(rule["leaf"]) if size < _MOST_SQL else None
        size += len(rule["where"] or "")
    if count := sum(rule["where"] is None for rule in answer["rules"]):
        message = f"The conditions are too long to give all, so the last {count:,} are null."
        answer["warnings"].append(Notice(code="truncated", message=message, count=count))
