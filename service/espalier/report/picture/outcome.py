"""What a picture follows: the rate of one class, a number, or a rate of claims or events."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from espalier.contract.problems import counted
from espalier.operations.audit.cutoffs import class_of
from espalier.operations.scoring.risks import risk_figures
from espalier.report.charts import round_ticks, tick_text
from espalier.report.filters import total_text
from espalier.report.picture.lettering import width_of
from espalier.report.support import FEW_ROWS
from espalier.store.version import LoadedVersion
from espalier.tables.cells.targets import find_class
from espalier_engine.data.schema import label_text
from espalier_engine.explanation.numbers import exact_text, rounded_text
from espalier_engine.explanation.wording import quoted
from espalier_engine.runtime.arrays import Floats, Ints

_MOST_PANELS = 4
_TICKS = 4
_RATIOS = (1.25, 2, 4, 5, 10, 20, 50, 100)  # Each has a round reciprocal.


class Scale(NamedTuple):
    """Round numbers that span some values, with their labels."""

    ticks: list[float]
    labels: list[str]
    is_ratio: bool = False  # Equal ratios are then equal distances.

    def share(self, value: float) -> float:
        """Return where a value lies, from 0 to 1."""
        if self.is_ratio:
            low, high = self.ticks[0], self.ticks[-1]
            return math.log(min(max(value, low), high) / low) / math.log(high / low)
        low, high = self.ticks[0] / 2, self.ticks[-1] / 2  # Halved, lest the range overflow.
        return min(max((value / 2 - low) / (high - low), 0.0), 1.0)

    def open_to(self, values: Floats) -> "Scale":
        """Return the scale, with a label that says so at an end that some values lie beyond."""
        first, *between, last = self.labels
        first = f"≤ {first}" if values.min() < self.ticks[0] else first
        last = f"≥ {last}" if values.max() > self.ticks[-1] else last
        return self._replace(labels=[first, *between, last])

    def fitted(self, length: float) -> tuple[tuple[float, str], ...]:
        """Return the ticks' places along an axis, with as many labels as have room."""
        places = [round(length * self.share(tick), 1) for tick in self.ticks]
        room, steps = max(map(width_of, self.labels)) + 2, len(places) - 1
        strides = (n for n in range(1, steps) if steps % n == 0 and n * length / steps >= room)
        stride = next(strides, steps)
        return tuple((at, "" if n % stride else self.labels[n]) for n, at in enumerate(places))


class Panel(NamedTuple):
    """What the model gives each node, to be drawn beside the leaves on one axis."""

    title: str
    values: Floats  # [node]
    scale: Scale
    text: Callable[[float], str] | None  # None where the figure is printed elsewhere.
    cutoff: float | None = None


class Outcome(NamedTuple):
    title: str
    seen: Floats  # [node]: in the training rows. It gives a box its colour.
    scale: Scale
    text: Callable[[float], str]
    rows: Callable[[int], str]  # What a node's figure rests on.
    panels: list[Panel]
    prediction: Callable[[int], str]
    is_flagged: Callable[[int], bool]  # Whether a node predicts the class that is followed.
    notes: list[str]
    decision: str = ""  # How a probability becomes a class.
    intervals: Floats | None = None  # [node, end]: of a rate, as it was seen.

    def interval_text(self, node: int) -> str:
        assert self.intervals is not None
        return " to ".join(map(self.text, self.intervals[node]))


def outcome_of(version: LoadedVersion, nodes: Ints, label: str | None = None) -> Outcome:
    """Choose what to follow, of the first target, on scales that suit these nodes."""
    model, weight = version.model, version.options.weight
    target = model.schema.targets[0]
    position = None if label is None else find_class(target, label, "class")
    if target.classes:
        outcome = _of_a_class(version, nodes, followed(version) if position is None else position)
    elif target.is_rate:
        outcome = _of_a_rate(version, nodes)
    else:
        outcome = _of_a_number(version, nodes)
    if weight:
        unweighted = "numbers of rows" if target.is_rate else "counts"
        outcome.notes.append(f"Figures count rows by {quoted(weight)}, and {unweighted} do not.")
    if version.facts.shrinkage:
        outcome.notes.append("Shrinkage pulls what a leaf predicts toward the nodes above it.")
    if version.pooled[nodes].any():
        outcome.notes.append("A pooled leaf shares its value, to keep a monotonic constraint.")
    if model.schema.several:
        outcome.notes.append(f"{quoted(target.name)} is the first of the tree's targets.")
    return outcome


