"""A scorecard as it is printed: its base, the lines of each term, and what a score stands for."""

import math

import numpy as np

from espalier.operations.scoring.outputs import Entry, Named, as_columns
from espalier.operations.scoring.rules import condition_entry
from espalier.store.version import LoadedVersion
from espalier_engine.data.schema import label_text
from espalier_engine.explanation.conditions import conditions_of, reachable_regions
from espalier_engine.explanation.numbers import exact_text
from espalier_engine.explanation.wording import condition_text, predicted_name, quoted
from espalier_engine.model.scorecard import Scorecard

_UNITS = {"logit": "log_odds", "log": "log_rate", "identity": "value"}
_MOST_STEPS = 10  # Of the table of scores.


def card_of(version: LoadedVersion) -> Entry:
    """Return the whole card. Raises `ScorecardOnlyError` for any other kind of version."""
    card = version.model.card
    terms = [
        {"features": features_of(card, tree), "lines": list(lines_of(card, tree).values())}
        for tree in card.terms
    ]
    base = card.written(np.array(card.base_ticks)).item()
    return version.heading | {"base": base, "terms": terms, "scale": _scale(version)}


def card_columns(card: Entry) -> list[Named]:
    """Return a card as a table: the base, and then each line. Terms count from 1, as on paper."""
    names = ("term", "features", "line", "points", "support")
    rows = [(None, None, "Base", card["base"], None)] + [
        (place, ", ".join(term["features"]), line["text"], line["points"], line["support"])
        for place, term in enumerate(card["terms"], 1)
        for line in term["lines"]
    ]
    return as_columns([dict(zip(names, row, strict=True)) for row in rows])


def features_of(card: Scorecard, tree: int) -> list[str]:
    tested = dict.fromkeys(card.trees[tree].splits.feature.tolist())
    return [card.schema.features[index].name for index in tested]


def lines_of(card: Scorecard, tree: int) -> dict[int, Entry]:
    """Return a term's lines by their leaves, in the order in which they are printed."""
    points, lines = card.written(card.ticks[tree]).tolist(), {}
    for leaf, region in reachable_regions(card.trees[tree], card.schema):
        conditions = conditions_of(region, card.schema)
        lines[leaf] = {
            "conditions": [condition_entry(c) | {"or_missing": c.or_missing} for c in conditions],
            "text": " AND ".join(condition_text(each, True) for each in conditions) or "Always",
            "points": points[leaf],
            "support": int(card.trees[tree].statistics.counts[leaf].sum()),
        }
    return lines


def _scale(version: LoadedVersion) -> Entry:
    card, points = version.model.card, version.options.points
    target, unit = card.schema.target, "points" if points else _UNITS[card.combination.link]
    scale: Entry = {"unit": unit, "class": None, "decimals": card.scaling.decimals}
    if not target.classes:
        figure = "the natural logarithm of " * (unit == "log_rate") + predicted_name(target)
        return scale | {"text": f"The score is {figure}.", "cutoff": None, "table": []}
    label = int(card.scaling.slope > 0)
    scale["class"], name = target.classes[label], quoted(label_text(target.classes[label]))
    text = f"The score is the log odds of {name}."
    if points:
        score, odds, double = map(exact_text, (points["score"], points["odds"], points["double"]))
        text = (
            f"A score of {score} is odds of {odds} to 1 on {name}, and {double} more doubles them."
        )
        scale |= points
    cutoff = None
    if (first := cutoff_ticks(card)) in card.span[1:]:
        cutoff = card.written(np.array(float(first))).item()
        text += f" From {exact_text(cutoff)} up, the prediction is {name}."
    return scale | {"text": text, "cutoff": cutoff, "table": _table(card, label)}


def cutoff_ticks(card: Scorecard) -> int:
    """The least score, in ticks, that predicts the class which high scores stand for."""
    label = int(card.scaling.slope > 0)
    return card.least_ticks(lambda values: card.decision.classes(values)[0] == label)


def _table(card: Scorecard, label: int) -> list[Entry]:
    """The class's probability at round scores that span the card's."""
    low, high = card.span[0], card.span[-1]
    least = max((high - low) / _MOST_STEPS, 1)
    power = 10 ** math.floor(math.log10(least))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= least)
    ticks = np.arange(low // step * step, high + step, step, dtype=np.float64)
    shares = card.values_at(card.scaling.points(ticks))[:, label].tolist()
    pairs = zip(card.written(ticks).tolist(), shares, strict=True)
    return [{"score": score, "probability": share} for score, share in pairs]
