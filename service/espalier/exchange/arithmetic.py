"""How a scorecard's ticks become its class, and its score and value in both Python and SQL.

Each step is the engine's own, in the same order, so it rounds as the engine does.
"""

from collections.abc import Callable

from espalier.operations.scoring.card import cutoff_ticks
from espalier_engine.model.scorecard import Scorecard

Number = Callable[[float], str]  # Writes a double.


def turn_of(card: Scorecard) -> tuple[int, int, int]:
    """The class of low scores, the ticks from which the other is given, and that other.

    Whole ticks compare alike in every program, where probabilities hang on their last digit.
    """
    above = int(card.scaling.slope > 0)
    return 1 - above, cutoff_ticks(card), above


def score_of(card: Scorecard, ticks: str, number: Number) -> str:
    if not (decimals := card.scaling.decimals):
        return ticks
    return f"{ticks} {'/' if decimals > 0 else '*'} {number(10.0 ** abs(decimals))}"


def value_of(card: Scorecard, score: str, position: int, number: Number) -> str:
    """The number that a score stands for, or the probability of the class at `position`."""
    (zero, slope, _), link = card.scaling, card.combination.link
    slope = -slope if link == "logit" and position == 1 else slope
    linear = f"({score} {'-' if zero > 0 else '+'} {number(abs(zero))})" if zero else score
    linear = linear if slope == 1 else f"{linear} * {number(slope)}"
    return {"logit": f"1 / (1 + exp({linear}))", "log": f"exp({linear})"}.get(link, linear)
