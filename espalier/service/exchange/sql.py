"""A tree as one SQL CASE expression."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from espalier.engine.explanation.conditions import Range
from espalier.engine.schema import Feature, Label, date_text
from espalier.service.exchange.branches import Branches, declared_gaps, level_test, spellings
from espalier.service.operations.outputs import typed_labels
from espalier.service.problems import Problem
from espalier.service.store.version import Version

DialectName = Literal["standard", "postgresql", "sqlite", "duckdb", "mysql"]


class _Dialect(NamedTuple):
    """How a name is quoted, and a column read as each type."""

    quote: str = '"'
    number: str = "{}"
    category: str = "CAST({} AS VARCHAR(4000))"
    date: str = "CAST({} AS TIMESTAMP)"


_WITH_NAN = _Dialect(
    number="NULLIF(CAST({} AS DOUBLE PRECISION), 'NaN')", category="CAST({} AS TEXT)"
)
_DIALECTS = {
    "standard": _Dialect(),
    "postgresql": _WITH_NAN,
    "duckdb": _WITH_NAN,
    # In double quotes, SQLite would take a column that is not there for a string.
    "sqlite": _Dialect("`", "{}", "CAST({} AS TEXT)", "strftime('%Y-%m-%d %H:%M:%f', {})"),
    # As bytes, since MySQL's usual collations ignore case and accents.
    "mysql": _Dialect(
        "`", "{}", "CAST(CONVERT({} USING utf8mb4) AS BINARY)", "CAST({} AS DATETIME(6))"
    ),
}
_AS_DIGITS = {"true": "1", "false": "0"}  # As SQLite and MySQL hold booleans.


def as_sql(
    version: Version, dialect: DialectName, output: Literal["prediction", "leaf"] | int
) -> str:
    """`output` may be the position of a class, for its probability."""
    model, writer = version.model, _Writer(dialect)
    results: np.ndarray
    if output == "leaf":
        results = model.tree.ids
    elif model.schema.several:
        raise Problem(
            "not_exportable", "One expression cannot give several targets. Ask for the leaf."
        )
    elif output == "prediction" and model.schema.has_classes:
        results = typed_labels(model.schema.target.classes)[model.decided[0]]
    else:
        results = model.tree.value[:, 0 if output == "prediction" else output]
    branches, values = Branches(model, writer.test, " OR ", " AND "), results.tolist()

    def case(node: int, indent: str) -> Iterator[str]:
        if not model.tree.is_split[node]:
            yield writer.literal(values[node])
            return
        yield "CASE"
        for condition, child in branches.chain(node):
            yield f"\n{indent}  " + ("ELSE " if condition is None else f"WHEN {condition} THEN ")
            yield from case(child, indent + "  ")
        yield f"\n{indent}END"

    heading = f"/* Model {version.name}, version {version.number}: {version.facts['digest']} */"
    if "\0" in (text := f"{heading}\n{''.join(case(0, ''))}\n"):
        raise Problem("not_exportable", "A name or level holds a NUL, which SQL cannot. Rename it.")
    return text


class _Writer:
    def __init__(self, dialect: DialectName) -> None:
        self._name, self._dialect = dialect, _DIALECTS[dialect]

    def literal(self, value: Label) -> str:
        if isinstance(value, float):  # With an exponent it is a double, and never a decimal.
            return repr(value) if "e" in repr(value) else f"{value!r}e0"
        if not isinstance(value, str):
            return str(value).upper()
        # What a backslash means depends on a setting in these two.
        if "\\" in value and self._name == "mysql":
            return f"_utf8mb4 X'{value.encode().hex()}'"
        if "\\" in value and self._name == "postgresql":
            return "E'" + value.replace("\\", "\\\\").replace("'", "''") + "'"
        return "'" + value.replace("'", "''") + "'"

    def test(self, feature: Feature, allowed: Range) -> list[str]:
        quote = self._dialect.quote
        name = f"{quote}{feature.name.replace(quote, 2 * quote)}{quote}"
        column = getattr(self._dialect, feature.type).format(name)
        if feature.levels:
            is_among, levels = level_test(feature, allowed)
            is_boolean = set(feature.levels) <= _AS_DIGITS.keys()
            levels = spellings(feature, levels) + [
                _AS_DIGITS[each] for each in levels if is_boolean
            ]
            if not levels:
                return ["1 = 0" if is_among else "1 = 1"]
            among = f"IN ({', '.join(map(self.literal, levels))})"
            return (
                [f"{column} {among}"] if is_among else [f"{name} IS NULL", f"{column} NOT {among}"]
            )
        for gap in declared_gaps(feature):
            column = f"NULLIF({column}, {self._value(feature, gap)})"
        tests = [f"{column} IS NULL"] * allowed.missing
        if allowed.has_no_value:
            return tests or ["1 = 0"]
        if allowed.up_to < math.inf:
            return [*tests, f"{column} <= {self._value(feature, allowed.up_to)}"]
        if allowed.above > -math.inf:
            return [*tests, f"{column} > {self._value(feature, allowed.above)}"]
        return [*tests, f"{column} IS NOT NULL"]

    def _value(self, feature: Feature, value: float) -> str:
        if feature.type == "number":
            return self.literal(value)
        text = date_text(value).replace("T", " ")
        text += "0000-00-00 00:00:00"[len(text) :]
        return f"'{(text + '.000')[:23]}'" if self._name == "sqlite" else f"TIMESTAMP '{text}'"
