"""One plain row of JSON, answered from what is remembered of its leaf.

Anything that might need a warning, a refusal or a further option gives None, and is left to the
general path. Where both can answer, they give the same bytes.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson

from espalier.contract.limits import limits
from espalier.contract.options import ExplainOptions, ScoreOptions
from espalier.operations.scoring.batches import is_brief
from espalier.operations.scoring.explain import shared_explanation
from espalier.operations.scoring.outputs import Entry, written
from espalier.operations.scoring.score import prediction_fields, row_answers, takes_positions
from espalier.store.version import LoadedVersion
from espalier.tables.formats.required_features import Columns, FeatureRows
from espalier_engine.data.schema import Feature
from espalier_engine.explanation.wording import value_text

# Apart from id and subject, these choose the version or bear only on cells that are not plain.
OPTIONS = frozenset(
    {"model", "version", "record", "id", "subject"}
    | {"absent", "strict", "decimal", "date_order", "last_year"}
)

_BLANK = secrets.token_hex(16)  # No name or level holds it.


@dataclass(frozen=True, eq=False)
class Question:
    """All that a request says apart from its row."""

    options: ScoreOptions
    columns: Columns


class OneRow(NamedTuple):
    table: FeatureRows
    before: Entry  # The answer's fields before its warnings.
    ids: dict[str, list[Any]] | None
    explanation: orjson.Fragment | None
    recorded: Any  # The row's answer as a record holds it.


def answer_one(version: LoadedVersion, question: Question, rows: msgspec.Raw) -> OneRow | None:
    is_fit, is_explained, by_position = version.remembered(_fit, question)
    encoder, model, options, ids = version.encoder, version.model, question.options, None
    if not is_fit:
        return None
    table = encoder.feature_decoder.decode(rows, question.columns, by_position, 1)
    if table is None or encoder.doubtful(table.values):
        return None
    if options.id and not (ids := _ids(table, options)):
        return None
    answers, leaves, values = model.answer(table.values)
    if is_explained:
        entry = version.remembered(_Explanation, leaves.item()).of(table.values.tolist()[0])
        return None if entry is None else OneRow(table, version.heading, ids, entry, entry)
    if model.has_leaves:
        fields, recorded = version.remembered(_prediction, leaves.item())
    else:
        fields = prediction_fields(version, answers, leaves, values)
        recorded = options.record and row_answers(version, answers, leaves, values)[0]
    return OneRow(table, fields, ids, None, recorded)


def _fit(version: LoadedVersion, question: Question) -> tuple[bool, bool, Columns]:
    """Whether the version can answer here, whether it explains, and its names for bare arrays."""
    options, is_explained = question.options, isinstance(question.options, ExplainOptions)
    is_fit = (
        is_brief(version, 1, options)
        and version.cells_per_row <= limits().max_cells
        and version.facts.depth * is_explained <= limits().max_explained_steps
        and not (version.training.library and (options.strict or version.options.strict))
    )
    return (
        is_fit,
        is_explained,
        version.feature_names if takes_positions(version, options) else None,
    )


def _ids(table: FeatureRows, options: ScoreOptions) -> dict[str, list[Any]] | None:
    row = orjson.loads(table.records()[0])
    ids = {name: [row.get(name)] for name in options.id_columns}
    return ids if all(type(cell) in (str, int) for (cell,) in ids.values()) else None


def _prediction(version: LoadedVersion, leaf: int) -> tuple[Entry, Any]:
    """A leaf's prediction in JSON: as an answer has it, and as a record does."""
    answers, leaves = version.model.at_nodes, np.array([leaf], np.uint32)
    fields = prediction_fields(version, answers, leaves, values := answers.value[leaves])
    (recorded,) = row_answers(version, answers, leaves, values)
    return {name: written(value) for name, value in fields.items()}, written(recorded)


class _Explanation:
    """A leaf's explanation in JSON, with two blanks in each step: the value, and it in words."""

    def __init__(self, version: LoadedVersion, leaf: int) -> None:
        (entry, steps), blank = shared_explanation(version, leaf), _BLANK.encode()
        path = [
            {**step.entry, "observed": orjson.Fragment(blank), "text": _BLANK.join(step.wording)}
            for step in steps
        ]
        self._text = (
            orjson.dumps({**entry, "path": path}).replace(b"%", b"%%").replace(blank, b"%b")
        )
        self._blanks: list[tuple[int, Callable[[float], tuple[bytes, bytes]]]] = [
            (step.column, partial(_spelled, step.feature)) for step in steps
        ]

    def of(self, line: list[float]) -> orjson.Fragment | None:
        """Fill the blanks from a row, or return None if it meets a gap."""
        fillings: list[bytes] = []
        for column, spell in self._blanks:
            if (value := line[column]) != value:
                return None
            fillings += spell(value)
        return orjson.Fragment(self._text % tuple(fillings))


def _spelled(feature: Feature, value: float) -> tuple[bytes, bytes]:
    if feature.type == "number" and 1e-4 <= abs(value) < 1e16:  # JSON then spells it as words do.
        return (text := orjson.dumps(value)), text.removesuffix(b".0")
    observed = feature.decode(value)
    return orjson.dumps(observed), orjson.dumps(value_text(feature, observed))[1:-1]
