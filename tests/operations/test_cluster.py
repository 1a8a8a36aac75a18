"""A real Dask scheduler and two workers, on loopback."""

import contextlib
import sys
from pathlib import Path

from tests.loans import loans
from tests.programs import listens
from tests.server import Process, Server, free_port, wait_until

DASK = Path(sys.executable).with_name("dask")
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
TABLE = loans(3000)


def test_a_cluster_gives_the_same_model_even_when_a_worker_is_killed(server, api, tmp_path):
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(
            Process([DASK, "scheduler", *LOCAL, "--port", str(port)], cwd=tmp_path)
        )
        scheduler.wait_until(lambda: listens(port))
        command = [DASK, "worker", address, *LOCAL, "--no-nanny", "--nthreads", "1"]
        workers = [stack.enter_context(Process(command, cwd=tmp_path)) for _ in range(2)]
        remote = stack.enter_context(Server(tmp_path / "store", ESPALIER_SCHEDULER=address)).api(
            "m"
        )
        wait_until(lambda: all("Registered to" in each.log() for each in workers))

        forest = {"kind": "forest", "n_estimators": 150}
        job = remote.start(TABLE, **forest)
        wait_until(lambda: (now := remote.job(job))["progress"] > 0.22 or now["ended"])
        workers[0].kill()
        assert remote.job(job)["stage"] == "fit", remote.job(job)
        assert remote.outcome(job)["result"]["digest"] == api.train(TABLE, **forest)["digest"]

        for options in ({"kind": "boosting", "n_estimators": 3}, {"max_depth": 3}):
            there, here = (each.train(TABLE, folds=3, **options) for each in (remote, api))
            assert (there["digest"], there["metrics"]) == (here["digest"], here["metrics"])
        asked = {"version": 3, "resamples": 4, "compare": False}
        assert (
            remote.post("/diagnose", **asked)["stability"]
            == api.post("/diagnose", **asked)["stability"]
        )

        job = remote.start(TABLE, kind="forest", n_estimators=2000)
        wait_until(lambda: (now := remote.job(job))["progress"] > 0.2 or now["ended"])
        workers[1].kill()
        assert remote.outcome(job)["problem"]["code"] == "cluster_unavailable"
