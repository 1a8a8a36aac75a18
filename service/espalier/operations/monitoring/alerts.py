"""Alerts for a period whose outcomes are both clearly and notably unlike what was expected."""

from espalier.contract.problems import Notice, shown
from espalier.operations.audit.judged import is_even
from espalier.operations.scoring.outputs import Entry
from espalier.store.version import LoadedVersion
from espalier_engine.data.schema import Schema
from espalier_engine.metrics.scores import of_each_target, skill_name

_FEWEST_OUTCOMES = 30
_WIDENED = 1.5  # A 95% interval then leaves out about 3 in 1,000, since there are many periods.
_NOTABLE_GAP = 0.2  # Of an expected share or rate, or of the root mean squared error.
# Each score that is watched, with its title and a notable fall. The Gini index spans twice AUC.
_WATCHED = {
    "auc": ("AUC", 0.03),
    "r2": ("R²", 0.03),
    "gini": ("The Gini index", 0.06),
    "concordance": ("Concordance", 0.03),
}


def outcome_alerts(version: LoadedVersion, period: Entry) -> list[Notice]:
    if period["outcomes"] < _FEWEST_OUTCOMES or period["metrics"] is None:
        return []
    metrics = of_each_target(period["metrics"], version.model.schema)[0]
    # A median is not expected to be the mean outcome, and of skewed amounts is far from it.
    is_mean = version.options.criterion != "absolute_error"
    if version.model.schema.targets[0].is_rate:
        calibration = _calibration_of_rate(period)
    else:
        calibration = _calibration(period, metrics) if is_mean else None
    return [each for each in (calibration, _performance(version, period, metrics)) if each]


def _calibration(period: Entry, metrics: Entry) -> Notice | None:
    """Alert if a class's share, or the mean, is far from what was predicted.

    Choosing rows by their prediction leaves this fair, so it needs no even coverage.
    """
    for name, expected in sorted(period["expected"].items(), key=lambda pair: pair[1]):
        observed, is_number = period["observed"][name], "rmse" in metrics
        scale = metrics["rmse"] if is_number else min(expected, 1 - expected)
        is_notable = abs(observed - expected) >= _NOTABLE_GAP * scale
        if is_notable and _is_beyond(expected, observed, period["intervals"][name]):
            found = f"{shown(name)} is {observed:.1%} of the outcomes, where {expected:.1%}"
            if is_number:
                found = f"The mean outcome is {observed:.4g}, where {expected:.4g}"
            return Notice(code="calibration", message=f"{found} was expected. {_basis(period)}")
    return None


def _calibration_of_rate(period: Entry) -> Notice | None:
    expected, observed = period["expected"]["mean"], period["observed"]["mean"]
    is_notable = abs(observed - expected) >= _NOTABLE_GAP * expected
    if not (is_notable and _is_beyond(expected, observed, period["intervals"]["mean"])):
        return None
    (noun, count), (_, exposure) = period["totals"].items()
    message = (
        f"The {noun} come to {count:,.10g}, where the version expected "
        f"{expected * exposure:,.1f}. {_basis(period)}"
    )
    if observed > expected and period["coverage"]["all"] < 1:
        message += f" Check that those without {noun} are sent too."
    return Notice(code="calibration", message=message)


def _watched(schema: Schema) -> str:
    """Name the score to watch. Deviance explained would move with the exposure earned so far."""
    return "gini" if schema.targets[0].exposure is not None else skill_name(schema)


def _performance(version: LoadedVersion, period: Entry, metrics: Entry) -> Notice | None:
    """Alert if the watched score has fallen from its held-out value.

    Among approved rows alone any model ranks worse, so this needs even coverage.
    """
    baseline = period["baseline"]
    if not baseline or baseline["method"] == "training rows":
        return None
    title, notable = _WATCHED[name := _watched(version.model.schema)]
    was, now = of_each_target(baseline, version.model.schema)[0].get(name), metrics[name]
    if was is None or now is None or not is_even(period["coverage"]):
        return None
    if was - now < notable or not _is_beyond(was, now, metrics["intervals"][name]):
        return None
    message = f"{title} is {now:.3f}, where held-out rows gave {was:.3f}. {_basis(period)}"
    return Notice(code="performance", message=message)


def _is_beyond(value: float, estimate: float, interval: list[float] | None) -> bool:
    """Whether `value` lies outside the estimate's interval, once that is widened."""
    if not interval or None in interval:
        return False
    low, high = (estimate + _WIDENED * (end - estimate) for end in interval)
    return value < low or value > high


def _basis(period: Entry) -> str:
    """Say how many of the outcomes are known."""
    if period["coverage"].keys() != period["expected"].keys():  # A regression.
        return f"Outcomes are known for {period['coverage']['all']:.0%} of the decisions."
    known = ((name, share) for name, share in period["coverage"].items() if share is not None)
    shares = [f"{share:.0%} of those predicted {shown(name)}" for name, share in known]
    return f"Outcomes are known for {' and '.join(shares[:10])}."
