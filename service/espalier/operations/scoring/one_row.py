"""The quick path: one plain row of JSON, answered from what is remembered of its leaf.

It returns None for anything that might need a warning, a refusal or a further option. The general
path then answers, and where both can, they give the same bytes.
"""

from typing import Any, NamedTuple

import numpy as np
import orjson

from espalier.contract.limits import limits
from espalier.contract.options import ExplainOptions, ScoreOptions
from espalier.operations.scoring.explain import plain_explanation
from espalier.operations.scoring.outputs import Entry, written
from espalier.operations.scoring.score import (
    prediction_fields,
    row_answers,
    takes_positions,
)
from espalier.store.version import LoadedVersion
from espalier.tables.formats.json_rows import JsonRows
from espalier.tables.formats.required_features import FeatureRows

# All but id and subject bear only on the version, or on cells that are not plain.
_OPTIONS = frozenset(
    {"model", "version", "record", "id", "subject"}
    | {"absent", "strict", "decimal", "date_order", "last_year"}
)


class OneRow(NamedTuple):
    table: FeatureRows
    fields: Entry  # Those of the answer that come before its warnings.
    ids: dict[str, list[Any]]
    explanation: Entry | None
    recorded: Any  # The row's answer as a record holds it, if it is to be recorded.


def answer_one(
    version: LoadedVersion, options: ScoreOptions, rows: JsonRows, is_recorded: bool
) -> OneRow | None:
    if (
        not options.model_fields_set <= _OPTIONS
        or (version.training.library and (options.strict or version.options.strict))
        or version.cells_per_row > limits().max_cells
    ):
        return None
    encoder, model = version.encoder, version.model
    by_position = version.feature_names if takes_positions(version, options) else None
    table = encoder.feature_decoder.decode(rows.text, rows.columns, by_position, most=1)
    if table is None or encoder.doubtful(table.values):
        return None
    if (ids := _ids(table, options) if options.id else {}) is None:
        return None
    answers, leaves, values = model.answer(table.values)
    if isinstance(options, ExplainOptions):
        if not model.has_leaves or version.facts.depth > limits().max_explained_steps:
            return None
        explanation = plain_explanation(version, leaves.item(), table.values[0].tolist())
        return (
            OneRow(table, version.heading, ids, explanation, explanation) if explanation else None
        )
    if model.has_leaves:
        fields, recorded = version.of_leaf(_ready, leaves.item())
    else:
        fields = prediction_fields(version, answers, leaves, values)
        recorded = is_recorded and row_answers(version, answers, leaves, values)[0]
    return OneRow(table, fields, ids, None, recorded)


def _ready(version: LoadedVersion, leaf: int) -> tuple[Entry, Any]:
    """A leaf's prediction in JSON: as an answer has it, and as a record does."""
    answers, leaves = version.model.at_nodes, np.array([leaf], np.uint32)
    fields = prediction_fields(version, answers, leaves, values := answers.value[leaves])
    (recorded,) = row_answers(version, answers, leaves, values)
    return {name: written(value) for name, value in fields.items()}, written(recorded)


def _ids(table: FeatureRows, options: ScoreOptions) -> dict[str, list[Any]] | None:
    row = orjson.loads(table.records()[0])
    ids = {name: [row.get(name)] for name in options.id_columns}
    return ids if all(type(cell) in (str, int) for (cell,) in ids.values()) else None
