"""Deciding, from a training column, what kind of feature it is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from espalier.contract.problems import Notice, Problem, listed, shown
from espalier.tables.cells.cells import GAPS, MARKERS, NUMBERS, Kind, cell_text, level_key
from espalier.tables.cells.reading import Reading
from espalier.tables.cells.table import Names
from espalier_engine.data.schema import Feature, FeatureType, Label
from espalier_engine.runtime.arrays import Floats

_MOSTLY = 0.9
_ID_ROWS, _ID_SHARE = 50, 0.95
_SEQUENCE_ROWS = 3


def infer_type(reading: Reading, notices: list[Notice]) -> FeatureType:
    column, filled = reading.column, np.count_nonzero(~reading.where(*GAPS))
    numbers, dates = reading.where(*NUMBERS), reading.where(Kind.DATE)
    if (padded := reading.where(Kind.PADDED)).any():
        if numbers.sum() > _MOSTLY * filled:
            message = (
                f"{shown(column.name)} holds {shown(column.cell(int(padded.argmax())))}, with a "
                "leading zero, so it is read as a category. If it is a number, drop such zeros."
            )
            notices.append(column.notice("leading_zeros", message, padded))
        return "category"
    if (numbers | dates | reading.where(Kind.AMBIGUOUS)).sum() > _MOSTLY * filled:
        reading.require_unambiguous()
    if numbers.sum() > _MOSTLY * filled or not filled:
        return "number"
    if dates.sum() > _MOSTLY * filled:
        return "date"
    if (numbers | dates).sum() >= (1 - _MOSTLY) * filled:
        message = (
            f"{shown(column.name)} mixes numbers or dates with other text, so it is read as a "
            "category. If the text means a gap, name it in missing_values."
        )
        notices.append(column.notice("mixed_column", message))
    return "category"


def stray_remedy(reading: Reading, *expected: Kind) -> str:
    """Word the remedy for the few cells that keep a column from being numbers or dates."""
    strays = np.flatnonzero(~reading.where(*expected, *GAPS))
    if not len(strays):
        return ""
    words = listed(reading.column.take(strays).cells.distinct()[0])
    return f"Correct {words}, list them in missing_values, or name the column in categorical."


def learn_feature(
    reading: Reading, feature_type: FeatureType, notices: list[Notice]
) -> tuple[Feature, Floats]:
    feature = Feature(
        reading.column.name, feature_type, missing_values=tuple(reading.missing_values)
    )
    if feature_type == "category":
        feature = replace(feature, levels=learn_levels(reading, notices))
        values, _ = reading.levels(Names(feature.levels, level_key))
    elif feature_type == "date":
        values = reading.dates(stray_remedy(reading, Kind.DATE))
    else:
        values = reading.numbers(notices, stray_remedy(reading, *NUMBERS))
    present = values[~np.isnan(values)]
    if feature_type != "category" and len(present):
        low, high = float(present.min()), float(present.max())
        spelling = reading.learn_spelling(feature_type == "date", notices)
        feature = replace(feature, low=low, high=high, spelling=spelling)
    if feature_type == "number" and _is_sequence(values):
        message = (
            f"{shown(feature.name)} holds consecutive integers, each once. If it numbers the rows, "
            "name it in ignore."
        )
        notices.append(reading.column.notice("sequence_column", message))
    return replace(feature, has_gaps=len(present) < len(values)), values


def learn_ordered(reading: Reading, levels: Sequence[Label]) -> tuple[Feature, Floats]:
    column, texts = reading.column, tuple(map(cell_text, levels))
    if "" in texts or len(set(texts)) < len(texts):
        raise Problem("invalid_option", f"ordered: list each level of {shown(column.name)} once.")
    values, unknown = reading.levels(Names(texts, level_key))
    if unknown.any():
        remedy = "Add it to the levels in ordered, or to missing_values."
        raise column.problem("invalid_cell", unknown, "has no place in the order", remedy)
    gaps, declared = bool(np.isnan(values).any()), tuple(reading.missing_values)
    feature = Feature(
        column.name, "category", texts, has_gaps=gaps, missing_values=declared, ordered=True
    )
    return feature, values


def learn_levels(reading: Reading, notices: list[Notice]) -> tuple[str, ...]:
    column, levels = reading.column, sorted(set(reading.texts[0]) - {""})
    if (lowered := {level.lower() for level in levels}) <= {"true", "false"}:
        return tuple(sorted(lowered))
    if markers := [level for level in levels if level.lower() in MARKERS]:
        message = (
            f"In {shown(column.name)}, {listed(markers)} is kept as a level. If it means a gap, "
            "name it in missing_values."
        )
        notices.append(column.notice("na_as_level", message, reading.where(Kind.MARKER)))
    if alike := [names for names in Names(levels, level_key).alike.values() if len(names) > 1]:
        message = (
            f"In {shown(column.name)}, {listed(alike[0])} look alike but are kept apart. "
            "If they are one level, spell them one way."
        )
        notices.append(column.notice("similar_levels", message))
    return tuple(levels)


def is_identifier(reading: Reading) -> bool:
    texts, codes = reading.texts
    filled = np.count_nonzero(np.array([bool(text) for text in texts])[codes])
    return bool(filled >= _ID_ROWS and len(set(texts) - {""}) >= _ID_SHARE * filled)


def _is_sequence(values: Floats) -> bool:
    if len(values) < _SEQUENCE_ROWS or values.max() != values.min() + (len(values) - 1):
        return False
    return bool(values[0] % 1 == 0 and (np.diff(np.sort(values)) == 1).all())
