"""When a period's outcomes are both clearly and notably unlike what was expected."""

from espalier.contract.problems import Notice, shown
from espalier.operations.audit.judged import is_even
from espalier.operations.scoring.outputs import Entry
from espalier.store.version import LoadedVersion
from espalier_engine.metrics.scores import of_each_target

_FEWEST_OUTCOMES = 30
_WIDENED = 1.5  # A 95% interval then leaves out about 3 in 1,000, since there are many periods.
_NOTABLE_GAP = 0.2  # Of a class's expected share, or of the root mean squared error.
_NOTABLE_FALL = 0.03  # In AUC or R².


def outcome_alerts(version: LoadedVersion, period: Entry) -> list[Notice]:
    if period["outcomes"] < _FEWEST_OUTCOMES or period["metrics"] is None:
        return []
    metrics = of_each_target(period["metrics"], version.model.schema)[0]
    # A median is not expected to be the mean outcome, and of skewed amounts is far from it.
    is_mean = version.options.criterion != "absolute_error"
    alerts = (
        _calibration(period, metrics) if is_mean else None,
        _performance(version, period, metrics),
    )
    return [each for each in alerts if each]


def _calibration(period: Entry, metrics: Entry) -> Notice | None:
    """Choosing rows by their prediction leaves this fair, so it needs no even coverage."""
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


def _performance(version: LoadedVersion, period: Entry, metrics: Entry) -> Notice | None:
    """Among approved rows alone any model ranks worse, so this does need even coverage."""
    baseline = period["baseline"]
    if not baseline or baseline["method"] == "training rows":
        return None
    name, title = ("r2", "R²") if "r2" in metrics else ("auc", "AUC")
    was, now = of_each_target(baseline, version.model.schema)[0].get(name), metrics[name]
    if was is None or now is None or not is_even(period["coverage"]):
        return None
    if was - now < _NOTABLE_FALL or not _is_beyond(was, now, metrics["intervals"][name]):
        return None
    message = f"{title} is {now:.3f}, where held-out rows gave {was:.3f}. {_basis(period)}"
    return Notice(code="performance", message=message)


def _is_beyond(value: float, estimate: float, interval: list[float] | None) -> bool:
    if not interval or None in interval:
        return False
    low, high = (estimate + _WIDENED * (end - estimate) for end in interval)
    return value < low or value > high


def _basis(period: Entry) -> str:
    if period["coverage"].keys() != period["expected"].keys():  # A regression.
        return f"Outcomes are known for {period['coverage']['all']:.0%} of the decisions."
    known = ((name, share) for name, share in period["coverage"].items() if share is not None)
    shares = [f"{share:.0%} of those predicted {shown(name)}" for name, share in known]
    return f"Outcomes are known for {' and '.join(shares[:10])}."
