"""Generated tables of 20 numbers."""

import numpy as np
from sklearn.datasets import make_classification, make_regression

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Feature, Schema, Target
from espalier_engine.runtime.arrays import Floats


def generate(rows: int, n_classes: int) -> tuple[Floats, Floats]:
    """No classes means a regression."""
    if not n_classes:
        return make_regression(rows, 20, n_informative=10, noise=10, random_state=0)
    return make_classification(
        rows, 20, n_informative=10, n_classes=n_classes, flip_y=0.05, random_state=0
    )


def as_dataset(table: Floats, target: Floats, n_classes: int) -> Dataset:
    features = tuple(Feature(f"x{index:02}") for index in range(table.shape[1]))
    schema = Schema(features, (Target("y", tuple(range(n_classes))),))
    values = np.ascontiguousarray(table.T)
    return Dataset(schema, values, target.astype(np.float64)[None, :], np.ones(len(target)))
