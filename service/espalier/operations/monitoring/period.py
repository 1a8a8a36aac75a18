"""One version's decisions in one period, gathered a page at a time."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from espalier.contract.problems import Notice, Notices, Problem
from espalier.operations.audit.drift import drift_of
from espalier.operations.audit.risks import totals_by
from espalier.operations.monitoring.alerts import outcome_alerts
from espalier.operations.recorded.contents import Content, values_of
from espalier.operations.recorded.reading import as_recorded
from espalier.operations.recorded.risks import as_numbers
from espalier.operations.recorded.weights import recorded_weights
from espalier.operations.scoring.outputs import Entry, as_entries
from espalier.store.version import LoadedVersion
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.risks import Outcomes
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import label_text
from espalier_engine.metrics.intervals import Grouping
from espalier_engine.metrics.scores import ratios
from espalier_engine.metrics.uncertainty import with_intervals
from espalier_engine.model.decision import Scored
from espalier_engine.runtime.arrays import Floats, Ints

_SAMPLE_BYTES = 16 << 20


class Tally:
    """Keeps counts of all the decisions, a sample of their rows, and numbers for each outcome."""

    def __init__(self, version: LoadedVersion, sample: int) -> None:
        self._version, model = version, version.model
        self._target, self._sample = model.schema.targets[0], _Sample(sample)
        self._decisions, self._totals = 0, np.zeros(self._target.width)  # Of the predictions.
        self._at_nodes = np.zeros(len(model.tree) if model.has_leaves else 0, np.int64)
        self._known: list[tuple[np.ndarray, Floats, Floats, Ints]] = []

    def add(self, contents: list[Content], outcomes: list[bytes | None], notices: Notices) -> None:
        model, answers = self._version.model, self._answers(contents)
        if model.has_leaves:
            self._at_nodes += np.bincount(answers, minlength=len(model.tree))
        self._totals += self._as_lines(self._predicted(answers)).sum(axis=1)
        self._decisions += len(contents)
        self._sample.add(contents)
        if known := [row for row, each in enumerate(outcomes) if each is not None]:
            targets = self._targets(values_of(filter(None, outcomes)))
            roles = self._weights_and_groups([contents[row] for row in known], notices)
            self._known.append((answers[known], targets, *roles))

    def entry(self, notices: Notices) -> Entry:
        """Return the period's figures and alerts."""
        version, (drift, alerts) = self._version, self._drift(notices)
        entry: Entry = {"version": version.number, "decisions": self._decisions, "outcomes": 0}
        entry |= {"predicted": self._named(self._totals / self._decisions)}
        entry |= dict.fromkeys(("expected", "observed", "intervals", "metrics"))
        entry |= {"totals": None} if self._target.is_rate else {}
        entry |= {"coverage": self._coverage(np.empty(0)), "drift": drift}
        entry |= {"baseline": version.facts.scores}
        if self._known:
            entry |= self._of_outcomes()
            alerts += outcome_alerts(version, entry)
        return entry | {"alerts": alerts}

    def _answers(self, contents: list[Content]) -> np.ndarray:
        """Return each row's leaf, by position, or for an ensemble the values that it was given."""
        model = self._version.model
        if model.has_leaves:
            order = np.argsort(model.tree.ids)
            ids = [each.answer.leaf for each in contents]
            return order[np.searchsorted(model.tree.ids, ids, sorter=order)]
        if not model.schema.has_classes:
            values = values_of(each.answer.prediction for each in contents)
        else:
            values = values_of(each.answer.probabilities for each in contents)
            values = [[*chain(*each)] for each in values] if model.schema.several else values
        return np.array(values, np.float64).reshape(len(contents), -1)

    def _scored(self, answers: np.ndarray) -> Scored:
        model = self._version.model
        if model.has_leaves:
            return Scored(model.tree.value, answers)
        return Scored(answers, np.arange(len(answers)))

    def _predicted(self, answers: np.ndarray) -> np.ndarray:
        """Return the first target's number, or the position of its class."""
        (values, given), decision = self._scored(answers), self._version.model.decision
        own = values[:, : self._target.width]
        return (decision.classes(own) if self._target.classes else own[:, 0])[given]

    def _as_lines(self, outcomes: np.ndarray) -> np.ndarray:
        """Return a line of flags for each class, or the one line of numbers."""
        classes = np.arange(self._target.width)[:, None]
        return np.asarray(outcomes == classes) if self._target.classes else outcomes[None]

    def _named(self, figures: np.ndarray) -> Entry:
        names = [*map(label_text, self._target.classes)] or ["mean"]
        return dict(zip(names, figures.tolist(), strict=True))

    def _targets(self, outcomes: list[Any]) -> Floats:
        """Return the outcomes as numbers, [row, column]."""
        if self._target.is_rate:
            return as_numbers(self._target, outcomes)
        schema, lines = self._version.model.schema, []
        by_target = zip(*outcomes, strict=True) if schema.several else [outcomes]
        for target, line in zip(schema.targets, by_target, strict=True):
            positions = {label: place for place, label in enumerate(target.classes)}
            lines.append([positions[each] for each in line] if positions else line)
        return np.array(lines, np.float64).T

    def _weights_and_groups(self, contents: list[Content], notices: Notices) -> tuple[Floats, Ints]:
        """Read each row's weight and group. Without them it weighs 1, and is a group of its own."""
        options, size = self._version.options, len(contents)
        weights, groups = np.ones(size), np.zeros(size, np.int64)
        if options.weight is None and options.group is None:
            return weights, groups
        rows, stated = values_of(c.row for c in contents), [bytes(c.options) for c in contents]
        table, _ = as_recorded(rows, stated, (), [options.weight])
        # A recorded row cannot be corrected, so a bad cell must not stop the monitor.
        with suppress(Problem):
            if options.group is not None:
                texts, codes = Parsed(table.find(options.group)).texts
                groups = np.array(list(map(hash, texts)))[codes]  # That of a gap is 0.
        if options.weight is not None:
            weights = recorded_weights(table, self._version, options.weight, notices)
        return weights, groups

    def _coverage(self, predicted: np.ndarray) -> Entry:
        """Return the share of each predicted class, or of all rows, whose outcome is known."""
        if not self._target.classes:
            return {"all": len(predicted) / self._decisions}
        known = self._as_lines(predicted).sum(axis=1)
        return self._named(np.array(ratios(known, self._totals), object))

    def _counted(self, numbers: Floats, weights: Floats) -> Outcomes:
        """Return the outcomes that have any weight and exposure, as a dataset holds them."""
        found = Outcomes(np.arange(len(weights)), numbers.T, weights).only(weights > 0)
        if baseline := self._target.baseline:
            times, events = found.targets
            return found.over(baseline.exposure(times, events > 0), events)._replace(times=times)
        if self._target.is_rate:
            found = found.only(found.targets[1] > 0)
            return found.over(exposure=found.targets[1], counts=found.targets[0])
        return found

    def _of_outcomes(self) -> Entry:
        version, model = self._version, self._version.model
        answers, targets, weights, groups = map(np.concatenate, zip(*self._known, strict=True))
        entry = {"outcomes": len(answers), "coverage": self._coverage(self._predicted(answers))}
        counted = self._counted(targets, weights)
        if not (rows := counted.rows).size:
            return entry
        scored, clusters = self._scored(answers[rows]), _clusters(groups[rows])
        schema = replace(model.schema, features=())
        dataset = Dataset(schema, np.empty((0, len(rows))), *counted[1:])
        # Class weights shift the probabilities, and are no part of what was expected.
        expected = version.observed(np.arange(len(scored.values)), scored.values)
        expected = (scored.values if expected is None else expected)[:, : self._target.width]
        totals = np.bincount(scored.given, dataset.weights, len(expected))
        whole = Grouping.of(dataset, np.zeros(len(rows), np.int64), 1, clusters)
        if self._target.is_rate:
            (entry["totals"],) = as_entries(totals_by(whole, dataset))
        estimate = whole.shares if self._target.classes else whole.numbers
        observed = np.array([*map(estimate, self._as_lines(dataset.targets[0]))])[:, :, 0]
        return entry | {
            "expected": self._named(totals @ expected / totals.sum()),
            "observed": self._named(observed[:, 0]),
            "intervals": self._named(observed[:, 1:]),
            "metrics": with_intervals(scored, dataset, model.decision, clusters),
        }

    def _drift(self, notices: Notices) -> tuple[Entry, list[Notice]]:
        table, absent = as_recorded(
            values_of(self._sample.rows), self._sample.options, [self._version]
        )
        leaves = np.repeat(np.arange(len(self._at_nodes), dtype=np.uint32), self._at_nodes)
        found: list[Notice] = []
        drift = drift_of(self._version, table, np.arange(len(table)), leaves, absent, found)
        for each in (each for each in found if each["code"] != "drift"):
            # A row's place in the sample would tell nobody anything.
            notices.once(
                each | {"message": re.sub(r", row \d+", ", a recorded row", each["message"])}
            )
        return drift, [each for each in found if each["code"] == "drift"]


