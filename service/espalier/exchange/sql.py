"""A tree or a scorecard as one expression in SQL, or a tree as a condition for each leaf.

For a row that the database would misread, the expression is NULL and no condition holds.
"""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import Literal, NamedTuple
from unicodedata import combining, normalize

import numpy as np

from espalier.contract.problems import Problem
from espalier.exchange.arithmetic import score_of, turn_of, value_of
from espalier.exchange.branches import Branches, level_test
from espalier.exchange.headings import meaning_of, meaning_of_ticks, origin_of
from espalier.exchange.matching import declared_gaps, spellings
from espalier.operations.scoring.outputs import typed_labels
from espalier.store.version import LoadedVersion
from espalier.tables.cells.cells import MARKERS, level_key
from espalier.tables.cells.table import Names
from espalier_engine.data.schema import Feature, Label, Schema, date_text
from espalier_engine.explanation.conditions import Range, path_to, ways_to
from espalier_engine.model.model import Model
from espalier_engine.model.scorecard import Scorecard
from espalier_engine.trees.tree import Tree

DialectName = Literal["standard", "postgresql", "sqlite", "duckdb", "mysql"]
Output = Literal["prediction", "leaf", "score"]
Cases = Sequence[tuple[str | None, "str | Cases"]]  # Conditions and results. The last has none.


class _Dialect(NamedTuple):
    """How a name is quoted, and how a column of any type and collation is read."""

    quote: str
    number: str
    date: str  # In UTC. A plain cast would give a time that has a zone in the session's.
    text: str  # Without outer spaces.
    is_text: str | None = None
    exact: str = "{}"  # Text as it is compared.
    trimmed: str = "TRIM(TRAILING '{1}' FROM {0})"
    coerces: bool = False  # It makes something of text that it cannot read, where others fail.


_IN_UTC = (
    " THEN CAST(CAST({0} AS TIMESTAMP WITH TIME ZONE) AT TIME ZONE 'UTC' AS TIMESTAMP)"
    " ELSE CAST({0} AS TIMESTAMP) END"
)
_POSTGRESQL = _Dialect(
    quote='"',
    number="NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')",
    date="CASE WHEN CAST({0} AS TEXT) COLLATE \"C\" ~ '.*:.*([-+Z]|[A-Za-z]{{3}}).*'" + _IN_UTC,
    text=r"""BTRIM(CAST({0} AS TEXT) COLLATE "C", E' \t\r\n\u00a0')""",
    is_text="CAST(pg_typeof({0}) AS TEXT) ~ 'text|char'",
)
_DIALECTS = {
    "standard": _Dialect(
        quote='"',
        number="CASE WHEN {0} - {0} = 0 THEN CAST({0} AS DOUBLE PRECISION) END",  # Not for NaN.
        date="CASE WHEN "
        + " OR ".join(f"CAST({{0}} AS VARCHAR(64)) LIKE '%:%{each}%'" for each in "+-")
        + _IN_UTC,
        text="TRIM(CAST({0} AS VARCHAR(4000)))",
    ),
    "postgresql": _POSTGRESQL,
    "duckdb": _POSTGRESQL._replace(
        text=r"""TRIM(CAST({0} AS TEXT) COLLATE "C", E' \t\r\n' || CHR(160))""",
        is_text="typeof({0}) = 'VARCHAR'",
    ),
    "sqlite": _Dialect(
        quote="`",  # In double quotes, it would take a column that is not there for a string.
        number="CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END",
        # Its functions round to the millisecond, so the fraction goes past them.
        date="(datetime(substr({0}, 1, 19) || ltrim(substr({0}, 20), '.0123456789'))"
        " || substr(printf('%.9f', '0' || substr({0}, 20)), 2, 7))",
        text="TRIM({0}, CHAR(32, 9, 13, 10, 160))",  # A function's result has no collation.
        is_text="typeof({0}) = 'text'",
        trimmed="RTRIM({0}, '{1}')",
        coerces=True,
    ),
    "mysql": _Dialect(
        quote="`",
        number="IF(CONVERT({0} USING utf8mb4) REGEXP '^ *[-+]?[0-9]*[.]?[0-9]+[.]?"
        "([eE][-+]?[0-9]+)?[[:space:]]*$', {0} + 0e0, NULL)",
        # Only JSON tells a TIMESTAMP, which follows the session's zone, from a DATETIME.
        date="CAST(CASE WHEN JSON_TYPE(JSON_EXTRACT(JSON_ARRAY({0}), '$[0]')) = 'TIMESTAMP'"
        " THEN TIMESTAMPADD(MICROSECOND, UNIX_TIMESTAMP({0}) * 1000000, '1970-01-01')"
        " WHEN CONCAT({0}) LIKE '%:%+%' OR CONCAT({0}) LIKE '%:%-%'"
        " THEN CONVERT_TZ(LEFT({0}, CHAR_LENGTH({0}) - 6), RIGHT({0}, 6), '+00:00')"
        " ELSE {0} END AS DATETIME(6))",
        text="REGEXP_REPLACE(CONVERT({0} USING utf8mb4), '^[[:space:]]+|[[:space:]]+$', '')",
        is_text="CHARSET({0}) <> 'binary'",
        exact="CAST({} AS BINARY)",  # Its usual collations ignore case and accents.
        coerces=True,
    ),
}
# MySQL would take each name in double quotes for a string. It alone runs this comment, and fails.
_NOT_FOR_MYSQL = "/*! For MySQL, export with dialect=mysql. */\n"
_NOT_FOR_MARIADB = "/*M! MariaDB cannot tell which dates follow its time zone. */\n"
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d*[1-9])?", re.ASCII)


