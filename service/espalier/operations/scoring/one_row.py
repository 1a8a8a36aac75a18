"""One plain row of JSON, answered from what is remembered of its leaf.

Anything that might need a warning, a refusal or a further option gives None, and is left to the
general path. Where both can answer, they give the same bytes.
"""

import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import orjson

from espalier.contract.limits import limits
from espalier.contract.options import ExplainOptions, ScoreOptions
from espalier.contract.problems import Notice
from espalier.operations.scoring.batches import is_brief
from espalier.operations.scoring.explain import shared_explanation
from espalier.operations.scoring.forecasts import exposure_of
from espalier.operations.scoring.outputs import Entry, written
from espalier.operations.scoring.score import prediction_fields, row_answers, takes_positions
from espalier.store.version import LoadedVersion
from espalier.tables.formats.required_features import Columns, as_objects
from espalier_engine.data.schema import Feature
from espalier_engine.explanation.wording import value_text
from espalier_engine.routing.one_row import NOT_PLAIN, RowRouter, leaf_of
from espalier_engine.runtime.arrays import Floats

# Apart from id and subject, these choose the version or bear only on cells that are not plain.
QUICK_OPTIONS = frozenset(
    {"model", "version", "record", "id", "subject"}
    | {"absent", "strict", "decimal", "date_order", "last_year"}
)

_BLANK = secrets.token_hex(16)  # No name or level holds it.


class Scorer:
    """How a version answers under some options. It holds no version, so one can be unloaded."""

    def __init__(self, version: LoadedVersion, options: ScoreOptions, columns: Columns) -> None:
        self._encoder, self._model = version.encoder, version.model
        by_position = version.feature_names if takes_positions(version, options) else None
        self._names = columns, by_position
        self._ids = options.id_columns if options.id else []
        self._is_explained = isinstance(options, ExplainOptions)
        self._exposure = exposure_of(version)
        self._router: RowRouter | None = None
        self._columns: Columns = None  # Of the last row, if it was an array.
        self.can_answer = (
            is_brief(version, 1, options)
            and version.cells_per_row <= limits().max_cells
            and version.facts.depth * self._is_explained <= limits().max_explained_steps
            and not (version.training.library and (options.strict or version.options.strict))
        )

    def answer(
        self, version: LoadedVersion, rows: bytes, notices: list[Notice], decision: str | None
    ) -> tuple[bytes, Any] | None:
        """Return the answer to a list of one row, and the row's own answer for its record."""
        if (router := self._router) and (leaf := leaf_of(rows, router)) != NOT_PLAIN:
            fields, entry = self._at_leaf(version, leaf, router.values)
        elif (line := self._read(rows)) is None:
            return None
        elif self._model.has_leaves:
            fields, entry = self._at_leaf(version, leaf := self._model.answer(line)[1].item(), line)
        else:
            fields = prediction_fields(version, *(given := self._model.answer(line)))
            entry = row_answers(version, *given)[0] if decision else {}
        if entry is None:
            return None
        if self._exposure:
            if (exposure := self._exposure.plain_in(self.as_object(rows))) is None:
                return None
            if exposure:
                rate = self._model.tree.value[leaf] if self._model.has_leaves else given[2]
                fields, entry = self._expecting(fields, entry, rate.item() * exposure[0])
        answer = {**fields, "warnings": notices}
        if self._ids:
            cells = orjson.loads(self.as_object(rows))
            if any(type(cells.get(name)) not in (str, int) for name in self._ids):
                return None
            answer["ids"] = {name: [cells[name]] for name in self._ids}
        if decision:
            answer["decisions"] = [decision]
        if self._is_explained:
            answer["explanations"] = [entry]
        return orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY), entry

    def as_object(self, rows: bytes) -> bytes:
        """The row that was just answered, with a name for each cell."""
        return as_objects(rows, self._columns)[0]

    def _expecting(self, fields: Entry, entry: Any, claims: float) -> tuple[Entry, Any]:
        """Add `expected` to an answer, and to the row's entry, which may be written already."""
        if not self._is_explained:
            fields = {**fields, "expected": [claims]}
        if entry:
            text = b'%b,"expected":%b}' % (orjson.dumps(entry)[:-1], orjson.dumps(claims))
            entry = orjson.Fragment(text)
        return fields, entry

    def _at_leaf(self, version: LoadedVersion, leaf: int, line: Floats) -> tuple[Entry, Any]:
        if not self._is_explained:
            return version.remembered(_prediction, leaf)
        return version.heading, version.remembered(_Explanation, leaf, version.facts.depth).of(line)

    def _read(self, rows: bytes) -> Floats | None:
        """Read a plain row that the router cannot, and have the router expect its form."""
        encoder, model = self._encoder, self._model
        table = encoder.feature_decoder.scan(rows, self._names, most=1)
        if table is None or encoder.doubtful(table.values):
            return None
        if model.has_leaves and (self._router is None or self._router.form is not table.form):
            router = model.routers[0]
            self._router = RowRouter.of(router, table.form, encoder.ranges, encoder.is_complete)
        self._columns = table.columns
        return table.values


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

    def of(self, row: Floats) -> orjson.Fragment | None:
        """Fill the blanks from a row, or return None if it meets a gap."""
        line = row.tolist()[0]
        fillings: list[bytes] = []
        for column, spell in self._blanks:
            if (value := line[column]) != value:
                return None
            fillings += spell(value)
        return orjson.Fragment(self._text % tuple(fillings))


def _spelled(feature: Feature, value: float) -> tuple[bytes, bytes]:
    """A value in JSON, and as a sentence has it."""
    if feature.type == "number" and 1e-4 <= abs(value) < 1e16:  # Neither then has an exponent.
        return (text := orjson.dumps(value)), text.removesuffix(b".0")
    observed = feature.decode(value)
    return orjson.dumps(observed), orjson.dumps(value_text(feature, observed))[1:-1]
