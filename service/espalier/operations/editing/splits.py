"""A split as a caller states it, and as the engine holds it."""

from typing import cast

import numpy as np

from espalier.contract.editing import AskedSplit
from espalier.contract.problems import Problem, did_you_mean, listed, shown
from espalier.contract.version import Split
from espalier.operations.scoring.policy import find_feature
from espalier.operations.scoring.rules import split_entry
from espalier.tables.cells.cells import DATES, NUMBERS, Kind, cell_text, level_key, read_cell
from espalier.tables.cells.table import Names
from espalier_engine.data.schema import Feature, Label
from espalier_engine.editing.editor import Place
from espalier_engine.explanation.wording import value_text
from espalier_engine.growth.presets import for_presets
from espalier_engine.model.model import Model
from espalier_engine.trees.splits import Splits
from espalier_engine.trees.steps import Multiples
from espalier_engine.trees.tree import Tree


def invalid(node: int, complaint: str) -> Problem:
    return Problem("invalid_edit", f"Node {node}: {complaint}")


def stump_of(asked: AskedSplit, place: Place) -> Tree:
    """Give a node the split that was asked for, and refuse one that leaves a side empty."""
    schema, candidates = place.study.dataset.schema, place.candidates
    feature = schema.features[index := find_feature(asked.feature, schema, "split")]
    name, has_threshold = shown(feature.name), "threshold" in asked.model_fields_set
    if asked.missing and place.study.recipe.growth.missing == "surrogate":
        raise invalid(place.id, "this version places gaps by surrogates. Leave out missing.")
    if asked.levels is not None:
        if feature.type != "category" or has_threshold:
            raise invalid(place.id, f"give {name} a threshold or levels, as its type takes.")
        codes = [_level(feature, each, place.id) for each in asked.levels]
        goes_left = np.isin(np.arange(len(feature.levels)), codes)
        if feature.takes_subsets:
            split = candidates.on_levels(index, goes_left)
        elif goes_left[: goes_left.sum()].all() and codes:
            split = candidates.at_threshold(index, max(codes))
        else:
            raise invalid(place.id, f"{name} is ordered, so only its lowest levels can go left.")
    elif has_threshold and asked.threshold is None and feature.takes_subsets:
        split = candidates.on_levels(index, np.ones(len(feature.levels), np.bool_))
    elif has_threshold:
        split = candidates.at_threshold(index, _threshold(feature, asked.threshold, place.id))
        _require_step(split, place)
    elif best := candidates.best_split(index):
        split = best
    else:
        raise invalid(
            place.id,
            f"{name} has no cut here that gains anything within the version's options. "
            f"{_held(place, index)} Choose another feature, or give the cut yourself.",
        )
    if asked.missing:
        gaps = {"gaps_right": np.array([asked.missing == "right"]), "saw_gaps": np.array([True])}
        stump = candidates.stump(split._replace(**gaps))
    else:
        is_searched = asked.levels is None and not has_threshold
        stump = candidates.stump(split) if is_searched else candidates.with_gaps_placed(split)
    if len(stump) == 1 or not (asked.missing or _parts_values(stump, place, index, asked)):
        raise invalid(
            place.id,
            f"this split of {name} sends all {len(place.rows):,} rows one way"
            f"{'' if len(stump) == 1 else ', but for its gaps'}. {_held(place, index)} "
            "Choose a cut that leaves rows on both sides.",
        )
    return stump


def _require_step(split: Splits, place: Place) -> None:
    """A person may cut between the steps, unless surrogates are found on the rounded values."""
    steps = for_presets(place.study.recipe.growth).steps
    step = steps[split.feature[0]] if steps else 0
    if step and Multiples(step).above(split.threshold) != split.threshold:
        raise invalid(place.id, f"with steps and surrogates, cut at a multiple of {step:g}.")


def _parts_values(stump: Tree, place: Place, feature: int, asked: AskedSplit) -> bool:
    """Whether a stated threshold lies among the values, so that not only gaps fill a side."""
    column, threshold = place.candidates.column(feature), stump.splits.threshold[0]
    return asked.threshold is None or bool(
        (column <= threshold).any() and (column > threshold).any()
    )


def _held(place: Place, index: int) -> str:
    """Say what values a node has of a feature."""
    feature, column = place.study.dataset.schema.features[index], place.candidates.column(index)
    values = [feature.decode(each) for each in np.unique(column[~np.isnan(column)]).tolist()]
    if len(values) < 2 or feature.takes_subsets:
        return f"Its rows have only {listed(values, 10) or 'gaps'}."
    low, high = (value_text(feature, each) for each in (values[0], values[-1]))
    return f"Its rows run from {low} to {high}."


def _level(feature: Feature, label: Label, node: int) -> int:
    levels = Names(feature.levels, level_key)
    if (match := levels.match(text := cell_text(label))) is None:
        hint = did_you_mean(text, feature.levels) or f" It has {listed(feature.levels, 10)}."
        raise invalid(node, f"{shown(feature.name)} has no level {shown(label)}.{hint}")
    return levels.position[match]


def _threshold(feature: Feature, given: float | str | None, node: int) -> float:
    if given is None:
        return np.inf
    if feature.takes_subsets:
        raise invalid(node, f"{shown(feature.name)} is a category. Give the levels that go left.")
    if feature.ordered:
        return _level(feature, given, node)
    kind, value = read_cell(given) if isinstance(given, str) else (Kind.NUMBER, given)
    kinds = DATES if feature.type == "date" else (*NUMBERS, *[Kind.CLOCK] * feature.is_clock)
    if kind not in kinds or not np.isfinite(value):
        example = "2025-04-03" if feature.type == "date" else "1500.5"
        raise invalid(
            node,
            f"{shown(feature.name)} is a {feature.type}, and the threshold is {shown(given)}. "
            f"Write it as {example}.",
        )
    return value + 0.0


def stated(model: Model, split: int) -> Split:
    """A model's split, in the form in which an edit would ask for it."""
    entry = split_entry(model, split)
    names = ["feature", "threshold", "levels"]
    if model.tree.surrogates is None and model.tree.splits.saw_gaps[split]:
        names.append("missing")
    return cast(Split, {name: entry[name] for name in names if name in entry})
