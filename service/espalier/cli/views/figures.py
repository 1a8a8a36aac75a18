"""Labels, figures and intervals as text."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

Entry = Mapping[str, Any]
Form = Callable[[float], str]

SCORES = (
    *("accuracy", "auc", "brier", "loss"),
    *("concordance", "deviance", "deviance_explained", "gini", "r2", "rmse", "mae"),
)
_CHIEF = ("auc", "concordance", "deviance_explained", "r2", "accuracy", "rmse")


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def label(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(label, value))
    if isinstance(value, float):
        from espalier_engine.explanation.numbers import rounded_text  # It imports NumPy.

        return rounded_text(value, 2 if abs(value) < 0.001 else 4)
    return value if isinstance(value, str) else json.dumps(value)


def amount(figure: float | None) -> str:
    """Return a total, which may be whole, or a dash for none."""
    return "-" if figure is None else f"{figure:,}" if isinstance(figure, int) else label(figure)


def figure_name(totals: Entry | None) -> str:
    """Say what the number is that goes with these totals: a rate, a relative risk or a mean."""
    return (
        "rate" if "claims" in (totals := totals or {}) else "risk" if "events" in totals else "mean"
    )


def totals_in(entry: Entry | None) -> list[str]:
    """Name the claims and exposure, or the events, that an entry has."""
    return [name for name in ("claims", "exposure", "events") if name in (entry or {})]


def title(answer: Entry) -> str:
    number = "not published" if answer["version"] is None else f"version {answer['version']}"
    return f"Model {answer['model']}, {number}"


def percent(share: float) -> str:
    return f"{share:.1%}"


def brief(value: float) -> str:
    """Return a figure to three places, or to a few digits if those are too few or too many."""
    return f"{value:.3f}" if value == 0 or 0.001 <= abs(value) < 10 else label(float(value))


def signed(value: float) -> str:
    return f"{'+' if value > 0 else ''}{brief(value)}"


def ranged(
    value: float | None, interval: Sequence[float | None] | None = None, form: Form = brief
) -> str:
    """Return a figure with its interval, or whichever of them there is."""
    if value is None:
        return "-"
    low, high = interval or (None, None)
    return form(value) + ("" if low is None or high is None else f" [{form(low)}, {form(high)}]")


def score(scores: Entry | None, name: str) -> str:
    return ranged(scores.get(name), (scores.get("intervals") or {}).get(name)) if scores else "-"


def chief_score(*scores: Entry) -> str | None:
    """Name the most telling score that any of these have."""
    return next((n for n in _CHIEF if any(each.get(n) is not None for each in scores)), None)


def targets_of(metrics: Entry) -> list[str | None]:
    """Return the targets by which these metrics are keyed, or None alone if there is one."""
    if any(isinstance(metrics.get(name), int | float) for name in SCORES):
        return [None]
    return [name for name, each in metrics.items() if isinstance(each, Mapping)]


def of_target(metrics: Entry | None, target: str | None) -> Entry:
    return (metrics or {}) if target is None else (metrics or {}).get(target) or {}


def named_scores(metrics: Entry) -> Iterator[tuple[str, str | None, str]]:
    """Yield each score that these metrics have: its heading, its target and its name."""
    for target in targets_of(metrics):
        for name in SCORES:
            if of_target(metrics, target).get(name) is not None:
                yield name if target is None else f"{target} {name}", target, name
