"""A tree's rules in the order of a class's rate, on the training rows and on the holdout."""

from typing import Any, NamedTuple

import numpy as np

from espalier.contract.options import OfVersion
from espalier.contract.problems import Notice, Problem, listed, shown
from espalier.operations.context import Context
from espalier.operations.scoring.outputs import Entry, as_entries
from espalier.operations.scoring.risks import risk_totals
from espalier.operations.scoring.rules import rules
from espalier.operations.training.table import kept_table
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.tables.cells.table import Names
from espalier.tables.cells.targets import find_class
from espalier.tables.submission import TableSource
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Target
from espalier_engine.metrics.intervals import Grouping, exact_rates, wilson
from espalier_engine.metrics.scores import leaf_scores
from espalier_engine.model.decision import Scored
from espalier_engine.runtime.arrays import Floats, Ints

_ENDS = ("high", "low")
_DIGITS = 12  # Rates that agree so far, as a share of the largest, are tied.


class Ranking(OfVersion):
    """What the rules are ranked by."""

    output: int
    label: int | None  # None for a number.
    is_rising: bool


class LeafRates(NamedTuple):
    """Figures for each leaf, in the order of the nodes. NaN where it has too few rows."""

    rows: Floats
    weight: Floats  # Of the rows.
    exposure: Floats  # What the rate is a mean over: the weight, times any exposure.
    rate: Floats
    low: Floats
    high: Floats


def ranking_of(version: LoadedVersion, label: str, target: str | None) -> Ranking:
    """Find the class that a request names, or for a number the end that comes first."""
    _ = version.model.tree  # Refuses an ensemble.
    targets = version.model.schema.targets
    names = Names(each.name for each in targets)
    if (name := targets[0].name if target is None else names.match(target)) is None:
        detail = f"target: {shown(target)} is none of {listed(names.position, 10)}."
        raise Problem("unknown_column", detail)
    if target is None and len(targets) > 1:
        detail = f"Rules are ranked by one target. Give target, as one of {listed(names.position)}."
        raise Problem("invalid_option", detail)
    chosen = targets[output := names.position[name]]
    if not chosen.classes and label not in _ENDS:
        detail = f'class: {shown(name)} is a number. Give "high" or "low", whichever comes first.'
        raise Problem("unknown_class", detail)
    return Ranking(
        model=version.name,
        version=version.number,
        output=output,
        label=find_class(chosen, label, "class") if chosen.classes else None,
        is_rising=not chosen.classes and label == "low",
    )


def needs_rows(version: LoadedVersion) -> bool:
    """Whether the intervals need the training rows, since the leaves' counts do not tell them."""
    options, schema = version.options, version.model.schema
    is_counted = schema.has_classes or schema.targets[0].is_rate
    return bool(options.weight or options.group or not is_counted)


def measure(store: Store, version: LoadedVersion, ranking: Ranking) -> LeafRates | None:
    """Measure each leaf on the kept training rows. None if they are not needed, or not kept."""
    if not needs_rows(version) or (kept := kept_table(store, version)) is None:
        return None
    scored = version.model.score_dataset(kept.dataset)
    return _on_rows(version, ranking, scored, kept.dataset, kept.groups())


def leaf_rates(ranking: Ranking, _: TableSource, context: Context) -> Entry:
    """Run `measure` as a job, since it reads a whole table."""
    with context.progress.stage("read"):
        version = context.store.version(ranking.model, ranking.version)
        found = measure(context.store, version, ranking)
    return {"rates": found and [each.tolist() for each in found]}


def ranked_rules(version: LoadedVersion, ranking: Ranking, measured: LeafRates | None) -> Entry:
    """Rank the rules of a version that has its grown tree, given what `measure` found."""
    model, notices = version.model, list[Notice]()
    training = measured or _from_leaves(version, ranking, notices)
    target, ids = model.schema.targets[ranking.output], model.tree.ids[~model.tree.is_split]
    rates = np.round(training.rate / (np.nanmax(np.abs(training.rate)) or 1), _DIGITS)
    order = np.lexsort((ids, -training.rows, rates if ranking.is_rising else -rates))
    whole, columns = _figures(target, training, order)
    del columns["rows"]  # It is the rule's support.
    columns["holdout"], held_out = [None] * len(order), None
    if version.set_aside:
        rows = version.set_aside.rows
        assert rows
        scored, outcomes = rows.scored(model, version.grown), rows.outcomes(model.schema)
        held_out, later = _figures(
            target, _on_rows(version, ranking, scored, outcomes, rows.clusters), order
        )
        columns["holdout"] = as_entries(later)
    label = _ENDS[ranking.is_rising] if ranking.label is None else target.classes[ranking.label]
    by_leaf = {rule["leaf"]: rule for rule in rules(version)}
    pairs = zip(ids[order].tolist(), as_entries(columns), strict=True)
    return version.heading | {
        "target": target.name,
        "class": label,
        "training": whole,
        "holdout": held_out,
        "rules": [by_leaf[leaf] | figures for leaf, figures in pairs],
        "warnings": notices,
    }