def as_sql(version: LoadedVersion, dialect: DialectName, output: Output | int) -> str:
    """The expression for `output`, which may be the position of a class, for its probability."""
    model, writer = version.model, _Writer(dialect)
    remarks = [origin_of(version), *(meaning_of(version) if output == "prediction" else ())]
    if model.has_points or output == "score":
        cases = _of_card(model.card, writer, output)
        remarks += meaning_of_ticks(model.card)
    else:
        cases = _of_tree(model, writer, output)
    features = (model.schema.features[each] for each in model.features)
    guards = [(guard, "NULL") for feature in features for guard in writer.guards(feature)]
    heading = "".join(f"/* {each} */\n" for each in remarks)
    return _checked(f"{heading}{_refusals(model, dialect)}{_case([*guards, *cases])}\n")


def _of_tree(model: Model, writer: "_Writer", output: Output | int) -> Cases:
    tree = model.tree
    results: np.ndarray
    if output == "leaf":
        results = tree.ids
    elif model.schema.several:
        detail = "One expression cannot give several targets. Ask for the leaf."
        raise Problem("not_exportable", detail)
    elif output == "prediction" and model.schema.has_classes:
        results = typed_labels(model.schema.target.classes)[model.at_nodes.decided[0]]
    else:
        results = tree.value[:, output if isinstance(output, int) else 0]
    return writer.cases(tree, model.schema, results.tolist())


def _of_card(card: Scorecard, writer: "_Writer", output: Output | int) -> Cases:
    if output == "leaf":
        detail = "A scorecard has no one leaf for a row. Ask for its score or its prediction."
        raise Problem("not_exportable", detail)
    terms = [writer.whole_double(int(card.base_ticks))]  # A sum of integers could overflow.
    for tree, ticks in zip(card.trees, card.ticks, strict=True):
        terms.append(_case(writer.cases(tree, card.schema, list(map(int, ticks))), "    "))
    total = "(\n    " + "\n    + ".join(terms) + "\n  )"
    if output == "prediction" and card.schema.has_classes:
        (below, turn, above), labels = turn_of(card), typed_labels(card.schema.target.classes)
        low, high = map(writer.literal, labels[[below, above]].tolist())
        return [(f"{total} >= {turn}", high), (None, low)]
    score = score_of(card, total, writer.literal)
    position = output if isinstance(output, int) else 0
    result = score if output == "score" else value_of(card, score, position, writer.literal)
    # Like a CASE, it must stay whole within a larger expression.
    return [(None, result if result == total else f"({result})")]


def _case(cases: Cases, indent: str = "") -> str:
    if cases[0][0] is None:
        return str(cases[0][1])
    lines = ["CASE"]
    for condition, result in cases:
        text = result if isinstance(result, str) else _case(result, indent + "  ")
        lines.append(f"  ELSE {text}" if condition is None else f"  WHEN {condition} THEN {text}")
    return f"\n{indent}".join([*lines, "END"])


class LeafConditions:
    """Writes the condition that selects exactly the rows of a leaf."""

    def __init__(self, model: Model, dialect: DialectName) -> None:
        self._model, self._writer = model, _Writer(dialect)
        self._nodes = {name: node for node, name in enumerate(model.tree.ids.tolist())}
        self._refusals = _refusals(model, dialect).strip()
        self._branch = cache(self._writer.branches(model.tree, model.schema).condition)
        self._guards = cache(lambda at: list(self._writer.guards(model.schema.features[at])))

    def of(self, leaf_id: int) -> str:
        schema, tree, node = self._model.schema, self._model.tree, self._nodes[leaf_id]
        if tree.surrogates:  # A gap may take any of several ways, so the steps cannot be merged.
            path = []
            while node:
                path.append(node)
                node = int(tree.parent[node])
            tests = list(map(self._branch, path[::-1]))
            read = {at for child in path for way in ways_to(child, tree, schema) for at in way}
        else:
            region = path_to(node, tree, schema)[1]
            tests = [
                " OR ".join(self._writer.test(schema.features[at], region[at])) for at in region
            ]
            read = set(region)
        if guards := [guard for at in sorted(read) for guard in self._guards(at)]:
            tests.append(
                f"CASE {' '.join(f'WHEN {each} THEN 0' for each in guards)} ELSE 1 END = 1"
            )
        text = " AND ".join(f"({each})" for each in tests or ["1 = 1"])
        return _checked(f"{text} {self._refusals}".rstrip())


