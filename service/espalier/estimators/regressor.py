"""The estimator of numbers, rates and relative risks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import RegressorMixin

from espalier.estimators.calls import as_value_errors
from espalier.estimators.estimator import TreeEstimator
from espalier.operations.training.table import labelled_as
from espalier_client._errors import warn_of
from espalier_engine.metrics.scores import metrics_of, skill_of


@dataclass(kw_only=True, repr=False, eq=False)
class TreeRegressor(RegressorMixin, TreeEstimator):
    """A tree, a scorecard or an ensemble that predicts a number.

    Parameters are the options of /train. X may be a DataFrame with text, dates and gaps.
    `exposure` or `event` names a column of X, and y then holds claims or times.
    """

    exposure: str | None = None
    event: str | Mapping[str, Any] | None = None
    scale_targets: bool | None = None

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's value: with `exposure` its rate, and with `event` its relative risk."""
        warn_of((routed := self._predicted(X)).notices)
        return routed.values if routed.version.model.schema.several else routed.values[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R². With `exposure` it is the deviance explained, and with `event` concordance."""
        version = self._require_fit().version
        model = version.model
        if not model.schema.targets[0].is_rate:
            return float(super().score(X, y, sample_weight))
        with as_value_errors():
            table, used = self._with_targets(X, y), model.features.tolist()
            sent = labelled_as(version, table, "missing", used, is_weighted=False)
        dataset = sent.dataset
        if sample_weight is not None:
            weights = dataset.weights * np.asarray(sample_weight, np.float64)[sent.places]
            dataset = replace(dataset, weights=weights)
        metrics = metrics_of(model.score_dataset(dataset), dataset, model.decision)
        return skill_of(metrics, model.schema)

    def _task(self) -> dict[str, str]:
        return {"task": "regression" if self.event is None else "survival"}

    def _target_column(self, values: pd.Series, name: str) -> pa.Array:
        return super()._target_column(values * 1 if values.dtype.kind == "b" else values, name)
