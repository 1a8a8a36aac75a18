"""Whole calls of `fit` and `predict` on DataFrames, beside scikit-learn's, on one thread."""

import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from sklearn import ensemble, tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.public_tables import PublicTable, load_tables
from benchmarks.timing import race, row, table
from espalier import TreeClassifier, TreeRegressor

MOST_ROWS = 10_000


def run(folder: Path | None) -> None:
    if folder is None:
        print("\nThe estimators were not measured: they need --tables.")
        return
    warnings.simplefilter("ignore")
    tables = [each for each in load_tables(folder, 300) if len(each.frame) <= MOST_ROWS]
    for kind in ("tree", "forest"):
        calls = "fit", "predict, a quarter of the rows", "predict, one row"
        table(f"A {kind} with no limit on its size, against scikit-learn", "Table", *calls)
        ratios = []
        for public in tables:
            seconds = timed(public, kind)
            ratios.append([theirs / ours for ours, theirs in seconds])
            cells = (f"{ours * 1000:.2f} ms ({theirs / ours:.1f}×)" for ours, theirs in seconds)
            row(
                "{}, {:,} × {}".format(public.name, *_features(public.split(0)[0], public).shape),
                *cells,
            )
        row(
            "Geometric mean",
            *(f"{geometric_mean(each):.2f}×" for each in zip(*ratios, strict=True)),
        )


def timed(public: PublicTable, kind: str) -> list[tuple[float, ...]]:
    training, test = public.split(0)
    models, rounds = (
        {"Espalier": ours(public, kind), "peer": peer(public, kind)},
        7 if kind == "tree" else 2,
    )
    arguments = _features(training, public), training[public.target]
    seconds = [race({name: partial(each.fit, *arguments) for name, each in models.items()}, rounds)]
    for rows in (_features(test, public), _features(test[:1], public)):
        seconds.append(
            race({name: partial(each.predict, rows) for name, each in models.items()}, 7, 5)
        )
    return [tuple(each.values()) for each in seconds]


def ours(public: PublicTable, kind: str) -> Any:
    estimator = TreeClassifier if public.task == "classification" else TreeRegressor
    return estimator(prune=False) if kind == "tree" else estimator(kind=kind)


def peer(public: PublicTable, kind: str) -> Any:
    """It gets levels as codes, which is its quickest, and no pipeline where there is no text."""
    role = "Classifier" if public.task == "classification" else "Regressor"
    model = (
        getattr(tree, f"DecisionTree{role}")
        if kind == "tree"
        else getattr(ensemble, f"RandomForest{role}")
    )
    if not public.categorical:
        return model()
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return make_pipeline(
        make_column_transformer((codes, public.categorical), remainder="passthrough"), model()
    )


def _features(part: Any, public: PublicTable) -> Any:
    return part.drop(columns=public.target)
