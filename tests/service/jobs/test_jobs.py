import contextlib
import os
import random
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.server import PENGUINS, Server, checked, codes, rows_of, wait_until
from tests.tables import ARROW, arrow_bytes

pytestmark = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux's /proc")

ROWS = rows_of(x=[1, 2], y="ab")
ONE_AT_A_TIME = {"ESPALIER_MAX_RUNNING_JOBS": "1", "ESPALIER_MAX_QUEUED_JOBS": "1"}


def stall(server):
    """Freeze the warm training process, so that the next job runs until the test says."""
    server.api("m").train(ROWS)
    (trainer,) = server.children()
    os.kill(trainer, signal.SIGSTOP)
    return trainer


def running(api, job):
    return wait_until(lambda: api.job(job)["state"] == "running") and job


def test_an_asynchronous_training_is_a_job_to_poll(api):
    body = {"model": api.model, "target": "y", "rows": ROWS}
    accepted = api.http.post("/train", json=body, headers={"Prefer": "respond-async"})
    assert (accepted.status_code, accepted.headers["location"]) == (
        202,
        f"/jobs/{accepted.json()['id']}",
    )
    job = api.outcome(accepted.json())
    assert (job["state"], job["progress"], job["problem"], job["result"]) == (
        "done",
        1,
        None,
        api.get(),
    )
    assert checked(api.http.get("/jobs?limit=1"))["jobs"] == [job]
    checked(api.http.delete(f"/jobs/{job['id']}"), "job_ended")
    checked(api.http.get("/jobs/unheard%00of"), "job_not_found")
    waited = api.http.post("/train", json=body, headers={"Prefer": "respond-async, wait=100"})
    assert (waited.status_code, waited.headers["location"]) == (
        201,
        f"/models/{api.model}/versions/2",
    )


def test_bad_options_are_refused_at_once_and_a_bad_table_fails_its_job(api):
    api.start(ROWS, max_dept=2, fails="unknown_option")
    job = api.outcome(api.start(ROWS, target="z"))
    assert (job["state"], job["problem"]["code"], job["problem"]["status"]) == (
        "failed",
        "unknown_column",
        422,
    )


def test_progress_rises_through_the_folds_and_a_cancel_stops_the_work(api):
    dice = random.Random(0)
    rows = [{name: dice.random() for name in "abcdy"} for _ in range(30_000)]
    job = api.start(rows, folds=100, criterion="absolute_error")
    first = wait_until(lambda: (now := api.job(job))["stage"] == "validate" and now["progress"])
    wait_until(lambda: api.job(job)["progress"] > first)
    assert checked(api.http.delete(f"/jobs/{job['id']}"))["state"] == "cancelled"
    assert api.train(ROWS)["version"] == 1


def test_retries_with_one_key_make_one_version(api):
    def train(rows=ROWS):
        body = {"model": api.model, "target": "y", "rows": rows}
        return api.http.post("/train", json=body, headers={"Idempotency-Key": api.model})

    with ThreadPoolExecutor(6) as pool:
        answers = [checked(each) for each in pool.map(lambda _: train(), range(6))]
    assert [*answers, checked(train())] == [api.get()] * 7
    checked(train(ROWS * 2), "idempotency_key_reused")
    assert api.get()["version"] == 1


def test_the_queue_is_bounded_and_a_killed_job_fails_alone(tmp_path):
    with Server(tmp_path, **ONE_AT_A_TIME) as server:
        api, trainer = server.api("m"), stall(server)
        stuck, queued = running(api, api.start(ROWS, key="first")), api.start(ROWS)
        refused = server.http.post("/prune", json={"model": "m"})
        assert (checked(refused, "queue_full")["status"], refused.headers["retry-after"]) == (
            429,
            "5",
        )
        assert api.start(ROWS, key="first")["id"] == stuck["id"]
        assert api.predictions(x=[1, 2]) == ["a", "b"]
        checked(server.http.delete(f"/jobs/{queued['id']}"))
        queued = api.start(ROWS)
        os.kill(trainer, signal.SIGKILL)
        assert "Killed" in api.outcome(stuck)["problem"]["detail"]
        assert api.outcome(queued)["result"]["version"] == 2
        assert api.outcome(api.start(ROWS, key="first"))["result"]["version"] == 3


