"""Fresh trainings of each kind, and whole answers about them. `python -m tests.released.pinned`
writes them down again, which is right only for a change that the changelog tells of.
"""

import json
import tempfile
from pathlib import Path

from tests.loans import loans
from tests.server import PENGUINS, Server, checked

FILE = Path(__file__).with_name("pinned.json")
LOANS = loans(400)
MASS = {"target": "body_mass_g"}
TRAININGS = {
    "default": (LOANS, {"favourable": "good", "cutoff": {"bad": 0.3}}),
    "unpruned": (LOANS, {"prune": False}),
    "entropy": (PENGUINS, {"target": "species", "criterion": "entropy", "weight": "year"}),
    "budget": (PENGUINS, {"target": "island", "max_leaf_nodes": 9, "class_weight": "balanced"}),
    "numbers": (PENGUINS, MASS | {"min_samples_leaf": 3, "thresholds": "round"}),
    "medians": (PENGUINS, MASS | {"criterion": "absolute_error", "max_depth": 5}),
    "poisson": (PENGUINS, MASS | {"criterion": "poisson", "min_impurity_decrease": 0.1}),
    "histogram": (LOANS, {"splitter": "histogram", "max_bins": 16, "max_depth": 6}),
    "surrogates": (PENGUINS, {"target": "species", "missing": "surrogate", "folds": 0}),
    "lookahead": (PENGUINS, {"target": "species", "search": "lookahead", "max_depth": 3}),
    "loss": (LOANS, {"loss": {"bad": {"good": 4}}, "ccp_alpha": 0.002}),
    "monotonic": (LOANS, {"favourable": "good", "monotonic": {"income": "increasing"}}),
    "several": (PENGUINS, {"target": ["species", "sex"], "max_depth": 4}),
    "forest": (LOANS, {"kind": "forest", "n_estimators": 5}),
    "extra_trees": (PENGUINS, MASS | {"kind": "extra_trees", "n_estimators": 5}),
    "boosting": (PENGUINS, MASS | {"kind": "boosting", "n_estimators": 5, "subsample": 0.8}),
    "boosted_classes": (LOANS, {"kind": "boosting", "n_estimators": 5, "favourable": "good"}),
}
# Its last digits follow the processor's own exp.
UNSTEADY_DIGESTS = ("boosted_classes",)


def answers(server):
    found = {}
    for name, (table, options) in TRAININGS.items():
        version = server.api(f"pinned-{name}").post("/train", table, **{"target": "y"} | options)
        kept = ("leaves", "scores") + ("digest",) * (name not in UNSTEADY_DIGESTS)
        found[name] = {part: version[part] for part in kept}
    for name in ("default", "boosted_classes"):
        api = server.api(f"pinned-{name}")
        version = api.get()
        found[f"{name}: version"] = {
            part: each
            for part, each in version.items()
            if part not in ("created", "seconds", "digest", "dataset")
        }
        found[f"{name}: predict"] = api.predict(LOANS[:3])
        found[f"{name}: explain"] = api.post("/explain", LOANS[:2], include=["reasons"])
        found[f"{name}: evaluate"] = api.post("/evaluate", loans(200, seed=1), by="region")
    api = server.api("pinned-default")
    found["diagnose"] = api.post("/diagnose", resamples=4, folds=3, compare=False)
    api.prune(max_leaf_nodes=3)
    found |= {part: api.get(part) for part in ("tree", "rules", "cutoffs")}
    found["diff"] = checked(api.http.get(f"/models/{api.model}/versions/2/diff"))["rules"]
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store, Server(store) as running:
        lines = (
            f"{json.dumps(name)}: {json.dumps(each)}" for name, each in answers(running).items()
        )
        FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
