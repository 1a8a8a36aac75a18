"""What differs between two versions: their rules or lines, and the outcomes of the kept rows."""

from operator import ne
from typing import Any

import numpy as np
import orjson

from espalier.contract.options import DiffOptions, ScoreOptions
from espalier.contract.problems import Notice, Problem, shown
from espalier.contract.training_options import APPLIES
from espalier.contract.version import Edit
from espalier.operations.audit.risks import baseline_notice, baselines_differ
from espalier.operations.context import Context
from espalier.operations.scoring.batches import answer_table
from espalier.operations.scoring.card import card_of
from espalier.operations.scoring.outputs import Entry, by_output
from espalier.operations.scoring.rules import rule_at, rules
from espalier.operations.training.table import all_kept_cells
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.tables.cells.table import Table
from espalier.tables.submission import TableSource
from espalier_engine.runtime.arrays import Ints

_MOST = 1000  # In any one list.
_NONE: tuple[object, ...] = (None, [], {})
_OF_A_SCALE = ("unit", "class", "score", "odds", "double")
_RULE_FIELDS = (
    *("leaf", "rule", "prediction", "probabilities", "observed", "support"),
    *("claims", "exposure", "events", "expected", "interval", "median"),
)


def diff(options: DiffOptions, _: TableSource, context: Context) -> Entry:
    """Compare a version with another: its options, its rules or card, and its rows' outcomes."""
    store, progress = context.store, context.progress
    with progress.stage("read"):
        new = store.version(options.model, options.version)
        if (against := options.against or new.facts.parent) is None:
            detail = f"Version {new.number} has no parent. Give against, a version or an alias."
            raise Problem("invalid_option", detail)
        old, notices = store.version(options.model, against), list[Notice]()
    if old.facts.outcomes_unlike(new.facts):
        message = "The versions predict different things, so their outcomes may not compare."
        notices.append(Notice(code="different_outcomes", message=message))
    elif baselines_differ(old, new):
        notices.append(baseline_notice("so a risk may change where survival does not"))
    with progress.stage("validate"):
        has_rules = old.model.has_leaves and new.model.has_leaves
        has_cards = old.model.has_points and new.model.has_points
        return new.heading | {
            "against": old.number,
            "options": _options(old, new),
            "edits": {"added": _edits_of(new, but=old), "removed": _edits_of(old, but=new)},
            "rules": _rules(old, new, notices) if has_rules else None,
            "card": _cards(old, new, notices) if has_cards else None,
            "outcomes": _outcomes(store, old, new, notices),
            "warnings": notices,
        }


def _options(*both: LoadedVersion) -> Entry:
    """Compare the options that apply to both kinds, and are known of both versions."""
    was, now = (each.facts.as_answer()["options"] for each in both)
    kinds = {each.options.kind for each in both}
    shared = (n for n in now if n in was and (n not in APPLIES or kinds <= set(APPLIES[n].kinds)))
    differing = (
        n for n in shared if was[n] != now[n] and not (was[n] in _NONE and now[n] in _NONE)
    )
    return {name: {"from": was[name], "to": now[name]} for name in differing}


def _edits_of(version: LoadedVersion, but: LoadedVersion) -> list[Edit]:
    return [each for each in version.facts.edits if each not in but.facts.edits]


def _rules(old: LoadedVersion, new: LoadedVersion, notices: list[Notice]) -> Entry:
    """Compare rules, which are the same when their conditions are, in any order."""
    before, after = ({_conditions(rule): rule for rule in rules(version)} for version in (old, new))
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


def _conditions(rule: Entry) -> frozenset[bytes]:
    return frozenset(map(orjson.dumps, rule["conditions"]))


def _cards(old: LoadedVersion, new: LoadedVersion, notices: list[Notice]) -> Entry:
    """Compare two scorecards' bases and lines. A line is the same in whichever term it lies."""
    was, now = card_of(old), card_of(new)
    if any(was["scale"].get(name) != now["scale"].get(name) for name in _OF_A_SCALE):
        message = "The cards are on different scales, so their points do not compare."
        notices.append(Notice(code="different_scales", message=message))
    before, after = _lines(was), _lines(now)
    shared = [(before[key], line) for key, line in after.items() if key in before]
    changed = [{"from": a, "to": b} for a, b in shared if a["points"] != b["points"]]
    return {
        "base": {"from": was["base"], "to": now["base"]},
        "added": [line for key, line in after.items() if key not in before],
        "removed": [line for key, line in before.items() if key not in after],
        "changed": changed,
        "unchanged": len(shared) - len(changed),
    }


