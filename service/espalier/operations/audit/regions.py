"""What a version predicts over a grid of two features, with the others held still."""

import math
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from espalier.contract.limits import check_cells
from espalier.contract.options import RegionOptions
from espalier.contract.problems import Notice, Problem, shown
from espalier.operations.audit.what_if import (
    as_read,
    cell_of,
    require_profiles,
    route_row,
    typical_row,
)
from espalier.operations.scoring.outputs import Entry
from espalier.operations.scoring.policy import find_feature
from espalier.operations.scoring.score import prediction_fields
from espalier.store.version import LoadedVersion
from espalier_engine.data.profile import Profile
from espalier_engine.data.schema import Feature
from espalier_engine.runtime.arrays import Floats

_CELLS, _CELLS_PER_DECILE, _TICKS, _MOST_LEVELS = 80, 8, 7, 40
_SKEWED = 0.35  # The share of its range under which the middle 80% of a feature is too narrow.


class _Axis(NamedTuple):
    scale: Literal["even", "deciles", "levels"]
    values: Floats
    ticks: list[int]  # The places of the values that are worth a label.


def regions(version: LoadedVersion, options: RegionOptions) -> Entry:
    """Score a grid. Its cells are listed a line at a time, from the first value of `up`."""
    model, profiles = version.model, require_profiles(version)
    features = model.schema.features
    x, y = (find_feature(getattr(options, n), model.schema, n) for n in ("across", "up"))
    if x == y:
        raise Problem("conflicting_options", "across and up are one feature. Give two.")
    typical, varied = typical_row(version), (features[x].name, features[y].name)
    row = typical if options.row is None else options.row | {n: typical[n] for n in varied}
    routed = route_row(version, row, options, is_strict=False)
    across, up = (_axis(features[each], profiles[each], routed.notices) for each in (x, y))
    shape = len(up.values), len(across.values)
    check_cells(math.prod(shape), version.cells_per_row, "The grid with its answer")

    def grid() -> Floats:
        rows = np.tile(routed.encoded.values[:, 0], (*shape, 1))
        rows[:, :, model.features == x] = across.values[None, :, None]
        rows[:, :, model.features == y] = up.values[:, None, None]
        return rows.reshape(math.prod(shape), len(model.features))

    if features[x].takes_subsets or features[y].takes_subsets:
        first = model.answer(grid())[2][:, 0].reshape(shape)
        across = _sorted_levels(features[x], across, first.mean(axis=0))
        up = _sorted_levels(features[y], up, first.mean(axis=1))
    used, read = {each.name for each in version.encoder.features}, as_read(row, routed)
    return prediction_fields(version, *model.answer(grid())) | {
        "across": _described(features[x], across),
        "up": _described(features[y], up),
        "held": {name: cell for name, cell in read.items() if name in used and name not in varied},
        "warnings": routed.notices,
    }


def _axis(feature: Feature, profile: Profile, notices: list[Notice]) -> _Axis:
    if feature.levels:
        commonest = np.argsort(-np.array(profile.counts[:-1]), kind="stable")[:_MOST_LEVELS]
        if len(commonest) < len(feature.levels):
            message = (
                f"{shown(feature.name)} has {len(feature.levels):,} levels, and the grid has the "
                f"{_MOST_LEVELS} commonest."
            )
            notices.append(Notice(code="levels_left_out", message=message, column=feature.name))
        return _Axis("levels", np.sort(commonest).astype(float), list(range(len(commonest))))
    low, high, edges = feature.low, feature.high, np.array(profile.edges)
    if low is None or high is None or not len(edges):
        detail = f"{shown(feature.name)} had no values in training. Choose another feature."
        raise Problem("conflicting_options", detail)
    has_few = high - low <= profile.step * _CELLS / 4
    if has_few or edges[-1] - edges[0] >= _SKEWED * (high - low):
        values = _round_values(profile, low, high, _CELLS)
        every = _round_up(len(values) / _TICKS, 1.0)
        stride = values[1] - values[0] if len(values) > 1 else 1.0
        is_tick = np.rint(values / stride) % every == 0
        return _Axis("even", values, np.flatnonzero(is_tick).tolist())
    # The edge just below a common value serves only to count it.
    is_marker = np.append(np.nextafter(edges[:-1], np.inf) == edges[1:], False)
    knots = np.unique([low, *edges[~is_marker], high])
    spans = (_round_values(profile, *ends, _CELLS_PER_DECILE) for ends in pairwise(knots))
    values = np.unique(np.concatenate([knots, *spans]))
    return _Axis("deciles", values, values.searchsorted(knots).tolist())


def _round_values(profile: Profile, low: float, high: float, most: int) -> Floats:
    """Return up to about `most` round values, evenly spaced from `low` to `high`."""
    stride = _round_up(high / most - low / most, profile.step)
    first, last = math.ceil(low / stride - 1e-9), math.floor(high / stride + 1e-9)
    values = (float(first) + np.arange(last - first + 1)) * stride
    if stride < 1:  # So that three tenths are 0.3.
        places = 1 - math.floor(math.log10(stride))
        values = np.array([round(each, places) for each in values.tolist()])
    return np.unique(values.clip(low, high)) if len(values) else np.array([low])


def _round_up(size: float, step: float) -> float:
    """Return the least of 1, 2, 5, 10, 20... steps that covers `size`."""
    unit = step * 10.0 ** math.floor(math.log10(max(size, step)) - math.log10(step))
    return next(unit * each for each in (1, 2, 5, 10, 20) if unit * each >= size)


def _sorted_levels(feature: Feature, axis: _Axis, means: Floats) -> _Axis:
    """Sort levels that have no order of their own by what is predicted for them."""
    if not feature.takes_subsets:
        return axis
    return axis._replace(values=axis.values[np.argsort(means, kind="stable")])


def _described(feature: Feature, axis: _Axis) -> Entry:
    cells = [cell_of(feature, each) for each in axis.values.tolist()]
    return {"feature": feature.name, "scale": axis.scale, "values": cells, "ticks": axis.ticks}
