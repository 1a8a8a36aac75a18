"""A version's answers to a table, beside the table's weights, clusters and outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from espalier.contract.options import Absent, ScoreOptions
from espalier.contract.problems import Notice, Problem, listed, shown
from espalier.operations.audit.risks import baselines_differ, exposure_in, on_baseline_of, totals_by
from espalier.operations.scoring.batches import answer_table
from espalier.operations.scoring.outputs import Entry, by_output
from espalier.operations.scoring.score import check_scored
from espalier.operations.training.table import LabelledTable, labelled_as
from espalier.store.version import LoadedVersion
from espalier.tables.cells.conventions import settled
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.table import CURL_HINT, Column, Table
from espalier.tables.cells.targets import read_weights
from espalier_engine.data.schema import Schema, label_text
from espalier_engine.metrics.intervals import Estimates, Grouping
from espalier_engine.metrics.uncertainty import with_intervals
from espalier_engine.model.decision import Answers, Scored
from espalier_engine.runtime.arrays import Flags, Floats, Indices, Ints

_EVEN_COVERAGE = 0.8


class Figure(NamedTuple):
    """A share or a mean in each group, with the rows' values that it is the mean of."""

    grouping: Grouping
    values: np.ndarray
    found: Estimates


@dataclass(frozen=True)
class Judged:
    version: LoadedVersion
    table: Table
    answers: Answers
    given: Indices  # Each row's place among the answers, which in one tree is its leaf.
    weights: Floats
    clusters: Ints | None
    sent: LabelledTable | None  # The rows that have an outcome, if any has.

    @property
    def schema(self) -> Schema:
        return self.version.model.schema

    @cached_property
    def rows(self) -> Ints:
        """The rows that count, which are those with any weight."""
        return np.flatnonzero(self.weights)

    @cached_property
    def known(self) -> Ints:
        """Those of them that have an outcome."""
        return self.sent.labelled.rows if self.sent else self.rows[:0]

    @cached_property
    def predicted(self) -> np.ndarray:
        """[target, row]: the position of a class, or a number."""
        answers = self.answers
        return (answers.decided if self.schema.has_classes else answers.value.T)[:, self.given]

    @cached_property
    def exposed_weights(self) -> Floats:
        """The weights of a mean prediction. A rate's include exposure, as its outcomes' do."""
        if not self.schema.targets[0].is_rate:
            return self.weights
        labelled = self.sent.labelled if self.sent else None
        return self.weights * exposure_in(self.table, self.version, labelled)

    def grouping(self, groups: Ints, size: int) -> Grouping:
        """Group all the table's rows."""
        return Grouping(groups, self.exposed_weights, size, clusters=self.clusters)

    def among_known(self, grouping: Grouping) -> Grouping:
        """The same groups, of just the rows that have an outcome."""
        assert self.sent
        groups, clusters = grouping.groups[self.known], self.clusters_of(self.known)
        return Grouping.of(self.sent.dataset, groups, grouping.size, clusters)

    def scored(self, rows: Ints) -> Scored:
        values, given = self.answers.value, self.given[rows]
        if len(rows) < len(values):  # Work then follows these rows, and not the whole table.
            return Scored(values[given], np.arange(len(rows)))
        return Scored(values, given)

    def clusters_of(self, rows: Ints) -> Ints | None:
        return None if self.clusters is None else self.clusters[rows]

    def metrics(self, among: Ints | None = None) -> Entry | None:
        """Score the rows with an outcome, or those at these places `among` them, if any."""
        rows = self.known if among is None else self.known[among]
        if not (self.sent and len(rows)):
            return None
        dataset = self.sent.dataset if among is None else self.sent.dataset.only(among)
        decision = self.answers.decision
        return with_intervals(self.scored(rows), dataset, decision, self.clusters_of(rows))

    def coverage(self, among: Flags | None = None) -> dict[str, float | None]:
        """For each class predicted of the first target, the share of rows that have an outcome."""
        known, rows = (at if among is None else at[among[at]] for at in (self.known, self.rows))
        if not (target := self.schema.targets[0]).classes:
            return {"all": len(known) / len(rows) if len(rows) else None}
        parts, wholes = (
            np.bincount(self.predicted[0, each], minlength=target.width).tolist()
            for each in (known, rows)
        )
        shares = (
            each / whole if whole else None for each, whole in zip(parts, wholes, strict=True)
        )
        return dict(zip(map(label_text, target.classes), shares, strict=True))

    def predictions_by(self, grouping: Grouping) -> list[list[Figure]]:
        """[target][class]: the share that is predicted in each group, or the mean prediction."""
        return _figures(grouping, self.schema, self.predicted)

    def outcomes_by(self, grouping: Grouping) -> list[list[Figure]]:
        """Likewise of the outcomes. `grouping` is of all the table's rows."""
        assert self.sent
        return _figures(self.among_known(grouping), self.schema, self.sent.dataset.targets)

    def totals_by(self, grouping: Grouping) -> dict[str, list[Any]]:
        """The two totals behind each group's observed rate, if the outcomes are rates."""
        return totals_by(self.among_known(grouping), self.sent.dataset) if self.sent else {}

    def by_another(
        self, version: LoadedVersion, absent: Absent | None, notices: list[Notice]
    ) -> Self:
        """The same rows, weights, clusters and outcomes, with another version's answers."""
        answers, given = _answer(version, self.table, absent, notices)
        if (sent := self.sent) and baselines_differ(self.version, version):
            dataset = on_baseline_of(version, sent.dataset)
            sent = replace(sent, labelled=sent.labelled._replace(dataset=dataset))
        return replace(self, version=version, answers=answers, given=given, sent=sent)


