import os
import re
import subprocess
import sys

from espalier_engine.runtime.kernel import CACHE
from tests.server import PENGUINS, Server


def test_nothing_compiles_once_the_cache_is_warm(tmp_path):
    with Server(tmp_path, NUMBA_DEBUG_CACHE="1", PYTHONUNBUFFERED="1") as server:
        api = server.api("m")
        for options in (
            {"target": "species", "criterion": "entropy", "weight": "year", "max_leaf_nodes": 5},
            {"target": "sex", "features": "island", "class_weight": "balanced"},
            {"target": "body_mass_g", "features": "bill_depth_mm", "ccp_alpha": 1},
            {"target": "year", "criterion": "absolute_error", "missing": "surrogate"},
            {
                "target": "year",
                "criterion": "poisson",
                "splitter": "histogram",
                "shrinkage": "auto",
            },
            {"target": "year", "task": "regression", "monotonic": '{"body_mass_g": "increasing"}'},
            {"target": ["species", "sex"], "search": "lookahead", "max_depth": 2},
        ):
            api.train(PENGUINS, folds=2, **options)
            api.prune()
            api.prune(PENGUINS)
            api.get("pruning")
            api.post("/explain", PENGUINS)
            api.predict([{}], absent="missing")
        for options in ({"kind": "forest"}, {"kind": "extra_trees"}, {"kind": "boosting"}):
            for target in ("species", "body_mass_g"):
                api.train(PENGUINS, target=target, n_estimators=2, max_features=2, **options)
                api.post("/explain", PENGUINS)
        api.train(PENGUINS, target="species", kind="boosting", n_estimators=2, early_stopping=True)
        api.post("/evaluate", PENGUINS)
        api.train(PENGUINS, target="species", max_depth=3)
        api.post("/explain", PENGUINS, include=["reasons", "counterfactuals"], favourable="Gentoo")
        api.post("/diagnose", folds=2, compare=False)
        # Other tests may have added to the cache, but only after the warm-up had marked it.
        loaded = re.findall(r"data loaded from '(.*)'", server.log())
        assert max(map(os.path.getmtime, loaded)) <= os.path.getmtime(CACHE / "compiled/finished")
        assert [line for line in server.log().splitlines() if "data saved" in line] == []


def test_a_cache_that_cannot_be_written_is_copied_and_used(tmp_path):
    script = """
import tempfile
def refuse(dir):
    tempfile.TemporaryFile = real
    raise PermissionError
real, tempfile.TemporaryFile = tempfile.TemporaryFile, refuse
from espalier_engine.runtime import kernel
from espalier_engine.training import warm_up
assert warm_up.is_compiled()
warm_up.compile_all()
print(kernel.CACHE, sum(len(each.stats.cache_misses) for each in kernel.KERNELS))
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    folder, misses = printed.split()
    assert (folder.startswith(str(tmp_path)), folder.endswith(CACHE.name), misses) == (
        True,
        True,
        "0",
    )
    assert list(tmp_path.iterdir()) == []
