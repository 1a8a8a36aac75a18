"""What a training with no options gives, and what it costs."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.public_tables import PublicTable, as_file, load_tables
from benchmarks.quality import SEEDS, Contestant, Fitted, espalier
from benchmarks.synthetic import generate
from benchmarks.timing import race, row, table
from espalier.contract.training_options import TrainOptions
from espalier.operations.context import Context
from espalier.operations.training.train import train
from espalier.store.store import Store
from espalier.tables.formats.files import File
from espalier_engine.runtime.threads import Threads


def run(folder: Path | None) -> None:
    cost()
    if folder is None:
        print("\nThe default tree's skill was not measured: it needs --tables.")
        return
    contestants: dict[str, Contestant] = {
        "Default": espalier,
        "Tuned scikit-learn": tuned_scikit_learn,
        "`prune: false`": partial(espalier, prune=False, folds=0),
    }
    table("Brier skill or R² on test rows (leaves)", "Table", *contestants, "Default's worst split")
    means = []
    for public in load_tables(folder, min_rows=0):
        found = np.array([[skill(public, each, s) for s in SEEDS] for each in contestants.values()])
        means.append(found.mean(axis=1))
        figures = (f"{score:.3f} ({leaves:,.0f})" for score, leaves in means[-1])
        row(public.name, *figures, f"{found[0, :, 0].min():.3f}")
    scores, leaves = np.mean(means, axis=0)[:, 0], np.median(means, axis=0)[:, 1]
    row("**Mean** (median)", *map("{:.3f} ({:,.0f})".format, scores, leaves), "")


def skill(public: PublicTable, contestant: Contestant, seed: int) -> tuple[float, int]:
    """The share of the squared error of quoting training's base rate, or mean, that is removed."""
    actual = public.frame[public.target]
    actual = (pd.get_dummies(actual) if public.task == "classification" else actual).astype(float)
    training, test = (actual.loc[part.index].to_numpy() for part in public.split(seed))
    output, leaves = contestant(public, seed)
    return 1 - ((test - output) ** 2).sum() / ((test - training.mean(axis=0)) ** 2).sum(), leaves


def tuned_scikit_learn(public: PublicTable, seed: int) -> Fitted:
    """One-hot levels. Five folds choose alpha and the leaf size, by the score that is judged."""
    (training, test), is_classes = public.split(seed), public.task == "classification"
    matrix, target = public.one_hot(training), training[public.target].to_numpy()
    tree = (DecisionTreeClassifier if is_classes else DecisionTreeRegressor)(random_state=seed)
    falling = np.unique(tree.cost_complexity_pruning_path(matrix, target).ccp_alphas.clip(0))[::-1]
    ranks = np.unique(np.geomspace(1, len(falling), 15).round().astype(int)) - 1

    def negative_brier(fitted: Any, rows: np.ndarray, labels: np.ndarray) -> float:
        return -((fitted.predict_proba(rows) - (labels[:, None] == fitted.classes_)) ** 2).mean()

    search = GridSearchCV(
        tree,
        {"ccp_alpha": falling[ranks], "min_samples_leaf": [1, 5, 20, 50]},
        scoring=negative_brier if is_classes else "neg_mean_squared_error",
        cv=KFold(5, shuffle=True, random_state=seed),
        n_jobs=-1,
    ).fit(matrix, target)
    output = (search.predict_proba if is_classes else search.predict)(public.one_hot(test))
    return output, search.best_estimator_.get_n_leaves()


def cost() -> None:
    """From a CSV file to a stored version, on generated tables."""
    headings = "Default, 2 threads", "Default, 1 thread", "`prune: false`", "`folds: 0`"
    table("The time of a training", "Rows", "Task", *headings)
    for rows in (5_000, 200_000):
        for task, n_classes in (("2 classes", 2), ("regression", 0)):
            matrix, target = generate(rows, n_classes)
            frame = pd.DataFrame(matrix).add_prefix("x").assign(y=target)
            cells = as_file(frame)
            ways = [(2, {}), (1, {}), (2, {"prune": False}), (2, {"folds": 0})]
            works = (partial(_train, cells, threads, options) for threads, options in ways)
            seconds = race(dict(zip(headings, works, strict=True)), rounds=2)
            row(f"{rows:,}", task, *(f"{each:.2f} s" for each in seconds.values()))


def _train(cells: File, threads: int, options: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as root, Threads(threads) as pool:
        settings = TrainOptions(model="m", target="y", **options)
        train(settings, cells, Context(Store(root).prepared(), pool))
