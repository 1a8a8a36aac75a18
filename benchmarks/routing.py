"""Probabilities for a batch of rows from one tree, on one thread.

The peers are given float32, as they prefer, and Espalier float64.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from sklearn.tree import DecisionTreeClassifier

from benchmarks.synthetic import as_dataset, generate
from benchmarks.timing import race, row, table
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.routing.router import Router


def run(_: Path | None) -> None:
    table("Routing, 3 classes", "Depth", "Rows", "Espalier", "ONNX Runtime", "scikit-learn")
    for depth in (10, None):
        compare(depth)


def compare(depth: int | None) -> None:
    matrix, target = generate(200_000, 3)
    narrow = matrix.astype(np.float32)
    wide = narrow.astype(np.float64)
    tree = grow(as_dataset(wide, target, 3), GrowthOptions(max_depth=depth))
    router = Router(tree, np.arange(20))
    peer = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(narrow, target)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    graph = to_onnx(peer, narrow[:1], options={"zipmap": False}).SerializeToString()
    session = onnxruntime.InferenceSession(graph, options)
    for size in (1024, 1):
        contestants = {
            "Espalier": (wide, lambda rows: router.route(rows)[1]),
            "ONNX Runtime": (narrow, lambda rows: session.run(["probabilities"], {"X": rows})[0]),
            "scikit-learn": (narrow, peer.predict_proba),
        }
        answers = [score(rows[:size]) for rows, score in contestants.values()]
        assert all(np.isclose(answers[0], other, atol=1e-6).mean() > 0.99 for other in answers)
        # Eight batches in turn, so that no branch predictor can learn one by heart.
        turns = {
            name: partial(score_all, score, np.split(rows[: 8 * size], 8))
            for name, (rows, score) in contestants.items()
        }
        seconds = race(turns, rounds=30, calls=20)
        ours = seconds.pop("Espalier")
        peers = [f"{each / 8 * 1e6:.1f} µs ({each / ours:.1f}×)" for each in seconds.values()]
        row(depth or "any", f"{size:,}", f"{ours / 8 * 1e6:.1f} µs", *peers)


def score_all(score: Callable[[np.ndarray], np.ndarray], batches: list[np.ndarray]) -> None:
    for batch in batches:
        score(batch)