def _refusals(model: Model, dialect: DialectName) -> str:
    """The comments that fail in a database that would misread the rest."""
    has_dates = any(model.schema.features[each].type == "date" for each in model.features)
    if dialect == "mysql":
        return _NOT_FOR_MARIADB * has_dates
    return _NOT_FOR_MYSQL * (_DIALECTS[dialect].quote == '"')


def _checked(text: str) -> str:
    if "\0" in text:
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

    def whole_double(self, value: int) -> str:
        # PostgreSQL takes any literal for a decimal, and MySQL before 8.0.17 has no such cast.
        return f"{value}e0" if self._name == "mysql" else f"CAST({value} AS DOUBLE PRECISION)"

    def branches(self, tree: Tree, schema: Schema) -> Branches:
        return Branches(tree, schema, self.test, " OR ", " AND ")

    def cases(self, tree: Tree, schema: Schema, values: Sequence[Label], node: int = 0) -> Cases:
        """The cases that give each row its leaf's value."""
        return [
            (
                condition,
                self.cases(tree, schema, values, child)
                if tree.is_split[child]
                else self.literal(values[child]),
            )
            for condition, child in self.branches(tree, schema).chain(node)
        ]

    def test(self, feature: Feature, allowed: Range) -> list[str]:
        if feature.levels:
            return self._level_test(feature, allowed)
        column = self._read(feature, getattr(self._dialect, feature.type))
        for gap in declared_gaps(feature):
            column = f"NULLIF({column}, {self._value(feature, gap)})"
        tests = [f"{column} IS NULL"] * allowed.missing
        if allowed.has_no_value:
            return tests or ["1 = 0"]
        ends = {">": allowed.above, "<=": allowed.up_to}
        bounds = [
            f"{column} {operator} {self._value(feature, end)}"
            for operator, end in ends.items()
            if math.isfinite(end)
        ]
        return [*tests, " AND ".join(bounds) or f"{column} IS NOT NULL"]

    def guards(self, feature: Feature) -> Iterator[str]:
        """Conditions under which the database would misread a cell of this feature."""
        dialect, text = self._dialect, self._read(feature, self._dialect.text)
        if dialect.is_text is None:  # Nor has the standard a portable way to set a collation aside.
            for pair in (pair for each in _alike(feature) for pair in combinations(each, 2)):
                yield " AND ".join(f"{text} = {self.literal(level)}" for level in pair)
            return
        faults = [f"{text} NOT LIKE '____-__-__%'"] * (feature.type == "date")
        faults += [f"{text} LIKE '%.___'"] * (feature.spelling == ",")
        faults = [f"{self._read(feature, dialect.is_text)} AND {each}" for each in faults]
        if dialect.coerces and not feature.levels:
            faults.append(f"{self._read(feature, getattr(dialect, feature.type))} IS NULL")
        if faults:
            gaps = ", ".join(map(self.literal, sorted({"", *MARKERS, *feature.missing_values})))
            yield f"({' OR '.join(faults)}) AND LOWER({text}) NOT IN ({gaps})"

    def _read(self, feature: Feature, template: str) -> str:
        quote = self._dialect.quote
        return template.format(f"{quote}{feature.name.replace(quote, 2 * quote)}{quote}")

    def _level_test(self, feature: Feature, allowed: Range) -> list[str]:
        is_among, levels = level_test(feature, allowed)
        if not levels:
            return ["1 = 0" if is_among else "1 = 1"]
        text, trimmed = self._read(feature, self._dialect.text), self._dialect.trimmed.format
        if all(map(_PLAIN_NUMBER.fullmatch, feature.levels)):  # A decimal column pads with zeros.
            short = trimmed(trimmed(text, "0"), ".")
            texts = {f"CASE WHEN {text} LIKE '%.%' THEN {short} ELSE {text} END": levels}
        else:
            # Databases agree on LOWER only within ASCII, and a Turkish one not even on I.
            alike = {level for each in _alike(feature) for level in each}
            loose = [each for each in levels if each.isascii() and each not in alike]
            exact = set(levels).difference(loose)
            exact |= {each for each in loose if "I" in each and self._name == "standard"}
            texts = {
                f"LOWER({text})": [each.lower() for each in spellings(feature, loose)],
                text: list(spellings(feature, sorted(exact))),
            }
        tests = [
            f"{self._dialect.exact.format(column)} {'IN' if is_among else 'NOT IN'} "
            f"({', '.join(map(self.literal, dict.fromkeys(among)))})"
            for column, among in texts.items()
            if among
        ]
        return tests if is_among else [self._read(feature, "{} IS NULL"), " AND ".join(tests)]

    def _value(self, feature: Feature, value: float) -> str:
        if feature.type == "number":
            return self.literal(value)
        text = date_text(value).replace("T", " ")
        text += "0000-00-00 00:00:00"[len(text) :]
        return f"'{(text + '.000000')[:26]}'" if self._name == "sqlite" else f"TIMESTAMP '{text}'"


def _alike(feature: Feature) -> list[list[str]]:
    """The groups of levels that differ only in case, spacing or accents."""

    def bare(level: str) -> str:
        return "".join(each for each in normalize("NFD", level_key(level)) if not combining(each))

    return [each for each in Names(feature.levels, bare).alike.values() if len(each) > 1]