def followed(version: LoadedVersion) -> int:
    """Choose the class that is followed unless one is named: that of the cutoffs, or the rarest."""
    model = version.model
    if model.schema.has_two_classes:
        return class_of(version, None)
    counts = model.tree.statistics.counts[0, model.schema.outputs[0]]
    is_favourable = [each == version.options.favourable for each in model.schema.targets[0].classes]
    return int(np.lexsort(np.array([counts, is_favourable, counts == 0]))[0])


def printable(text: str) -> str:
    """Escape a text if it has control characters, most of which XML cannot hold."""
    return text if text.isprintable() else quoted(text)


def _sizeable(version: LoadedVersion, nodes: Ints) -> Ints:
    """Choose the nodes that set the colours' range, which a tiny leaf would wash out."""
    large = nodes[version.model.support[nodes] >= FEW_ROWS]
    return large if 2 * len(large) >= len(nodes) else nodes


def _of_a_class(version: LoadedVersion, nodes: Ints, label: int) -> Outcome:
    model, tree = version.model, version.model.tree
    target, part = model.schema.targets[0], model.schema.outputs[0]
    names = [printable(label_text(each)) for each in target.classes]
    events = [f"{printable(target.name)} = {name}" for name in names]
    unweighted = version.observed(np.arange(len(tree)), tree.value)
    seen = (tree.statistics.observed if unweighted is None else unweighted)[:, part]
    given, decided = tree.value[:, part], model.at_nodes.decided[0]
    cutoff, rule = _decision(version, label, events)
    shown = range(len(names)) if 2 < len(names) <= _MOST_PANELS else [label]
    scale = _of_shares(max(given[nodes][:, shown].max(), cutoff or 0.0))
    is_as_seen = len(shown) == 1 and np.allclose(given[nodes], seen[nodes], 0, 1e-9)
    weighted = ", with class weights" * version.is_class_weighted
    panels = [
        Panel(
            f"Probability of {events[each]}{weighted}",
            given[:, each],
            scale,
            None if is_as_seen else lambda share: _percent(share, cutoff),
            cutoff,
        )
        for each in shown
    ]
    return Outcome(
        f"Rate of {events[label]}",
        seen[:, label],
        _of_shares(seen[_sizeable(version, nodes), label].max()).open_to(seen[nodes, label]),
        lambda share: _percent(share, cutoff),
        lambda node: f"{tree.statistics.counts[node, label]:,} of {model.support[node]:,}",
        panels,
        lambda node: names[decided[node]],
        lambda node: len(names) == 2 and decided[node] == label,
        [f"Each box gives how many of its training rows have {events[label]}."],
        rule,
    )


def _decision(version: LoadedVersion, label: int, events: list[str]) -> tuple[float | None, str]:
    """Return the probability of `label` at which the prediction turns, and a sentence on why."""
    cutoff, loss = version.model.decision
    if cutoff:
        exactly = f"{(Decimal(repr(cutoff.probability)) * 100).normalize():f}%"
        at = cutoff.probability if cutoff.label == label else 1 - cutoff.probability
        return at, f"The cutoff: {events[cutoff.label]} is predicted from {exactly} up."
    if len(events) != 2:
        return None, f"The {'least costly' if loss else 'likeliest'} class is predicted."
    if not loss:
        return 0.5, f"{events[label]} is predicted above 50%, where it is the likelier class."
    alarm, miss = loss[1 - label][label], loss[label][1 - label]
    at = alarm / (alarm + miss)
    return at, (
        f"{events[label]} is predicted above about {_percent(at, None)}, since a miss costs "
        f"{exact_text(miss)} and a false alarm {exact_text(alarm)}."
    )


def _percent(share: float, cutoff: float | None) -> str:
    """Write a share, with the decimals that it takes to stay on its side of 0, 1 and the cutoff."""
    for places in range(1, 13):
        shown = round(share, places + 2)
        bounds = (bound for bound in (0.0, 1.0, cutoff) if bound is not None)
        if all(np.sign(shown - bound) == np.sign(round(share, 14) - bound) for bound in bounds):
            break
    return f"{shown:.{0 if shown in (0, 1) else places}%}"