def _on_rows(
    version: LoadedVersion, ranking: Ranking, scored: Scored, rows: Dataset, groups: Ints | None
) -> LeafRates:
    tree, actual = version.model.tree, rows.targets[ranking.output]
    leaves = (np.cumsum(~tree.is_split) - 1)[scored.given]
    grouping = Grouping.of(rows, leaves, tree.n_leaves, groups)
    is_number = ranking.label is None
    found = grouping.numbers(actual) if is_number else grouping.shares(actual == ranking.label)
    counts, weight, exposure = map(
        grouping.totals, (np.ones(len(rows)), rows.row_weights, rows.weights)
    )
    return LeafRates(counts, weight, exposure, *found)


@np.errstate(all="ignore")
def _from_leaves(version: LoadedVersion, ranking: Ranking, notices: list[Notice]) -> LeafRates:
    """Take the rates from what the leaves hold, which is before shrinkage and constraints."""
    model, options = version.model, version.options
    leaves, part = ~model.tree.is_split, model.schema.outputs[ranking.output]
    statistics, rows = model.tree.statistics, model.support[leaves].astype(np.float64)
    means, weight = statistics.observed[leaves, part.start], statistics.weight[leaves]
    is_rate = model.schema.targets[0].is_rate
    if ranking.label is None and (options.weight or not is_rate):
        if options.criterion == "absolute_error":
            detail = "The leaves hold medians, and their means need the training table."
            raise Problem("data_not_kept", f"{detail} Train again with keep_data.")
        message = "The training table is not kept, so the training means have no intervals."
        if is_rate:  # A leaf holds the rows' weights only as part of its exposure.
            message += " cumulative_rows counts every row alike."
        notices.append(Notice(code="data_not_kept", message=message))
        unknown = np.full(len(rows), np.nan)
        return LeafRates(rows, rows if is_rate else weight, weight, means, unknown, unknown)
    if needs_rows(version):
        message = (
            "The training table is not kept, so the training intervals take the rows to be "
            "independent and of one weight. They may be too narrow."
        )
        notices.append(Notice(code="data_not_kept", message=message))
    if ranking.label is None:
        return LeafRates(rows, rows, weight, *exact_rates(means * weight, weight))
    totals = statistics.counts[leaves, part].astype(np.float64)
    if options.weight or version.training.library:
        totals = leaf_scores(model, np.array(version.training.class_weights)).totals[:, part]
    weight = totals.sum(axis=1)
    return LeafRates(rows, weight, weight, *wilson(totals[:, ranking.label] / weight, rows))


@np.errstate(all="ignore")
def _figures(target: Target, leaves: LeafRates, order: Ints) -> tuple[Entry, dict[str, list[Any]]]:
    """Return a sample's figures as a whole, and those of its leaves in this order."""
    rows, weight, exposure, rate, low, high = (each[order] for each in leaves)
    counts = np.nan_to_num(rate) * exposure
    weights, exposures, events = np.cumsum([weight, exposure, counts], axis=1)
    overall = events[-1] / exposures[-1]
    has_shares = overall > 0 and not (rate < 0).any()  # A sum of mixed signs has no parts.
    scale = 1.0 if has_shares else np.nan
    ends = zip(_known(low), _known(high), strict=True)
    whole = {"rows": int(rows.sum()), "rate": float(overall)}
    columns: dict[str, list[Any]] = {
        "rows": rows.astype(np.int64).tolist(),
        "rate": _known(rate),
        "interval": [None if None in pair else list(pair) for pair in ends],
        "lift": _known(scale * rate / overall),
        "cumulative_rows": _known(weights / weights[-1]),
        "cumulative_class": _known(scale * events / events[-1]),
    }
    if target.is_rate:
        whole |= as_entries(risk_totals(target, events[-1:], exposures[-1:]))[0]
        columns |= risk_totals(target, counts, exposure)
        columns["cumulative_exposure"] = _known(exposures / exposures[-1])
    return whole, columns


def _known(figures: Floats) -> list[float | None]:
    return list(np.where(np.isfinite(figures), figures, None).tolist())  # type: ignore[call-overload]
