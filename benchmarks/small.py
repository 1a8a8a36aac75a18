"""Fits on public tables, on one thread. Peers get levels as codes, which is their quickest."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import lightgbm
import numpy as np
from sklearn import ensemble, tree

from benchmarks.public_tables import load_tables
from benchmarks.timing import race, row, table
from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.training.ensembles import fit_ensemble
from espalier_engine.training.recipe import EnsembleOptions, Recipe

KINDS = {
    "tree": "scikit-learn",
    "forest": "scikit-learn",
    "extra_trees": "scikit-learn",
    "boosting": "LightGBM",
}


def drawn_features(dataset: Dataset) -> int:
    count = len(dataset.values)
    return math.isqrt(count) if dataset.schema.has_classes else count


def ours(kind: str, dataset: Dataset) -> object:
    dataset.derived.clear()  # Sorting and binning count too.
    options = GrowthOptions("gini" if dataset.schema.has_classes else "squared_error")
    if kind == "tree":
        return grow(dataset, options)
    if kind == "boosting":
        options = replace(
            options, splitter="histogram", max_leaf_nodes=31, min_samples_leaf=20, l2=1
        )
    else:
        options = replace(options, max_features=drawn_features(dataset))
    return fit_ensemble(dataset, Recipe(options, EnsembleOptions(kind)))


def peer(kind: str, dataset: Dataset) -> Callable[[], object]:
    role, target = "Classifier" if dataset.schema.has_classes else "Regressor", dataset.target
    matrix = np.asfortranarray(dataset.values.T, np.float32)
    if kind == "tree":
        return partial(getattr(tree, f"DecisionTree{role}")().fit, matrix, target)
    if kind == "boosting":
        levels = [at for at, each in enumerate(dataset.schema.features) if each.takes_subsets]
        model = getattr(lightgbm, f"LGBM{role}")(reg_lambda=1, n_jobs=1, verbose=-1)
        return partial(model.fit, matrix, target, categorical_feature=levels)
    name = "RandomForest" if kind == "forest" else "ExtraTrees"
    return partial(
        getattr(ensemble, name + role)(max_features=drawn_features(dataset)).fit, matrix, target
    )


def run(folder: Path | None) -> None:
    if folder is None:
        return
    table(
        "Public tables, one thread",
        "Table",
        *(f"{kind}, against {name}" for kind, name in KINDS.items()),
    )
    ratios: dict[str, list[float]] = {kind: [] for kind in KINDS}
    for public in load_tables(folder, min_rows=300):
        dataset, cells = public.dataset(public.frame), []
        for kind in KINDS:
            rounds = 7 if kind == "tree" else 1 if len(dataset) > 20_000 else 2
            seconds = race(
                {"ours": partial(ours, kind, dataset), "peer": peer(kind, dataset)}, rounds
            )
            ratios[kind].append(seconds["peer"] / seconds["ours"])
            cells.append(f"{1000 * seconds['ours']:,.1f} ms ({ratios[kind][-1]:.1f}×)")
        row(f"{public.name}, {len(dataset):,} × {len(dataset.values)}", *cells)
    row("Geometric mean", *(f"{geometric_mean(each):.2f}×" for each in ratios.values()))
