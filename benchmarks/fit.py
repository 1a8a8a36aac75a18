"""One exact tree. Each contestant gets the numbers in the layout that it prefers."""

from pathlib import Path

import numpy as np
import xgboost
import ydf
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.synthetic import as_dataset, generate
from benchmarks.timing import against, race, row, table
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import CriterionName, GrowthOptions
from espalier_engine.runtime.threads import Threads

TASKS: list[tuple[str, CriterionName, int]] = [
    ("2 classes, gini", "gini", 2),
    ("3 classes, gini", "gini", 3),
    ("2 classes, entropy", "entropy", 2),
    ("regression", "squared_error", 0),
]


def run(_: Path | None) -> None:
    ydf.verbose(0)
    peers = "scikit-learn", "YDF", "XGBoost exact"
    table("Exact fit, 200,000 × 20", "Task", "Depth", "Espalier", *peers, "Two threads", "Nodes")
    for task in TASKS:
        for depth in (10, None):
            compare(*task, depth)


def compare(name: str, criterion: CriterionName, n_classes: int, depth: int | None) -> None:
    matrix, target = generate(200_000, n_classes)
    dataset = as_dataset(matrix, target, n_classes)
    narrow = np.asfortranarray(matrix, np.float32)
    nodes = {}

    def ours(count: int) -> None:
        with Threads(count) as threads:
            nodes["ours"] = len(grow(dataset, GrowthOptions(criterion, depth), threads))

    def scikit_learn() -> None:
        kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
        tree = kind(criterion=criterion, max_depth=depth, random_state=0).fit(narrow, target)
        nodes["theirs"] = tree.tree_.node_count

    columns = {f"x{index}": column.copy() for index, column in enumerate(matrix.T)} | {"y": target}
    task = ydf.Task.CLASSIFICATION if n_classes else ydf.Task.REGRESSION
    # YDF counts the root as depth 1.
    cart = ydf.CartLearner(
        "y", task=task, max_depth=11, min_examples=1, validation_ratio=0.0, num_threads=1
    )
    objective = "binary:logistic" if n_classes else "reg:squarederror"
    boosting = {"objective": objective, "tree_method": "exact", "max_depth": 10, "nthread": 1}

    contestants = {
        "Espalier": lambda: ours(1),
        "two": lambda: ours(2),
        "scikit-learn": scikit_learn,
    }
    if depth:
        contestants["YDF"] = lambda: cart.train(columns)
    if depth and n_classes < 3:  # For more classes XGBoost grows a tree for each.
        contestants["XGBoost"] = lambda: xgboost.train(
            boosting, xgboost.DMatrix(matrix, target, nthread=1), 1
        )
    seconds = race(contestants, rounds=3)
    row(
        name,
        depth or "any",
        f"{seconds['Espalier']:.2f} s",
        *(against(seconds, peer) for peer in ("scikit-learn", "YDF", "XGBoost")),
        f"{seconds['Espalier'] / seconds['two']:.2f}×",
        f"{nodes['ours']:,} / {nodes['theirs']:,}",
    )
