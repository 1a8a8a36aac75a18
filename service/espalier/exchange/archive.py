"""Reading Espalier's own file from another server, which unlike the store's is not trusted."""

import io
import zipfile
from dataclasses import asdict
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from espalier.contract.limits import check_unpacked
from espalier.contract.problems import Notice
from espalier.contract.training_options import VersionOptions
from espalier.contract.version import Pruning, ScoresOfVersion
from espalier.operations.scoring.policy import settle_policy
from espalier.operations.training.publishing import version_of
from espalier.store.packing import unpack
from espalier.store.version import LoadedVersion, Training
from espalier_engine.data.baseline import Baseline
from espalier_engine.data.schema import Schema
from espalier_engine.metrics.scores import ClassScores
from espalier_engine.runtime.arrays import Floats
from espalier_engine.training.follow_up import FollowUp, first_rows
from espalier_engine.training.shaping import Shaping
from espalier_engine.trees.tree import Tree


class _Kept(TypedDict):
    """The facts that cannot be worked out again from the model."""

    dataset: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None
    metrics: ScoresOfVersion
    pruning: Pruning | None
    shrinkage: Annotated[float, Field(ge=0)]
    seconds: dict[str, float]
    warnings: list[Notice]


def read_archive(body: bytes, name: str) -> LoadedVersion:
    check_unpacked(sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(body)).infolist()))
    version = unpack(body, name, None, with_grown=True)
    facts, training = version.facts, version.training
    options = VersionOptions(**vars(version.options))
    TypeAdapter(Schema).validate_python(asdict(version.model.schema))
    TypeAdapter(Training).validate_python(vars(training))
    TypeAdapter(_Kept).validate_python(vars(facts), strict=True)
    if not _is_consistent(version, options):
        raise ValueError("its parts do not agree with each other, or with its digest")
    lineage = None, facts.dataset, version.set_aside
    return version_of(name, version.fit, options, training, facts.warnings, facts.seconds, *lineage)


def _is_consistent(version: LoadedVersion, options: VersionOptions) -> bool:
    model, schema, training = version.model, version.model.schema, version.training
    fit, later = version.fit, version.fit.forward.scores
    names = [feature.name for feature in schema.features]
    return (
        settle_policy(options, schema)[0] == model.decision
        and model.digest() == version.facts.digest
        and (options.kind == "tree") == model.has_leaves
        and (options.kind == "scorecard") == model.has_points
        and names == sorted(set(names)) == sorted(options.features or ())
        and len(training.profiles) in (0, len(names))
        and np.shape(training.class_weights) == (schema.width,)
        and all(bool(each.levels) == (each.type == "category") for each in schema.features)
        and not (model.has_leaves and any(each.has_other for each in schema.features))
        and min(training.one_row, *training.class_weights) > 0
        and all(map(_are_sound, (fit.validation.scores, fit.fitted, later)))
        and (later is None or fit.forward.metrics is not None)
        and all(0 <= at < len(names) for each in training.one_hot for at in each.features)
        and _are_alike(fit.curve, ())
        and _has_sound_holdout(version, options)
        and _has_sound_rate(version, options)
        and _has_sound_survival(version)
        and (fit.shaping is None or _is_shaping_of(fit.shaping, version.grown))
    )


def _has_sound_rate(version: LoadedVersion, options: VersionOptions) -> bool:
    """Check what a prediction is said to be of, which the digest does not cover."""
    schema = version.model.schema
    stated = options.exposure, options.event_column
    if any((each.exposure, each.event and each.event.name) != stated for each in schema.targets):
        return False
    if stated == (None, None):
        return True
    is_one_count = not (schema.several or schema.has_classes) and schema.target.is_count
    return None in stated and is_one_count and (version.model.has_leaves or stated[1] is None)


