"""Choosing alpha by 10-fold cross-validation, on one thread, with the same folds and metric."""

from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.tree import DecisionTreeClassifier

from benchmarks.synthetic import as_dataset, generate
from benchmarks.timing import against, race, row, table
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.pruning.curve import score_path
from espalier_engine.pruning.path import weakest_link_path
from espalier_engine.training.folds import make_folds
from espalier_engine.training.study import cross_validate


def run(_: Path | None) -> None:
    headings = "Rows", "Espalier, every alpha", "scikit-learn, 30 alphas", "Brier score", "Leaves"
    table("Choosing alpha", *headings)
    for rows in (2_000, 10_000):
        compare(rows)


def compare(rows: int) -> None:
    matrix, target = generate(rows, 2)
    folds, found = make_folds(as_dataset(matrix, target, 2), 10, 0), {}

    def ours() -> None:
        dataset, options = as_dataset(matrix, target, 2), GrowthOptions()
        path = weakest_link_path(grow(dataset, options))
        (curve,) = score_path(path, cross_validate(dataset, options, folds), dataset, "brier")
        step = curve.choose("min")
        found["ours"] = curve.error[step], path.subtree(step).n_leaves

    def scikit_learn() -> None:
        tree = DecisionTreeClassifier(random_state=0)
        alphas = tree.cost_complexity_pruning_path(matrix, target).ccp_alphas
        grid = {"ccp_alpha": alphas[np.linspace(0, len(alphas) - 1, 30).astype(int)]}
        search = GridSearchCV(
            tree, grid, scoring="neg_brier_score", cv=PredefinedSplit(folds.block)
        )
        search.fit(matrix, target)
        found["theirs"] = -search.best_score_, search.best_estimator_.get_n_leaves()

    seconds = race({"Espalier": ours, "scikit-learn": scikit_learn}, rounds=2)
    (our_error, our_leaves), (their_error, their_leaves) = found["ours"], found["theirs"]
    row(
        f"{rows:,}",
        f"{seconds['Espalier']:.3f} s",
        against(seconds, "scikit-learn"),
        f"{our_error:.4f} / {their_error:.4f}",
        f"{our_leaves} / {their_leaves}",
    )
