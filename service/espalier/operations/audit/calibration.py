"""Predictions against outcomes, in bands of the prediction."""

import numpy as np

from espalier.operations.audit.risks import totals_by
from espalier.operations.scoring.outputs import Entry, as_entries
from espalier_engine.data.dataset import Dataset
from espalier_engine.metrics.intervals import Grouping
from espalier_engine.model.decision import Scored
from espalier_engine.runtime.arrays import Ints

_BANDS = 10


def calibration(scored: Scored, dataset: Dataset, clusters: Ints | None) -> list[Entry]:
    """Compare predicted with observed by band: a number, the second class, or the likeliest."""
    target = dataset.schema.targets[0]
    values, actual = scored.values[:, : target.width], dataset.targets[0]
    entry = values.argmax(axis=1) if target.width > 2 else np.full(len(values), target.width - 1)
    predicted = values[np.arange(len(values)), entry][scored.given]
    edges = np.quantile(predicted, np.arange(1, _BANDS) / _BANDS, method="lower")
    bands, among = np.unique(np.searchsorted(edges, predicted), return_inverse=True)
    grouping = Grouping.of(dataset, among, len(bands), clusters)
    if target.classes:
        observed = grouping.shares(actual == entry[scored.given])
    else:
        observed = grouping.numbers(actual)
    columns = {
        "rows": np.bincount(among).tolist(),
        "predicted": grouping.means(predicted).mean.tolist(),
        "observed": observed.mean.tolist(),
        "interval": observed.intervals(),
    }
    return as_entries(columns | totals_by(grouping, dataset))