def judge(
    version: LoadedVersion, table: Table, absent: Absent | None, notices: list[Notice]
) -> Judged:
    """Score a table whose columns are named, and read what it has of the version's other roles."""
    answers, given = _answer(version, table, absent, notices)
    weights = _weights(table, version, notices)
    if not (len(table) if weights is None else weights.any()):
        raise Problem("empty_table", f"The table has no rows with any weight. {CURL_HINT}")
    sent = _labelled(table, version, absent, weights is not None, notices)
    weights = np.ones(len(table)) if weights is None else weights
    return Judged(version, table, answers, given, weights, _clusters(table, version, notices), sent)


def is_even(coverage: dict[str, float | None]) -> bool:
    """Whether outcomes are known about as often for each predicted class."""
    shares = [each for each in coverage.values() if each is not None]
    return min(shares) >= _EVEN_COVERAGE * max(shares)


def laid_out(schema: Schema, figures: list[list[Figure]]) -> tuple[list[Any], list[Any]]:
    """Return each group's share of each class, or its mean, and then their intervals."""
    means, ranges = [], []
    for of_target in figures:
        found = np.array([each.found for each in of_target])
        found = (found if schema.has_classes else found[0]).T  # [group, mean or low or high, class]
        means.append(found[:, 0].tolist())
        ranges.append(np.moveaxis(found[:, 1:], 1, -1).tolist())
    return each_group(schema, means), each_group(schema, ranges)


def each_group(schema: Schema, by_target: Sequence[Sequence[Any]]) -> list[Any]:
    """Turn [target][group] into an entry for each group."""
    return [by_output(schema, each) for each in zip(*by_target, strict=True)]


def _figures(grouping: Grouping, schema: Schema, outcomes: np.ndarray) -> list[list[Figure]]:
    if not schema.has_classes:
        return [[Figure(grouping, line, grouping.numbers(line))] for line in outcomes]
    return [
        [Figure(grouping, line == k, grouping.shares(line == k)) for k in range(target.width)]
        for target, line in zip(schema.targets, outcomes, strict=True)
    ]


def _answer(
    version: LoadedVersion, table: Table, absent: Absent | None, notices: list[Notice]
) -> tuple[Answers, Indices]:
    options = ScoreOptions(model=version.name, absent=absent)
    check_scored(version, table, options, len(table))
    answers, given, warnings = answer_table(version, table, options)
    notices += warnings
    return answers, given


def _filled(table: Table, version: LoadedVersion, name: str) -> Column | None:
    column = table.find(name, {feature.name for feature in version.model.schema.features})
    return column if column is not None and any(Parsed(column).texts[0]) else None


def _weights(table: Table, version: LoadedVersion, notices: list[Notice]) -> Floats | None:
    if (name := version.options.weight) is not None:
        if (column := _filled(table, version, name)) is not None:
            return read_weights(settled(Parsed(column), version.spellings))
        message = f"Training had the weights {shown(name)}. This table has none, so each row is 1."
        notices.append(Notice(code="unweighted", message=message, column=name))
    return None


def _clusters(table: Table, version: LoadedVersion, notices: list[Notice]) -> Ints | None:
    """Number the values of the version's `group`. A row that has none stands alone."""
    if (name := version.options.group) is None:
        return None
    if (column := _filled(table, version, name)) is None:
        message = (
            f"Training had the groups {shown(name)}. This table has none, so its intervals take "
            "every row to be independent, and may be too narrow."
        )
        notices.append(Notice(code="ungrouped", message=message, column=name))
        return None
    texts, codes = Parsed(column).texts
    numbers = {text: number for number, text in enumerate(dict.fromkeys(["", *texts]))}
    clusters = np.array([numbers[text] for text in texts])[codes]
    return np.where(clusters > 0, clusters, len(numbers) + np.arange(len(table)))


def _labelled(
    table: Table,
    version: LoadedVersion,
    absent: Absent | None,
    is_weighted: bool,
    notices: list[Notice],
) -> LabelledTable | None:
    names = [target.name for target in version.model.schema.targets]
    if all(_filled(table, version, name) is None for name in names):
        message = f"The table has no {listed(names)}, so nothing is compared with outcomes."
        if version.training.library:
            message += " To name the outcome, import the model again with target."
        notices.append(Notice(code="unlabelled", message=message))
        return None
    sent = labelled_as(version, table, absent, version.model.features.tolist(), is_weighted)
    notices += sent.labelled.notices
    return sent
