"""One tree on a table that is 0.1% filled, on one thread."""

from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.timing import against, race, row, table
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Feature, Schema, Target
from espalier_engine.data.sparse import SparseValues
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions

ROWS, COLUMNS = 100_000, 10_000


def generate(n_classes: int) -> tuple[sparse.csc_matrix, Dataset]:
    """Counts, as of words, of which one in ten bears on the target."""
    random, cells = np.random.default_rng(0), ROWS * COLUMNS // 1000
    places = random.integers(ROWS, size=cells), random.integers(COLUMNS, size=cells)
    matrix = sparse.csc_matrix((random.geometric(0.5, cells) * 1.0, places), (ROWS, COLUMNS))
    effects = random.normal(size=COLUMNS) * (random.random(COLUMNS) < 0.1)
    signal = matrix @ effects + random.normal(0, 0.3, ROWS)
    values = SparseValues(
        np.empty((0, ROWS)),
        np.full(COLUMNS, -1),
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.uint32),
        matrix.data,
    )
    features = tuple(Feature(f"x{index:05}") for index in range(COLUMNS))
    schema = Schema(features, (Target("y", tuple(range(n_classes))),))
    target = (signal > 0) * 1.0 if n_classes else signal
    return matrix.astype(np.float32), Dataset(schema, values, target[None], np.ones(ROWS))


def run(_: Path | None) -> None:
    table("Sparse, 100,000 × 10,000", "Task", "Depth", "Espalier", "scikit-learn on CSC", "Nodes")
    for n_classes, depth in ((2, 50), (2, None), (0, 50)):
        compare(n_classes, depth)


def compare(n_classes: int, depth: int | None) -> None:
    (matrix, dataset), trees = generate(n_classes), []
    options = GrowthOptions("gini" if n_classes else "squared_error", depth)
    peer = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(max_depth=depth)
    contestants = {
        "Espalier": lambda: trees.append(grow(dataset, options)),
        "peer": lambda: peer.fit(matrix, dataset.target),
    }
    seconds = race(contestants, rounds=3 if depth else 1)
    row(
        "2 classes" if n_classes else "regression",
        depth or "any",
        f"{seconds['Espalier']:.2f} s",
        against(seconds, "peer"),
        f"{len(trees[0]):,} / {peer.tree_.node_count:,}",
    )
