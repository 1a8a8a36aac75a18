"""What the nodes of a tree of rates hold: claims and exposure, or events and a survival curve."""

from typing import Any

import numpy as np

from espalier.contract.version import SurvivalCurve
from espalier.store.version import LoadedVersion
from espalier_engine.data.schema import Target
from espalier_engine.metrics.intervals import exact_rates
from espalier_engine.metrics.survival import KaplanMeier
from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Floats, Ints

_MOST_STEPS = 200


def risk_figures(model: Model, nodes: Ints | slice) -> dict[str, list[Any]]:
    """Count the claims or events of these nodes, with the exact interval of their own rate."""
    if not (target := model.schema.targets[0]).is_rate:
        return {}
    statistics = model.tree.statistics
    exposure = statistics.weight[nodes]
    counts = [*map(_tidy, (statistics.observed[nodes, 0] * exposure).tolist())]
    intervals = exact_rates(np.array(counts, np.float64), exposure).intervals()
    return risk_totals(target, np.array(counts), exposure) | {"interval": intervals}


def risk_totals(target: Target, counts: Floats, exposure: Floats) -> dict[str, list[Any]]:
    """Name some groups' claims and exposure, or their events and those to be expected."""
    counted, against = ("events", "expected") if target.event else ("claims", "exposure")
    return {counted: [*map(_tidy, counts.tolist())], against: [*map(_tidy, exposure.tolist())]}


def _tidy(total: float) -> float:
    """A sum without the noise that dividing by an exposure and multiplying again has left."""
    tidy = float(f"{total:.12g}")
    return int(tidy) if tidy.is_integer() and tidy < 2**53 else tidy


def curve_figures(version: LoadedVersion) -> dict[str, list[Any]]:
    """Each node's median and curve, if the version is of survival."""
    if version.fit.follow_up is None:
        return {}
    curves = [version.draw_curve(node) for node in range(len(version.model.tree))]
    return {"median": [each.median for each in curves], "curve": [*map(_described, curves)]}


def _described(curve: KaplanMeier) -> SurvivalCurve:
    count = len(curve.times)
    steps = np.linspace(0, count - 1, min(count, _MOST_STEPS)).round().astype(np.int64)

    def listed(figures: Floats) -> list[Any]:
        return [None if each != each else each for each in figures[steps].tolist()]

    low, high = curve.interval()
    return SurvivalCurve(
        times=listed(curve.times),
        survival=listed(curve.survival),
        low=listed(low),
        high=listed(high),
        at_risk=listed(curve.at_risk),
        last=curve.last,
    )
