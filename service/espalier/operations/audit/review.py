"""What a version's report needs of its rows: intervals, calibration, ranked rules and groups."""

import math
import re
from contextlib import suppress

from espalier.contract.options import OfVersion
from espalier.contract.problems import Problem
from espalier.operations.audit.bands import Parts
from espalier.operations.audit.calibration import calibration
from espalier.operations.audit.cutoffs import class_of
from espalier.operations.audit.groups import by_group, parts_of
from espalier.operations.audit.judged import Judged, judge
from espalier.operations.audit.ranking import measure, ranked_rules, ranking_of
from espalier.operations.context import Context
from espalier.operations.scoring.outputs import Entry
from espalier.operations.training.table import (
    LabelledTable,
    held_out_cells,
    kept_cells,
    kept_table,
)
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.tables.submission import TableSource
from espalier_engine.data.schema import label_text
from espalier_engine.diagnostics.refits import refit
from espalier_engine.metrics.scores import Metrics, by_target, of_each_target
from espalier_engine.metrics.uncertainty import with_intervals
from espalier_engine.model.decision import HeldOut
from espalier_engine.training.ensembles import out_of_bag
from espalier_engine.training.study import Study

MOST_RULES = 100
_MANY_VALUES, _BANDS = 10, 4


def review(options: OfVersion, _: TableSource, context: Context) -> Entry:
    """Work out all that the report shows of one version, beyond its diagnosis."""
    store, progress = context.store, context.progress
    with progress.stage("read"):
        version = store.with_grown_tree(options.model, options.version)
        kept = kept_table(store, version)
    with progress.stage("validate"):
        return {
            "intervals": _intervals(version, kept, context) if kept else {},
            "calibration": _calibration(version),
            "ranking": _ranking(store, version),
            "protected": _protected(store, version),
        }


def _intervals(version: LoadedVersion, kept: LabelledTable, context: Context) -> Entry:
    """Score the training rows again, and repeat the validation, for their figures' intervals."""
    model, fit, study = version.model, version.fit, kept.study(context)
    groups, dataset = study.recipe.dependence.kept_together, study.dataset
    scored = model.score_dataset(dataset, threads=context.threads)
    pairs = {"training": (fit.training, with_intervals(scored, dataset, model.decision, groups))}
    if (stored := fit.validation.metrics) and (again := _repeat(version, study, stored["method"])):
        clusters = None if groups is None else groups[again.rows]
        fresh = with_intervals(again.scored, dataset.only(again.rows), model.decision, clusters)
        pairs["validation"] = stored, fresh
    found = {}
    for part, (stored, fresh) in pairs.items():
        if stored:
            both = zip(*(of_each_target(m, model.schema) for m in (stored, fresh)), strict=True)
            confirmed = [_confirmed(was, now, now["intervals"]) for was, now in both]
            found[part] = by_target(model.schema, confirmed)
    return found


def _repeat(version: LoadedVersion, study: Study, method: str) -> HeldOut | None:
    if method == "out-of-bag" and study.recipe.ensemble:
        return out_of_bag(study.dataset, version.model.trees, study.recipe.ensemble, study.threads)
    count = re.search(r"(\d+)-fold", method)
    if not (count and (folds := study.deal(None, int(count[1])))):
        return None
    if not version.model.has_leaves:
        return study.predict(folds)
    return study.pooled(refit(version.fit, version.pruning_path(), study, folds).trials)


def _confirmed(stored: Metrics, fresh: Metrics, intervals: Metrics) -> Metrics:
    """Keep the intervals of those figures that came out as the version has them."""
    found = {}
    for name, interval in intervals.items():
        if isinstance(interval, dict):
            found[name] = _confirmed(stored[name], fresh[name], interval)
        elif interval and stored.get(name) is not None and math.isclose(stored[name], fresh[name]):
            found[name] = interval
    return found


def _calibration(version: LoadedVersion) -> list[Entry] | None:
    if not (version.set_aside and (rows := version.set_aside.rows)):
        return None
    model = version.model
    scored = rows.scored(model, version.fit.grown if model.has_leaves else None)
    return calibration(scored, rows.outcomes(model.schema), rows.clusters)


def _ranking(store: Store, version: LoadedVersion) -> Entry | None:
    """Rank the rules from the worst outcome down. None where no one class is that."""
    schema = version.model.schema
    if not version.model.has_leaves or schema.several or schema.width > 2:
        return None
    if schema.has_two_classes:
        label = label_text(schema.target.classes[class_of(version, None)])
    elif schema.has_classes:
        return None
    else:
        label = "low" if version.options.favourable == "high" else "high"
    ranking = ranking_of(version, label, None)
    try:
        found = ranked_rules(version, ranking, measure(store, version, ranking))
    except Problem as problem:
        if problem.code != "data_not_kept":
            raise
        return None
    return found | {"rules": found["rules"][:MOST_RULES]}


def _protected(store: Store, version: LoadedVersion) -> Entry | None:
    """Compare each protected column's groups: on the holdout, or else on the training rows."""
    if not (options := version.options).protected:
        return None
    held_out = held_out_cells(store, version)
    if (table := kept_cells(store, version) if held_out is None else held_out) is None:
        return None
    judged, columns = judge(version, table, options.absent or "missing", []), list[Entry]()
    for name in options.protected:
        try:
            columns.append({"name": name} | by_group(judged, _parts(judged, name)))
        except Problem as problem:
            if problem.code != "too_many_groups":
                raise
            columns.append({"name": name, "groups": None})
    return {"is_held_out": held_out is not None, "rows": len(judged.rows), "columns": columns}


def _parts(judged: Judged, name: str) -> Parts:
    """Part the rows by a column's values, or into bands if it has many numbers or dates."""
    codes = judged.version.options.categorical
    if len(judged.table.column(name).distinct[0]) > _MANY_VALUES and name not in codes:
        with suppress(Problem):
            return parts_of(judged, name, _BANDS)
    return parts_of(judged, name, None)
