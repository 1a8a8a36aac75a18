"""What differs between two versions: their rules, and the outcomes of the kept rows."""

from typing import Any

import numpy as np
import orjson

from espalier.engine.arrays import Indices
from espalier.engine.threads import Threads
from espalier.service.audit_options import DiffOptions
from espalier.service.operations.describe import rule_at, rules
from espalier.service.operations.progress import Progress
from espalier.service.operations.study import kept_table
from espalier.service.problems import Notice, Problem, shown
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.submission import TableSource
from espalier.service.tables.table import Table

Entry = dict[str, Any]

_MOST = 1000  # In any one list.
_OF_A_RULE = ("leaf", "rule", "prediction", "probabilities", "support")


def diff(
    store: Store, options: DiffOptions, _: TableSource, __: Threads, progress: Progress
) -> Entry:
    with progress.stage("read"):
        new = store.version(options.model, options.version)
        if (against := options.against or new.facts["parent"]) is None:
            detail = f"Version {new.number} has no parent. Give against, a version or an alias."
            raise Problem("invalid_option", detail)
        old, notices = store.version(options.model, against), list[Notice]()
    if any(old.facts[name] != new.facts[name] for name in ("task", "target", "classes")):
        message = "The versions predict different things, so their outcomes may not compare."
        notices.append(Notice(code="different_outcomes", message=message))
    with progress.stage("validate"):
        changed = [name for name, value in new.options.items() if value != old.options.get(name)]
        return new.heading | {
            "against": old.number,
            "options": {
                name: {"from": old.options.get(name), "to": new.options[name]} for name in changed
            },
            "rules": _rules(old, new, notices),
            "outcomes": _outcomes(store, old, new, notices),
            "warnings": notices,
        }


def _rules(old: Version, new: Version, notices: list[Notice]) -> Entry:
    """Rules are the same when their conditions are, in any order."""
    before, after = (
        {frozenset(map(orjson.dumps, rule["conditions"])): rule for rule in rules(version.model)}
        for version in (old, new)
    )
    shared = [(before[key], rule) for key, rule in after.items() if key in before]
    found = {
        "added": [_brief(rule) for key, rule in after.items() if key not in before],
        "removed": [_brief(rule) for key, rule in before.items() if key not in after],
        "changed": [
            {"from": _brief(was), "to": _brief(now)}
            for was, now in shared
            if any(was.get(name) != now.get(name) for name in ("prediction", "probabilities"))
        ],
    }
    unchanged = len(shared) - len(found["changed"])
    capped = {name: _capped(each, f"{name} rules", notices) for name, each in found.items()}
    return capped | {"unchanged": unchanged}


def _outcomes(store: Store, old: Version, new: Version, notices: list[Notice]) -> Entry | None:
    reason = "the store holds the table of neither"
    for dataset, owner in {each.facts["dataset"]: each for each in (new, old)}.items():
        if dataset is not None and store.has_table(dataset):
            table = kept_table(store, owner)
            try:
                leaves = _leaves(old, table), _leaves(new, table)
            except Problem as problem:
                reason = f"no kept table suits both. {problem.detail.removesuffix('.')}"
                continue
            return {"dataset": dataset, "rows": len(table)} | _moves(old, new, *leaves, notices)
    notices.append(Notice(code="data_not_kept", message=f"No rows are compared, since {reason}."))
    return None


def _leaves(version: Version, table: Table) -> Indices:
    """Training read an absent key as a gap, but a whole absent column would pass for one too."""
    features = version.model.schema.features
    for name in (features[index].name for index in version.model.router.features):
        if (column := table.find(name)) is None or (
            column.absent is not None and column.absent.all()
        ):
            raise Problem("missing_feature", f"One has no {shown(name)}.")
    encoded = version.encoder.encode(table, version.options["absent"] or "missing")
    return version.model.router.route(encoded.values.T)[0]


def _moves(old: Version, new: Version, was: Indices, now: Indices, notices: list[Notice]) -> Entry:
    pairs = was.astype(np.int64) * len(new.model.tree) + now
    order = np.argsort(pairs, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(pairs[order])) + 1)
    moved = [
        rows
        for rows in sorted(groups, key=len, reverse=True)
        if old.model.predictions[was[rows[0]]].tolist()
        != new.model.predictions[now[rows[0]]].tolist()
    ]
    changes = [
        {
            "from": _brief(rule_at(old.model, int(was[rows[0]]))),
            "to": _brief(rule_at(new.model, int(now[rows[0]]))),
            "count": len(rows),
            "rows": rows[:_MOST].tolist(),
        }
        for rows in _capped(moved, "groups of rows that change outcome", notices)
    ]
    return {"changed": sum(map(len, moved)), "changes": changes}


def _brief(rule: Entry) -> Entry:
    return {name: rule[name] for name in _OF_A_RULE if name in rule}


def _capped(entries: list[Any], what: str, notices: list[Notice]) -> list[Any]:
    if len(entries) > _MOST:
        message = f"There are {len(entries):,} {what}, and {_MOST:,} are listed."
        notices.append(Notice(code="truncated", message=message, count=len(entries)))
    return entries[:_MOST]
