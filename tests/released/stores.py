"""Makes a small store and database in today's format: `python -m tests.released.stores FOLDER`.

Run it once for each new format. A released format's folder never changes.
"""

import contextlib
import json
import shutil
import sqlite3
import sys
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from espalier_client import Client
from tests.risks import CLAIMS, SURVIVAL, patients, policies
from tests.server import PENGUINS, Server, checked, rows_of
from tests.tables import ARROW, arrow_bytes

_RANDOM = np.random.RandomState(0)
_SIZES = _RANDOM.normal(size=60).round(2)
COLUMNS = {
    "size": [None if at % 9 == 0 else size for at, size in enumerate(_SIZES.tolist())],
    "day": [f"2025-01-{10 + int(4 * abs(size)):02}" for size in _SIZES],
    "grade": [["low", "mid", "high"][int(size > -0.5) + int(size > 0.5)] for size in _SIZES],
    "wood": _RANDOM.choice(["ash", "elm", "oak"], 60).tolist(),
    "y": ["good" if size > 0 else "bad" for size in _SIZES + _RANDOM.normal(size=60) / 2],
}
ROWS = rows_of(**COLUMNS)


def fill(server):
    api = server.api("tree")
    ordered = {"grade": ["low", "mid", "high"]}
    api.train(ROWS, ordered=ordered, missing="surrogate", shrinkage=2, folds=3, favourable="good")
    api.prune(folds=3)
    for cutoff in (0.2, 0.3):
        api.post("/revise", cutoff={"bad": cutoff}, version=2)
    checked(server.http.delete("/models/tree/versions/3"))
    api.promote(2), api.promote(4, note="A lower cutoff"), api.alias("POST")
    api.post("/explain", ROWS[:3], record=True, subject="wood", include=["reasons"])
    checked(server.http.post("/decisions/erase", json={"subject": ROWS[0]["wood"]}))
    dated = [
        row | {"ash": int(row["wood"] == "ash"), "elm": int(row["wood"] == "elm"), "name": at}
        for at, row in enumerate(ROWS)
    ]
    policy = {"favourable": "good", "fixed": ["day"], "strict": ["unseen_category"]}
    server.api("dated").post("/train", dated, target="y", ignore=["name", "size"], **policy)
    server.api("dated").train(dated, time="day", folds=2, monotonic={"size": "increasing"})
    server.api("dated").train(dated, features=["day", "ash", "elm"], max_depth=2, folds=2)
    tested = server.api("tested")
    cases = [row | {"case": at // 2, "w": 1 + at % 3} for at, row in enumerate(ROWS)]
    tested.train(cases, holdout=0.3, protected=["wood"], group="case", weight="w")
    tested.prune(max_leaf_nodes=2, folds=0)
    later = {"column": "day", "from": "2025-01-14"}
    tested.train(ROWS, holdout=later, protected=["wood"], kind="forest", n_estimators=2)
    tested.predict(cases[:6:2], record=True, subject="case", version=2)
    for outcome in ("good", "bad"):
        tested.post("/outcomes", [{"subject": 1, "y": outcome}])
    edited = server.api("edited")
    edited.train(ROWS, max_depth=3, folds=2, holdout=0.2)
    by_wood = {"node": 0, "split": {"feature": "wood", "levels": ["ash"]}, "note": "Ash first"}
    edited.post("/edit", edits=[by_wood])
    edited.prune(max_leaf_nodes=3, folds=2)
    server.api("claims").train(policies(80), max_depth=2, shrinkage=2, holdout=0.25, **CLAIMS)
    server.api("survival").train(patients(60), max_depth=2, holdout=0.25, **SURVIVAL)
    server.api("survival").prune(max_leaf_nodes=2, folds=2)
    scale = {"points": {"score": 600, "odds": 50, "double": 20}, "favourable": "good"}
    server.api("card").train(ROWS, kind="scorecard", max_splits=5, min_samples_leaf=5, **scale)
    for _ in range(2):
        server.api("gone").train(ROWS[:9])
    checked(server.http.delete("/models/gone"))
    checked(server.http.post("/datasets", json={"rows": ROWS[:5]}))
    server.api("boosting").train(ROWS, kind="boosting", n_estimators=3, min_samples_leaf=5, folds=2)
    options = {
        "model": "forest",
        "target": "y",
        "kind": "forest",
        "n_estimators": 3,
        "max_depth": 2,
    }
    checked(server.http.post("/train", params=options, content=arrow_bytes(COLUMNS), headers=ARROW))
    few = b"\n".join(PENGUINS.split(b"\n")[:300:10])
    server.api("several").train(few, target=["body_mass_g", "bill_length_mm"], max_depth=2)
    estimator = DecisionTreeClassifier(max_depth=2).fit(_SIZES[:, None], COLUMNS["y"])
    with Client(server.url) as client:
        client.import_model("imported", estimator, features=["size"])


def questions(server):
    """Each as a method, a path and a body."""
    yield from (
        ("GET", path, None)
        for path in ("/models", "/models/dated", "/models/tree/aliases/champion", "/datasets")
    )
    for model in (each["model"] for each in server.http.get("/models").json()["models"]):
        for each in server.http.get(f"/models/{model}").json()["versions"]:
            path = f"/models/{model}/versions/{each['version']}"
            yield "GET", path, None
            table = {"dataset": server.http.get(path).json()["dataset"]}
            table = table if table["dataset"] else {"rows": ROWS[:9]}
            yield "POST", "/predict", {"model": model, "version": each["version"], **table}
    yield from (
        ("GET", f"/models/tree/versions/4/{part}", None) for part in ("tree", "pruning", "cutoffs")
    )
    yield from (
        ("GET", f"/models/tested/versions/2/{part}", None) for part in ("rules?class=bad", "diff")
    )
    for part in ("tree", "pruning", "diff", "nodes/0/candidates"):
        yield "GET", f"/models/edited/versions/3/{part}", None
    yield from (
        ("GET", f"/models/{each}/versions/latest/tree", None) for each in ("claims", "survival")
    )
    for decision in server.http.post("/decisions/search").json()["decisions"]:
        yield "GET", f"/decisions/{decision['id']}", None


if __name__ == "__main__":
    store = (folder := Path(sys.argv[1])) / "store"
    with Server(store) as running:
        fill(running)
        asked = [
            [method, path, body, checked(running.http.request(method, path, json=body))]
            for method, path, body in questions(running)
        ]
    (folder / "answers.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in asked))
    with contextlib.closing(sqlite3.connect(store / "espalier.sqlite")) as database:
        database.execute("VACUUM")
    (store / "espalier.sqlite-locks").unlink()
    shutil.rmtree(store / "drafts")
