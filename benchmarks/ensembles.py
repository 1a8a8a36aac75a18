"""Forests of 100 trees, and boosting of 100 trees with 31 leaves, fitted on two threads."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import pandas as pd
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

from benchmarks.public_tables import PublicTable, load_tables
from benchmarks.routing import score_all
from benchmarks.synthetic import as_dataset, generate
from benchmarks.timing import race, row, table
from espalier import TreeClassifier, TreeRegressor
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.model.model import Model
from espalier_engine.runtime.threads import Threads
from espalier_engine.training.ensembles import fit_ensemble
from espalier_engine.training.recipe import EnsembleOptions, Recipe

ROWS = 200_000
SEEDS = range(2)
FOREST = GrowthOptions(max_features=4)
BOOSTED = GrowthOptions(splitter="histogram", max_leaf_nodes=31, min_samples_leaf=20, l2=1)
GROWTH = {"forest": FOREST, "extra_trees": FOREST, "boosting": BOOSTED}


def peers(kind: str, role: str = "Classifier") -> dict[str, Any]:
    if kind != "boosting":
        name = "RandomForest" if kind == "forest" else "ExtraTrees"
        return {"scikit-learn": getattr(ensemble, name + role)(n_jobs=2, random_state=0)}
    leaf_wise = {"grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0, "max_bin": 255}
    return {
        "LightGBM": getattr(lightgbm, f"LGBM{role}")(reg_lambda=1, n_jobs=2, verbose=-1),
        "XGBoost hist": getattr(xgboost, f"XGB{role}")(
            learning_rate=0.1, n_jobs=2, enable_categorical=True, **leaf_wise
        ),
        "HistGradientBoosting": getattr(ensemble, f"HistGradientBoosting{role}")(
            l2_regularization=1, early_stopping=False
        ),
        # Its trees are symmetric, so these have 32 leaves.
        "CatBoost": getattr(catboost, f"CatBoost{role}")(
            100, 0.1, 5, thread_count=2, verbose=0, allow_writing_files=False
        ),
    }


def run(folder: Path | None) -> None:
    matrix, target = generate(ROWS + 50_000, 2)
    matrix = matrix.astype(np.float32).astype(np.float64)
    table("Fitting 200,000 × 20", "Kind", "Library", "Time", "Test accuracy")
    for kind in GROWTH:
        fitting(kind, matrix, target)
    table("Routing, one thread", "Kind", "Library", "1 row", "1,024 rows")
    routing("forest", matrix[:20_000], target[:20_000], matrix[ROWS:])
    routing("boosting", matrix[:ROWS], target[:ROWS], matrix[ROWS:])
    if folder is not None:
        table(
            "Public tables: test score, and time from DataFrames",
            "Kind",
            "Library",
            "Mean score",
            "Time",
        )
        for kind in GROWTH:
            on_public_tables(kind, load_tables(folder))


def ours(kind: str, matrix: np.ndarray, target: np.ndarray) -> Model:
    with Threads(2) as threads:
        return fit_ensemble(
            as_dataset(matrix, target, 2), Recipe(GROWTH[kind], EnsembleOptions(kind)), threads
        )


def fitting(kind: str, matrix: np.ndarray, target: np.ndarray) -> None:
    training, test, others, models = (matrix[:ROWS], target[:ROWS]), matrix[ROWS:], peers(kind), []
    contestants = {"Espalier": lambda: models.append(ours(kind, *training))}
    contestants |= {name: partial(peer.fit, *training) for name, peer in others.items()}
    seconds = race(contestants, rounds=3 if kind == "boosting" else 1)
    predicted = {"Espalier": models[0].answer(test[:, models[0].features])[2].argmax(axis=1)}
    for name, found in (predicted | {n: peer.predict(test) for n, peer in others.items()}).items():
        ratio = f"{seconds[name]:.2f} s ({seconds[name] / seconds['Espalier']:.2f}×)"
        row(kind, name, ratio, f"{(found == target[ROWS:]).mean():.4f}")


def routing(kind: str, matrix: np.ndarray, target: np.ndarray, test: np.ndarray) -> None:
    """Each library scores its own model by its quickest call, and ONNX Runtime the first one's."""
    model = ours(kind, matrix, target)
    others = {n: p.fit(matrix, target) for n, p in peers(kind).items()}
    narrow, calls = test.astype(np.float32), dict[str, Callable[[np.ndarray], object]]()
    if kind == "forest":
        (peer,) = others.values()
        calls["scikit-learn"] = peer.set_params(n_jobs=1).predict_proba
        graph = to_onnx(peer, narrow[:1], options={"zipmap": False})
    else:
        booster, xgb = others["LightGBM"].booster_, others["XGBoost hist"].get_booster()
        xgb.set_param({"nthread": 1})
        calls["LightGBM"] = partial(booster.predict, num_threads=1)
        calls["XGBoost hist"] = xgb.inplace_predict
        calls["HistGradientBoosting"] = others["HistGradientBoosting"].predict_proba
        calls["CatBoost"] = partial(others["CatBoost"].predict_proba, thread_count=1)
        graph = onnxmltools.convert_lightgbm(
            booster, initial_types=[("X", FloatTensorType([None, 20]))], zipmap=False
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    calls["ONNX Runtime"] = lambda rows: session.run(["probabilities"], {"X": rows})
    contestants = {
        "Espalier": (np.ascontiguousarray(test[:, model.features]), model._combiner.values)
    }
    contestants |= {name: (narrow, call) for name, call in calls.items()}
    with threadpool_limits(1):
        times = [
            race(
                {
                    n: partial(score_all, call, batches(n, rows, size))
                    for n, (rows, call) in contestants.items()
                },
                rounds=5,
            )
            for size in (1, 1024)
        ]
    for name in contestants:
        row(
            kind,
            name,
            *(f"{t[name] / 32 * 1e6:,.1f} µs ({t[name] / t['Espalier']:.1f}×)" for t in times),
        )


def batches(name: str, rows: np.ndarray, size: int) -> list[np.ndarray]:
    """CatBoost is quickest with each column's cells together."""
    return [
        np.array(each, order="F" if name == "CatBoost" else "C")
        for each in np.split(rows[: 32 * size], 32)
    ]


def on_public_tables(kind: str, tables: list[PublicTable]) -> None:
    for name in ("Espalier", *peers(kind)):
        start = time.perf_counter()
        scores = [test_score(kind, name, public, seed) for public in tables for seed in SEEDS]
        row(kind, name, f"{np.mean(scores):.4f}", f"{time.perf_counter() - start:.1f} s")


def test_score(kind: str, name: str, public: PublicTable, seed: int) -> float:
    """scikit-learn's forests get levels one-hot, and the boosters get them as categories."""
    frames, is_classes = public.split(seed), public.task == "classification"
    classes = np.unique(public.frame[public.target])
    known, actual = (
        np.searchsorted(classes, f[public.target]) if is_classes else f[public.target]
        for f in frames
    )
    if name == "Espalier":
        model = (TreeClassifier if is_classes else TreeRegressor)(kind=kind, seed=seed, n_jobs=2)
        training, test = (each.drop(columns=public.target) for each in frames)
        with warnings.catch_warnings(action="ignore"):
            found = model.fit(training, known).predict(test)
    else:
        peer = peers(kind, "Classifier" if is_classes else "Regressor")[name]
        training, test = (
            public.one_hot(f) if kind != "boosting" else with_codes(public, f) for f in frames
        )
        more = (
            {"cat_features": list(training.select_dtypes("category"))} if name == "CatBoost" else {}
        )
        found = np.ravel(peer.fit(training, known, **more).predict(test))
    return float(np.mean(found == actual) if is_classes else r2_score(actual, found))


def with_codes(public: PublicTable, part: pd.DataFrame) -> pd.DataFrame:
    whole = public.frame.drop(columns=public.target)
    codes = {
        name: pd.Categorical(whole[name].astype("category").cat.codes + 1)
        for name in public.categorical
    }
    return whole.assign(**codes).loc[part.index]