def test_a_job_that_runs_out_of_memory_fails_alone(tmp_path):
    with Server(tmp_path, ESPALIER_MAX_JOB_BYTES="500MiB") as server:
        api = server.api("m")
        wide = arrow_bytes({f"x{n}": np.arange(10**6) % 2.0 for n in range(80)}, "zstd")
        query = {"model": "m", "target": "x0"}
        checked(api.http.post("/train", params=query, content=wide, headers=ARROW), "out_of_memory")
        assert api.train(ROWS)["version"] == 1


def test_another_server_sees_and_cancels_a_job_and_knows_when_its_server_died(tmp_path):
    with Server(tmp_path, **ONE_AT_A_TIME) as first, Server(tmp_path) as second:
        api, other, trainer = first.api("m"), second.api("m"), stall(first)
        job = running(other, api.start(ROWS))
        checked(second.http.delete(f"/jobs/{job['id']}"))
        wait_until(lambda: trainer not in first.children())
        stall(first)
        jobs = running(other, api.start(ROWS, key="k")), api.start(ROWS)
        first.kill()
        assert [other.job(each)["problem"]["code"] for each in jobs] == ["job_interrupted"] * 2
        done = other.outcome(other.start(ROWS, key="k"))
        assert done["result"]["version"] == 3

        # As if the server had died just after the version was published.
        with (
            contextlib.closing(sqlite3.connect(tmp_path / "espalier.sqlite")) as database,
            database,
        ):
            change = "state = 'running', stage = 'store', ended = NULL, result = NULL, server = 1"
            database.execute(f"UPDATE espalier_jobs SET {change} WHERE id = ?", [done["id"]])
        assert other.start(ROWS, key="k")["result"] == done["result"]


def test_training_processes_end_with_their_server(own_process):
    own_process.api("m").train(ROWS)
    (trainer,) = own_process.children()
    own_process.process.kill()

    def has_ended():
        try:
            return ") Z " in Path(f"/proc/{trainer}/stat").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    assert wait_until(has_ended)


@pytest.mark.parametrize("finishes", [True, False])
def test_sigterm_drains(tmp_path, finishes):
    patience = {"ESPALIER_DRAIN_SECONDS": "3", "ESPALIER_STOP_SECONDS": "100" if finishes else "0"}
    with Server(tmp_path, **patience) as server, ThreadPoolExecutor() as pool:
        api, trainer = server.api("m"), stall(server)
        training = pool.submit(api.train, ROWS, fails=None if finishes else "job_interrupted")
        wait_until(lambda: checked(server.http.get("/jobs?state=running"))["jobs"])
        server.process.terminate()
        wait_until(lambda: server.http.get("/health/ready").status_code == 503)
        assert api.predictions(x=[1]) == ["a"]
        if finishes:
            wait_until(lambda: "Waiting for connections to close" in server.log())
            os.kill(trainer, signal.SIGCONT)
        assert training.result().get("version") == (2 if finishes else None)
        server.process.wait(60)


def test_a_stored_dataset_trains_scores_and_can_be_erased(api):
    table = PENGUINS.replace(b"year", api.model.encode())
    stored = checked(
        api.http.post("/datasets", content=table, headers={"Content-Type": "text/csv"})
    )
    path = f"/datasets/{stored['dataset']}"
    assert (stored["rows"], stored["columns"][2]) == (
        344,
        {"name": "bill_length_mm", "type": "number"},
    )
    assert checked(api.http.get(path)) == stored
    by_id = api.train(None, dataset=stored["dataset"], target="species")
    assert by_id["digest"] == api.train(table, target="species")["digest"]
    assert api.predict(None, dataset=stored["dataset"]) == api.predict(table)
    checked(api.http.delete(path))
    checked(api.http.get(path), "dataset_not_found")
    api.prune(fails="data_not_kept")
    unclear = checked(api.http.post("/datasets", json={"rows": [{"day": "03/04/2025"}]}))
    assert (unclear["columns"][0]["type"], codes(unclear)) == (None, {"ambiguous_spelling"})


def test_a_job_is_found_by_its_retry_key(api):
    def found(key):
        answer = api.http.get("/jobs", headers={"Idempotency-Key": key}).json()
        return [job["id"] for job in answer["jobs"]]

    rows = [{"x": 0, "y": "a"}, {"x": 9, "y": "b"}]
    jobs = [api.start(rows, key=f"{api.model}-{n}") for n in range(2)]
    assert [found(f"{api.model}-{n}") for n in range(3)] == [[jobs[0]["id"]], [jobs[1]["id"]], []]
    assert all(api.outcome(job)["state"] == "done" for job in jobs)
