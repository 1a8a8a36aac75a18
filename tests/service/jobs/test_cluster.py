"""A real Dask scheduler and two workers, on loopback."""

import contextlib
import operator
import sys
from pathlib import Path

from distributed import Client, LocalCluster

from espalier.jobs.cluster import Cluster
from tests.loans import loans
from tests.programs import listens
from tests.server import App, Process, free_port, wait_until

DASK = Path(sys.executable).with_name("dask")
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
TABLE = loans(3000)


def test_every_worker_keeps_the_table_until_the_job_ends():
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **place) as dask,
        Client(dask, set_as_default=False) as client,
    ):

        def copies(dask_scheduler):
            tasks = dask_scheduler.tasks.values()
            return [len(each.who_has or ()) for each in tasks if each.prefix.name == "str"]

        with Cluster(1, dask.scheduler_address) as cluster:
            assert cluster.spread(operator.getitem, "ab", [0, 1]) == ["a", "b"]
            wait_until(lambda: not any(client.processing().values()))
            client.amm.run_once()
            wait_until(lambda: client.run(lambda: None))  # By now the workers have heard of it.
            assert client.run_on_scheduler(copies) == [2]
        wait_until(lambda: not dask.scheduler.tasks)
        assert not dask.scheduler.unrunnable


def test_a_cluster_gives_the_same_model_even_when_a_worker_is_killed(server, api, tmp_path):
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(
            Process([DASK, "scheduler", *LOCAL, "--port", str(port)], cwd=tmp_path)
        )
        scheduler.wait_until(lambda: listens(port))
        command = [DASK, "worker", address, *LOCAL, "--no-nanny", "--nthreads", "1"]
        workers = [stack.enter_context(Process(command, cwd=tmp_path)) for _ in range(2)]
        remote = stack.enter_context(App(tmp_path / "store", scheduler=address)).api("m")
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
