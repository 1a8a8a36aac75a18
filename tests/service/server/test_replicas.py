"""The shipped nginx configuration before two replicas: on a folder, and on S3 and PostgreSQL."""

import contextlib
import os
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from espalier.store.files import open_files
from tests import programs
from tests.server import Api, Server, checked, client, codes, espalier, rows_of, wait_until

BEHIND_NGINX = {"ESPALIER_AUTH": "gateway", "ESPALIER_TRUSTED_PROXIES": "127.0.0.1"}
on_s3 = pytest.mark.parametrize("cluster", ["s3"], indirect=True)


@pytest.fixture(scope="module", params=["folder", "s3"])
def cluster(request, tmp_path_factory):
    programs.program("nginx", "/usr/sbin")
    with contextlib.ExitStack() as stack:
        it = SimpleNamespace(store=tmp_path_factory.mktemp("store"), settings=BEHIND_NGINX)
        if request.param == "s3":
            it.postgres = stack.enter_context(programs.postgres())
            it.s3, it.aws = stack.enter_context(programs.seaweedfs())
            it.store = "s3://espalier/under/a/prefix"
            it.settings = BEHIND_NGINX | it.aws | {"ESPALIER_DATABASE": it.postgres.url}

        def replace(place):
            started = Server(it.store, port=it.replicas[place].port, **it.settings)
            it.replicas[place] = stack.enter_context(started)

        it.replicas, it.replace = [Server(it.store, **it.settings) for _ in range(2)], replace
        for replica in it.replicas:
            stack.push(replica)
        for replica in it.replicas:
            replica.__enter__()
        it.url = stack.enter_context(programs.nginx(*it.replicas))
        it.http = stack.enter_context(client(it.url))
        yield it


@pytest.fixture
def api(cluster):
    return Api(cluster.http, uuid.uuid4().hex)


def train(api, n):
    return api.train(rows_of(x=[0, 9], y=[f"v{n}", "other"]))


@contextlib.contextmanager
def under_load(api):
    """Every answer must succeed, and be the answer of the version that it names."""
    seen, enough = [], threading.Event()

    def score():
        while not enough.is_set():
            answer = api.predict([{"x": 0}])
            assert answer["predictions"] == [f"v{answer['version']}"]
            seen.append(answer["version"])

    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(score) for _ in range(4)]
        try:
            wait_until(lambda: seen or any(each.done() for each in callers))
            yield seen
        finally:
            enough.set()
        [each.result() for each in callers]


@on_s3
def test_only_one_of_many_writers_creates_a_key(cluster, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in cluster.aws.items():
        monkeypatch.setenv(name, value)
    files, keys, writers = open_files("s3://espalier/race"), list(map(str, range(20))), range(3)
    starts = {key: threading.Barrier(len(writers)) for key in keys}

    def race(key, writer):
        starts[key].wait()
        return files.create(key, b"%d" % writer)

    # All the races at once, since SeaweedFS keeps each loser waiting for seconds.
    with ThreadPoolExecutor(len(keys) * len(writers)) as pool:
        races = {key: [pool.submit(race, key, each) for each in writers] for key in keys}
    for key, attempts in races.items():
        won = [each.result() for each in attempts]
        assert sum(won) == 1
        assert files.read(key) == b"%d" % won.index(True)


def test_twenty_trainings_of_one_name_at_once_give_twenty_versions(cluster, api):
    with ThreadPoolExecutor(20) as pool:
        made = list(pool.map(lambda n: train(api, n), range(20)))
    assert sorted(each["version"] for each in made) == list(range(1, 21))
    for n, version in enumerate(made):
        assert api.predict([{"x": 0}], version=version["version"])["predictions"] == [f"v{n}"]
    assert all(f'"model":"{api.model}"' in replica.log() for replica in cluster.replicas)
    assert espalier("verify", "--store", cluster.store, **cluster.settings).returncode == 0


def test_fifty_moves_under_load_fail_no_request(cluster, api):
    for n in (1, 2, 3):
        train(api, n)
    api.promote(1)
    with under_load(api) as seen:
        for n in range(50):
            api.promote(1 + (n + 1) % 2, expected=1 + n % 2)
        api.promote(3)
        time.sleep(1 if cluster.store == "s3://espalier/under/a/prefix" else 0)  # The promised lag.
        assert [r.api(api.model).predict([])["version"] for r in cluster.replicas] == [3, 3]
    assert len(set(seen)) > 1


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_stopping_a_replica_fails_no_request(cluster, api, how):
    train(api, 1)
    with under_load(api):
        cluster.replicas[0].process.send_signal(how)
        cluster.replicas[0].process.wait(60)
        assert [train(api, n)["version"] for n in (2, 3)] == [2, 3]
        cluster.replace(0)


def test_the_gateway_serves_under_a_prefix_and_only_to_its_own_names(cluster, api):
    body = {"model": api.model, "target": "y", "rows": rows_of(x=[0, 9], y="ab")}
    forged = {"Prefer": "respond-async", "X-Forwarded-User": "forged"}
    location = api.http.post("/espalier/train", json=body, headers=forged).headers["location"]
    assert location.startswith("/espalier/jobs/")
    assert api.outcome(checked(api.http.get(location)))["caller"] is None
    assert checked(api.http.post("/espalier/predict", json=body | {"target": 1}), "unknown_option")
    assert 'src="/espalier/console/main.js"' in api.http.get("/espalier/").text
    assert api.http.get("/models", headers={"Host": "elsewhere.example"}).status_code == 421
    checked(api.http.post("/train", json=body, headers={"Origin": "null"}), "cross_site")


@on_s3
def test_loaded_models_keep_serving_while_the_store_hangs(cluster, api):
    train(api, 1)
    for replica in cluster.replicas:
        replica.api(api.model).predict([])
    cluster.s3.process.send_signal(signal.SIGSTOP)
    try:
        with under_load(api):
            wait_until(lambda: "store_unavailable" in codes(api.predict([])))
            checked(api.http.get("/health/ready"), "store_unavailable")
    finally:
        cluster.s3.process.send_signal(signal.SIGCONT)
    wait_until(lambda: api.predict([])["warnings"] == [])
    assert train(api, 2)["version"] == 2


@on_s3
def test_scoring_outlives_the_database_and_jobs_come_back_with_it(cluster, api):
    train(api, 1)
    cluster.postgres.stop()
    try:
        assert api.predictions(x=[0]) == ["v1"]
        api.train(rows_of(x=[0, 9], y="ab"), fails="database_unavailable")
    finally:
        cluster.postgres.start()
    assert [train(api, n)["version"] for n in (2, 3)] == [2, 3]


@on_s3
def test_a_job_dies_with_its_replica(cluster, api):
    first, other = cluster.replicas[0], cluster.replicas[1].api(api.model)
    train(first.api(api.model), 1)
    for trainer in first.children():
        os.kill(trainer, signal.SIGSTOP)
    job = first.api(api.model).start(rows_of(x=[0, 9], y="ab"))
    wait_until(lambda: other.job(job)["state"] == "running")
    first.kill()
    assert other.outcome(job)["problem"]["code"] == "job_interrupted"
    cluster.replace(0)
