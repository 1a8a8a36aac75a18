"""Two versions on the same rows: the paired differences of their scores, and who is swapped."""

import numpy as np

from espalier.contract.options import Absent
from espalier.contract.problems import Notice, Problem, counted, shown
from espalier.operations.audit.judged import Judged, is_even
from espalier.operations.audit.risks import baseline_notice, baselines_differ
from espalier.operations.scoring.outputs import Entry, as_entries
from espalier.operations.training.table import kept_table, training_rows_in
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier_engine.data.schema import label_text
from espalier_engine.metrics.intervals import Grouping
from espalier_engine.metrics.uncertainty import differences_of
from espalier_engine.runtime.arrays import Flags, Ints

_MOST_SWAPS, _MOST_PLACES = 100, 1000


def require_comparable(version: LoadedVersion, other: LoadedVersion) -> None:
    if unlike := version.facts.outcomes_unlike(other.facts):
        own, others = (
            shown((vars(each.options) | vars(each.facts))[unlike[0]]) for each in (version, other)
        )
        raise Problem(
            "different_outcomes",
            f"Version {version.number} has the {unlike[0]} {own} and version {other.number} has "
            f"{others}, so their scores do not compare. Evaluate each by itself.",
        )


def compare(
    judged: Judged, other: LoadedVersion, absent: Absent | None, notices: list[Notice]
) -> Entry:
    """Compare with another version, by the weights and the clusters of the first."""
    warnings = list[Notice]()
    try:
        rival = judged.by_another(other, absent, warnings)
    except Problem as problem:
        detail = f"Version {other.number} cannot score these rows. {problem.detail}"
        raise Problem(problem.code, detail, problem.errors) from None
    said = {(each["code"], each.get("column")) for each in notices}
    for each in warnings:
        if (each["code"], each.get("column")) not in said:
            notices.append(each | {"message": f"For version {other.number}: {each['message']}"})
    differences, known = None, judged.known
    if judged.sent:
        first, second = ((each.scored(known), each.answers.decision) for each in (judged, rival))
        differences = differences_of(first, second, judged.sent.dataset, judged.clusters_of(known))
    if baselines_differ(judged.version, other):  # The other scores rest on expected events.
        differences = differences and {"concordance": differences["concordance"]}
        notices.append(baseline_notice("so only their order of the rows, concordance, compares"))
    found = {"against": other.number, "metrics": rival.metrics(), "differences": differences}
    notices += _selection_notices(rival) or _selection_notices(judged)
    return found | {"coverage": rival.coverage()} | _swaps(judged, rival, notices)


def _selection_notices(judged: Judged) -> list[Notice]:
    if is_even(coverage := judged.coverage()):
        return []
    known = {label: share for label, share in coverage.items() if share is not None}
    least, most = min(known, key=known.__getitem__), max(known, key=known.__getitem__)
    message = (
        f"Outcomes are known for {known[least]:.0%} of the rows that version "
        f"{judged.version.number} predicts {shown(least)}, and {known[most]:.0%} of those that it "
        f"predicts {shown(most)}. A version that chose whose outcome is known scores worse than it "
        "is, so read the swaps rather than the differences."
    )
    return [Notice(code="selective_outcomes", message=message)]


def trained_on(
    store: Store, other: LoadedVersion, judged: Judged, absent: Absent | None
) -> Flags | None:
    """Flag those of the rows with an outcome that trained another version. None if unknown."""
    if not judged.sent or (kept := kept_table(store, other)) is None:
        return None
    return training_rows_in(judged.sent, kept, absent, [])


def flattery_notices(other: LoadedVersion, flags: Flags | None) -> list[Notice]:
    if flags is None or not (count := int(flags.sum())):
        return []
    message = (
        f"The table holds {counted(count, 'training row')} of version {other.number}, so the "
        "comparison flatters it. Send rows that trained neither version."
    )
    return [Notice(code="against_not_held_out", message=message, count=count)]


def _swaps(judged: Judged, rival: Judged, notices: list[Notice]) -> Entry:
    """Gather the rows whose first target is decided otherwise, the largest gathering first."""
    target, old, new = judged.schema.targets[0], rival.predicted[0], judged.predicted[0]
    moved = judged.rows[(old != new)[judged.rows]]
    ways = (old * target.width + new if target.classes else new < old)[moved]
    _, among, counts = np.unique(ways, return_inverse=True, return_counts=True)
    if len(counts) > _MOST_SWAPS:
        message = f"There are {len(counts):,} kinds of swap, and {_MOST_SWAPS} are listed."
        notices.append(Notice(code="truncated", message=message, count=len(counts)))
    members = [moved[among == each] for each in np.argsort(-counts, kind="stable")[:_MOST_SWAPS]]
    groups = np.full(len(new), len(members))  # The last group is every other row.
    for number, rows in enumerate(members):
        groups[rows] = number
    grouping = judged.grouping(groups, len(members) + 1)
    outcomes = _outcomes(judged, grouping)
    swaps = [
        _way(judged, old, new, rows)
        | {"rows": len(rows), "share": float(judged.weights[rows].sum() / judged.weights.sum())}
        | outcome
        | {"places": judged.table.numbers[rows[:_MOST_PLACES]].tolist()}
        for rows, outcome in zip(members, outcomes, strict=False)
    ]
    return {"changed": len(moved), "swaps": swaps}


def _way(judged: Judged, old: np.ndarray, new: np.ndarray, rows: Ints) -> Entry:
    """Say what each version decides of these rows: a class, or the mean of a number."""
    if classes := judged.schema.targets[0].classes:
        return {"from": classes[old[rows[0]]], "to": classes[new[rows[0]]]}
    weights = judged.exposed_weights[rows]
    weights = weights if weights.any() else judged.weights[rows]
    was, now = (float(np.average(each[rows], weights=weights)) for each in (old, new))
    return {"from": was, "to": now, "direction": "up" if new[rows[0]] > old[rows[0]] else "down"}


def _outcomes(judged: Judged, grouping: Grouping) -> list[Entry]:
    """For each group, how many outcomes are known, and each class's share of them or their mean."""
    counts = np.bincount(grouping.groups[judged.known], minlength=grouping.size).tolist()
    unknown = [None] * len(counts)
    columns = {"outcomes": counts, "observed": unknown, "interval": unknown}
    entries = as_entries(columns | judged.totals_by(grouping))
    if judged.sent:
        names = [*map(label_text, judged.schema.targets[0].classes)] or ["mean"]
        found = dict(zip(names, (f.found for f in judged.outcomes_by(grouping)[0]), strict=True))
        observed = as_entries({name: each.mean.tolist() for name, each in found.items()})
        ranges = as_entries({name: each.known_intervals() for name, each in found.items()})
        for entry, means, intervals in zip(entries, observed, ranges, strict=True):
            if entry["outcomes"]:
                entry |= {"observed": means, "interval": intervals}
    return entries
