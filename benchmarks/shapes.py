"""Time and peak memory on tables of several shapes, each library in a process of its own."""

import ctypes
import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from benchmarks.ensembles import BOOSTED, peers
from benchmarks.memory import status_bytes
from benchmarks.synthetic import as_dataset
from benchmarks.timing import race, row, table
from espalier_engine.data.schema import Feature
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.runtime.threads import Threads
from espalier_engine.training.ensembles import fit_ensemble
from espalier_engine.training.recipe import EnsembleOptions, Recipe

LEVELS = 12
SHAPES = {  # Rows, columns, and how many of those are categories.
    "200,000 × 20": (200_000, 20, 0),
    "The same with 5 categories, 10% gaps and weights": (200_000, 20, 5),
    "20,000 × 1,000": (20_000, 1000, 0),
    "2,000,000 × 20": (2_000_000, 20, 0),
}
CONTESTS = {"tree": ("scikit-learn",), "boosting": ("LightGBM", "XGBoost hist")}


def generate(rows: int, columns: int, categories: int) -> dict[str, np.ndarray]:
    matrix, target = make_classification(
        rows, columns, n_informative=10, flip_y=0.05, random_state=0
    )
    random, weights = np.random.default_rng(0), np.ones(rows)
    for column in matrix.T[:categories]:
        column[:] = random.permutation(LEVELS)[column.argsort().argsort() * LEVELS // rows]
    if categories:
        matrix[random.random(matrix.shape) < 0.1], weights = np.nan, random.uniform(0.5, 2, rows)
    return {"matrix": matrix.astype(np.float32), "target": target, "weights": weights}


def fit_of(
    kind: str,
    name: str,
    categories: int,
    matrix: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
) -> Callable[[], object]:
    """Put the table as the library prefers it, and return the fit."""
    if name == "Espalier":
        dataset, levels = as_dataset(matrix.astype(float), target, 2), tuple("abcdefghijkl")
        features = [
            Feature(f.name, "category", levels) for f in dataset.schema.features[:categories]
        ]
        schema = replace(
            dataset.schema, features=(*features, *dataset.schema.features[categories:])
        )
        dataset = replace(dataset, schema=schema, weights=weights)
        if kind == "tree":
            return partial(grow, dataset, GrowthOptions(max_depth=10))
        recipe = Recipe(BOOSTED, EnsembleOptions("boosting"))
        return lambda: fit_ensemble(replace(dataset), recipe, Threads(2))  # Binned anew each time.
    more = {"sample_weight": weights} if categories else {}
    if kind == "tree":
        peer, matrix = DecisionTreeClassifier(max_depth=10), np.asfortranarray(matrix)
    elif (peer := peers(kind)[name]) and name == "LightGBM":
        more["categorical_feature"] = list(range(categories))
    elif categories:
        peer.set_params(feature_types=["c"] * categories + ["q"] * (matrix.shape[1] - categories))
    return partial(peer.fit, matrix, target, **more)


def measure(file: str, kind: str, name: str, categories: int) -> tuple[float, int]:
    """A fit's seconds, and its peak memory above the loaded table. Linux only."""
    with np.load(file) as arrays:
        fit_of(kind, name, categories, *(each[:3000] for each in arrays.values()))()
        fit = fit_of(kind, name, categories, *arrays.values())
    ctypes.CDLL(None).malloc_trim(0)  # Else the fit would reuse, unseen, what loading has freed.
    Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
    before, (first,) = status_bytes("VmRSS"), race({name: fit}, 1).values()
    peak = status_bytes("VmHWM") - before
    return min(first, *race({name: fit}, 2 * (first < 5)).values()), peak


def run(_: Path | None) -> None:
    headings = [f"{kind}: {n}" for kind, names in CONTESTS.items() for n in ("Espalier", *names)]
    table("Shapes: a tree of depth 10 on one thread, and boosting on two", "Table", *headings)
    for title, shape in SHAPES.items():
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            np.savez(file.name, **generate(*shape))
            row(title, *(cell for kind in CONTESTS for cell in contest(file.name, kind, shape[2])))


def contest(file: str, kind: str, categories: int) -> list[str]:
    results = []
    for name in ("Espalier", *CONTESTS[kind]):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results.append(process.submit(measure, file, kind, name, categories).result())
    ratios = ["", *(f" ({seconds / results[0][0]:.1f}×)" for seconds, _ in results[1:])]
    return [
        f"{seconds:.2f} s{ratio}, {peak / 1e6:.0f} MB"
        for (seconds, peak), ratio in zip(results, ratios, strict=True)
    ]