def _has_sound_survival(version: LoadedVersion) -> bool:
    target, follow_up = version.model.schema.targets[0], version.fit.follow_up
    if target.event is None or target.baseline is None or follow_up is None:
        return target.event is None and target.baseline is None and follow_up is None
    knots, hazards = np.array([target.baseline.knots, target.baseline.hazards])
    rows = int(version.model.support[0])
    return (
        len(knots) > 1
        and knots[0] == hazards[0] == 0
        and bool((np.diff(knots) > 0).all() and (np.diff(hazards) >= 0).all() and hazards[1] > 0)
        and target.baseline.instant > 0
        and all(_is_like(each, True, rows) for each in (follow_up.times, follow_up.weights))
        and follow_up.has_event.dtype == np.bool_
        and follow_up.has_event.shape == (rows,)
        and bool((follow_up.weights > 0).all())
        and all(
            _adds_up(tree, rows) and _is_drawn_from(tree, follow_up, target.baseline)
            for tree in (version.model.tree, version.grown)
        )
    )


def _is_drawn_from(tree: Tree, follow_up: FollowUp, baseline: Baseline) -> bool:
    """Whether the rows behind each leaf's curve have its events, and those expected of it."""
    times, has_event, weights = follow_up
    first, leaves = first_rows(tree), np.flatnonzero(~tree.is_split)
    leaves = leaves[np.argsort(first[leaves])]
    by_row = weights * [has_event, baseline.exposure(times, has_event)]
    expected = tree.statistics.weight[leaves]
    stated = [tree.statistics.observed[leaves, 0] * expected, expected]
    found = np.add.reduceat(by_row, first[leaves], axis=1)
    return np.allclose(found, stated, rtol=1e-7, atol=1e-12 * expected.sum())


def _adds_up(tree: Tree, total: int) -> bool:
    rows = tree.statistics.counts[:, 0].astype(np.int64)
    return bool(rows[0] == total and (rows > 0).all() and (tree.summed(rows) == rows).all())


def _is_like(numbers: Floats | None, is_wanted: bool, count: int) -> bool:
    if numbers is None or not is_wanted:
        return numbers is None and not is_wanted
    is_sound = numbers.dtype == np.float64 and numbers.shape == (count,)
    return is_sound and _are_amounts(numbers)


def _are_amounts(numbers: Floats) -> bool:
    return bool((np.isfinite(numbers) & (numbers >= 0)).all())


def _is_shaping_of(shaping: Shaping, grown: Tree) -> bool:
    fixed, is_same = shaping.fixed, np.array_equal(shaping.tree.ids, grown.ids)
    return is_same and fixed.dtype == np.int32 and fixed.ndim == 1


def _has_sound_holdout(version: LoadedVersion, options: VersionOptions) -> bool:
    """Check what indexes something. Making a dataset of the rows checks their outcomes."""
    model, sample = version.model, version.facts.samples["holdout"]
    if version.set_aside is None or options.holdout is None or sample is None:
        return version.set_aside is None and options.holdout is None and sample is None
    places, rows, _ = version.set_aside
    if rows is None:
        return False
    count = len(rows.outcomes(model.schema))
    routed, target = count * model.has_leaves, model.schema.targets[0]
    return (
        count == sample["rows"]
        and places.dtype == np.uint8
        and places.ndim == 1
        and [each.dtype for each in rows[:5]] == [np.float64] * 2 + [np.int64] * 2 + [np.float64]
        and _is_like(rows.exposure, target.is_rate, count)
        and _is_like(rows.times, target.event is not None, count)
        and (rows.weights.shape, rows.nodes.shape) == ((count,), (routed,))
        and rows.values.shape == (count - routed, model.schema.width)
        and rows.groups.shape in ((0,), (count,))
        and bool(np.isfinite(rows.values).all() and np.isfinite(rows.weights).all())
        and bool(((rows.groups >= 0) & (rows.groups < 2 * count)).all())
        and (not routed or bool(np.isin(rows.nodes, np.flatnonzero(~version.grown.is_split)).all()))
    )


def _are_sound(scores: ClassScores | None) -> bool:
    return scores is None or (
        _are_alike(scores, (2,))
        and all(map(_are_amounts, scores))
        and np.allclose(scores.shares.sum(axis=1), 1)
    )


def _are_alike(pair: tuple[Floats, Floats] | None, row_shape: tuple[int, ...]) -> bool:
    return pair is None or all(
        each.dtype == np.float64 and each.shape == (len(pair[0]), *row_shape) for each in pair
    )