def _lines(card: Entry) -> dict[frozenset[bytes], Entry]:
    """A card's lines by their conditions. One that several terms have is worth their sum."""
    found: dict[frozenset[bytes], Entry] = {}
    for line in (line for term in card["terms"] for line in term["lines"]):
        points = found.get(key := _conditions(line), {"points": 0})["points"] + line["points"]
        found[key] = line | {"points": round(points, card["scale"]["decimals"])}
    return found


def _outcomes(
    store: Store, old: LoadedVersion, new: LoadedVersion, notices: list[Notice]
) -> Entry | None:
    reason = "the store holds the table of neither"
    for dataset, owner in {each.facts.dataset: each for each in (new, old)}.items():
        if (table := all_kept_cells(store, owner)) is not None:
            table = _without_holdouts(table, [v for v in (old, new) if v.facts.dataset == dataset])
            if not len(table):
                reason = "each is held out from one version or the other"
                continue
            try:
                sides = _Outcomes(old, table), _Outcomes(new, table)
            except Problem as problem:
                reason = f"no kept table suits both. {problem.detail.removesuffix('.')}"
                continue
            changed = _changed_outcomes(*sides, table.numbers, notices)
            return {"dataset": dataset, "rows": len(table)} | changed
    notices.append(Notice(code="data_not_kept", message=f"No rows are compared, since {reason}."))
    return None


def _without_holdouts(table: Table, owners: list[LoadedVersion]) -> Table:
    held_out = [each.set_aside.flags(len(table)) for each in owners if each.set_aside]
    return table.take(np.flatnonzero(~np.any(held_out, axis=0))) if held_out else table


class _Outcomes:
    """One version's outcomes. Rows are grouped by their leaf, or in an ensemble by their class."""

    def __init__(self, version: LoadedVersion, table: Table) -> None:
        self._version, model = version, version.model
        # Training read an absent key as a gap, but a whole absent column would pass for one too.
        for name in (model.schema.features[index].name for index in model.features):
            if not table.has(name):
                raise Problem("missing_feature", f"One has no {shown(name)}.")
        options = ScoreOptions(model=version.name, absent=version.options.absent or "missing")
        answers, given, _ = answer_table(version, table, options)
        self.predictions, self.groups = answers.predictions[given].tolist(), given.astype(np.int64)
        if not model.has_leaves:
            classes = answers.decided if model.schema.has_classes else np.zeros((1, len(given)))
            self.groups = np.unique(classes, axis=1, return_inverse=True)[1].ravel()

    def described(self, row: int) -> Entry:
        if self._version.model.has_leaves:
            return _brief(rule_at(self._version, int(self.groups[row])))
        schema = self._version.model.schema
        prediction = by_output(schema, self.predictions[row]) if schema.has_classes else None
        return {"prediction": prediction}


def _changed_outcomes(old: _Outcomes, new: _Outcomes, places: Ints, notices: list[Notice]) -> Entry:
    moved = np.flatnonzero(list(map(ne, old.predictions, new.predictions)))
    pairs = (old.groups * (new.groups.max() + 1) + new.groups)[moved]
    order = np.argsort(pairs, kind="stable")
    groups = np.split(moved[order], np.flatnonzero(np.diff(pairs[order])) + 1) if len(moved) else []
    groups.sort(key=len, reverse=True)
    changes = [
        {"from": old.described(rows[0]), "to": new.described(rows[0])}
        | {"count": len(rows), "rows": places[rows[:_MOST]].tolist()}
        for rows in _capped(groups, "groups of rows that change outcome", notices)
    ]
    return {"changed": len(moved), "changes": changes}


def _brief(rule: Entry) -> Entry:
    return {name: rule[name] for name in _RULE_FIELDS if name in rule}


def _capped(entries: list[Any], what: str, notices: list[Notice]) -> list[Any]:
    if len(entries) > _MOST:
        message = f"There are {len(entries):,} {what}, and {_MOST:,} are listed."
        notices.append(Notice(code="truncated", message=message, count=len(entries)))
    return entries[:_MOST]
