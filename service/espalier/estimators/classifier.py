"""The estimator of classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import ClassifierMixin

from espalier.contract.problems import listed, shown
from espalier.estimators.estimator import TreeEstimator
from espalier.store.version import LoadedVersion
from espalier.tables.cells.cells import cell_text, level_key
from espalier.tables.cells.table import Names
from espalier_client._cells import plain_cell
from espalier_client._errors import warn_of
from espalier_engine.data.schema import Label, Target, label_text


@dataclass(kw_only=True, repr=False, eq=False)
class TreeClassifier(ClassifierMixin, TreeEstimator):
    """A tree, a scorecard or an ensemble that predicts classes.

    Parameters are the options of /train. X may be a DataFrame with text, dates and gaps.
    """

    class_weight: str | Mapping[Label, float] | None = None
    loss: Mapping[Label, Mapping[Label, float]] | None = None
    cutoff: Mapping[Label, float] | None = None
    points: Mapping[str, float] | None = None

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's class, under any `cutoff` or `loss`."""
        warn_of((routed := self._predicted(X)).notices)
        decided = routed.answers.decided[:, routed.leaves]
        found = [labels[own] for labels, own in zip(self._labels, decided, strict=True)]
        return found[0] if len(found) == 1 else np.column_stack(found)

    def predict_proba(self, X: Any) -> Any:
        """Return [row, one of `classes_`], or with several targets a list of those."""
        warn_of((routed := self._predicted(X)).notices)
        parts = zip(routed.version.model.schema.outputs, self._labels, strict=True)
        found = [routed.values[:, part][:, np.argsort(labels)] for part, labels in parts]
        return found[0] if len(found) == 1 else found

    @property
    def classes_(self) -> Any:
        self._require_fit()
        found = [np.sort(labels) for labels in self._labels]
        return found[0] if len(found) == 1 else found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.kind != "scorecard"
        return tags

    def _task(self) -> dict[str, str]:
        return {"task": "classification"}

    def _target_column(self, values: pd.Series, name: str) -> pa.Array:
        if values.dtype.kind == "f":
            numbers = values.dropna().to_numpy(np.float64)
            if not (np.isfinite(numbers) & (numbers == numbers.round())).all():
                detail = f"{shown(name)} holds continuous numbers, which are not classes."
                raise ValueError(f"{detail} Use TreeRegressor, or convert them to text.")
        return super()._target_column(values, name)

    def _learn_labels(self, version: LoadedVersion, targets: Sequence[pd.Series]) -> None:
        pairs = zip(version.model.schema.targets, targets, strict=True)
        self._labels = [_own_labels(*pair) for pair in pairs]


def _own_labels(target: Target, given: pd.Series) -> np.ndarray:
    """Return the target's classes as y has them, so that a prediction equals its label."""
    labels = np.asarray(given.dropna().unique())
    names, places = Names(map(label_text, target.classes), level_key), dict[str, list[int]]()
    for place, label in enumerate(labels):
        if (name := names.match(cell_text(plain_cell(label)))) is not None:
            places.setdefault(name, []).append(place)
    if alike := next((each for each in places.values() if len(each) > 1), None):
        raise ValueError(f"In y, {listed(labels[alike])} are one class. Spell them one way.")
    return labels[[places[name][0] for name in names.position]]