def _clusters(groups: Ints) -> Ints | None:
    """Number the groups, of which 0 stands for a row by itself."""
    if not groups.any():
        return None
    return np.unique(np.where(groups, groups, np.arange(len(groups))), return_inverse=True)[1]


class _Sample:
    """A uniform sample of rows: those that draw the lowest lots."""

    def __init__(self, size: int) -> None:
        self._size, self._random, self._lots = size, np.random.RandomState(0), np.empty(0)
        self._highest = 1.0
        self.rows, self.options = list[bytes](), list[bytes]()

    def add(self, contents: list[Content]) -> None:
        lots = self._random.random_sample(len(contents))
        drawn = np.flatnonzero(lots < self._highest)
        rows = self.rows + [bytes(contents[each].row) for each in drawn.tolist()]
        options = self.options + [bytes(contents[each].options) for each in drawn.tolist()]
        lots = np.concatenate([self._lots, lots[drawn]])
        order = np.argsort(lots)[: self._size]
        sizes = np.fromiter(map(len, rows), np.int64, len(rows))[order]
        order = order[np.cumsum(sizes) - sizes < _SAMPLE_BYTES]
        self._lots, kept = lots[order], order.tolist()
        self.rows, self.options = [rows[each] for each in kept], [options[each] for each in kept]
        if len(kept) < len(rows):
            self._highest = self._lots[-1]