def _of_shares(highest: float) -> Scale:
    ticks = round_ticks(0.0, float(highest) or 1.0, _TICKS)
    ticks = ticks if ticks[-1] < 1 else [0.0, 0.5, 1.0]
    return Scale(ticks, [f"{tick_text(100 * each)}%" for each in ticks])


def _of_a_number(version: LoadedVersion, nodes: Ints) -> Outcome:
    model, tree = version.model, version.model.tree
    name = printable(model.schema.targets[0].name)
    seen, given = tree.statistics.observed[:, 0], tree.value[:, 0]
    average = "median" if version.options.criterion == "absolute_error" else "mean"
    text = _alike(np.append(seen[nodes], given[nodes]))
    return Outcome(
        f"{average.capitalize()} of {name}",
        seen,
        _of_numbers(seen[_sizeable(version, nodes)]).open_to(seen[nodes]),
        text,
        lambda node: counted(model.support[node], "row"),
        [Panel(f"Predicted {name}", given, _of_numbers(np.append(given[nodes], 0.0)), None)],
        lambda node: text(given[node]),
        lambda node: False,
        [f"Each box gives the {average} of its training rows, and their number."],
    )


def _of_a_rate(version: LoadedVersion, nodes: Ints) -> Outcome:
    model, target = version.model, version.model.schema.target
    seen, given = model.tree.statistics.observed[:, 0], model.tree.value[:, 0]
    found, name = risk_figures(model, slice(None)), printable(target.name)
    if target.exposure is None:
        title = "Relative risk"
        note = (
            "Each box gives its relative risk, which is its events over those that the whole "
            "sample's hazard would give, and then its events out of its training rows."
        )
    else:
        title = f"{name} per {(exposure := printable(target.exposure))}"
        note = f"Each box gives its rate, and then its training rows' {name} / their {exposure}."

    def rows(node: int) -> str:
        if target.event:
            return f"{total_text(found['events'][node])} of {model.support[node]:,}"
        return f"{total_text(found['claims'][node])} / {total_text(found['exposure'][node])}"

    return Outcome(
        title,
        seen,
        of_ratios(seen[_sizeable(version, nodes)], seen[0]).open_to(seen[nodes]),
        _rate_text,
        rows,
        [],
        lambda node: _rate_text(given[node]),
        lambda node: False,
        [note],
        intervals=np.array(found["interval"], np.float64),
    )


def median_text(version: LoadedVersion, node: int) -> str:
    median = version.draw_curve(node).median
    return "not reached" if median is None else rounded_text(median, 6)


def _rate_text(rate: float) -> str:
    """Write a rate to three digits, with any zeros at the end."""
    if not 1e-6 <= rate < 1000:
        return rounded_text(rate, 3)
    return f"{rate:.{max(2 - math.floor(math.log10(float(f'{rate:.3g}'))), 0)}f}"


def of_ratios(values: Floats, overall: float) -> Scale:
    """Return a scale on which half the `overall` rate lies as far from it as twice that rate."""
    rough, close = (float(f"{overall:.{digits}g}") for digits in (1, 2))
    middle = (rough if math.isclose(rough, overall, rel_tol=0.1) else close) or 1.0
    widest = math.exp(np.abs(np.log(values[values > 0] / middle)).max(initial=0))
    ratio = next((each for each in _RATIOS if each >= widest), _RATIOS[-1])
    ticks = [middle / ratio, middle, middle * ratio]
    return Scale(ticks, [*map(tick_text, ticks)], is_ratio=True)


def _of_numbers(values: Floats) -> Scale:
    ticks = round_ticks(float(values.min()), float(values.max()), _TICKS)
    return Scale(ticks, list(map(tick_text, ticks)))


def _alike(values: Floats) -> Callable[[float], str]:
    """Return a way to write all these numbers to the same places, enough to tell them apart."""
    size = float(np.abs(values).max())
    spread = float(values.max()) - float(values.min()) or size or 1.0
    if size >= 1e15 or (places := max(2 - math.floor(math.log10(spread)), 0)) > 9:
        return rounded_text
    return lambda value: f"{value:z{',' * (size >= 10_000)}.{places}f}"
