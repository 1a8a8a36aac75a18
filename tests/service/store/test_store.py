import errno
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from espalier.contract.problems import Problem
from espalier.contract.training_options import TrainOptions
from espalier.operations.context import Context
from espalier.operations.training.train import train
from espalier.store.cache import VersionCache
from espalier.store.store import Store
from tests.server import PENGUINS, App, Server, as_source, espalier, rows_of

ROWS = rows_of(x=[1, 2], y="ab")


def publish(store, model="m"):
    options = TrainOptions(model=model, target="y", folds=0)
    return train(options, as_source(ROWS), Context(store.prepared()))


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


def test_everything_is_there_after_a_restart(tmp_path):
    def everything(api):
        return api.get(), api.nodes(), api.get("pruning"), api.post("/explain", PENGUINS)

    with App(tmp_path) as server:
        api = server.api("penguins")
        api.train(
            PENGUINS,
            target="species",
            missing="surrogate",
            shrinkage=5,
            loss='{"Adelie": {"Gentoo": 2}}',
        )
        pruned, before = api.prune(), everything(api)
    with App(tmp_path) as server:
        assert everything(server.api("penguins")) == before
        assert server.api("penguins").prune()["digest"] == pruned["digest"]


def test_servers_that_train_one_name_at_once_give_distinct_versions(tmp_path):
    with Server(tmp_path, "--workers", "2") as first, Server(tmp_path) as second:
        apis = [first.api("m"), second.api("m")]

        def train_and_read_elsewhere(n):
            version = apis[n % 2].train(rows_of(x=[0, 2 * n + 2], y="ab"))["version"]
            assert apis[1 - n % 2].nodes(version)[0]["threshold"] == n + 1
            return version

        with ThreadPoolExecutor(8) as pool:
            assert sorted(pool.map(train_and_read_elsewhere, range(40))) == list(range(1, 41))


def test_a_failure_at_each_step_of_a_write_leaves_the_store_whole(tmp_path, monkeypatch):
    for failing in count():
        root, calls = tmp_path / str(failing), count()
        store = Store(root)
        with monkeypatch.context() as patch:
            for name in ("fsync", "link", "mkdir"):

                def step(*arguments, real=getattr(os, name), calls=calls, failing=failing):  # noqa: B008
                    if next(calls) >= failing:
                        raise OSError(errno.ENOSPC, "No space left on device")
                    return real(*arguments)

                patch.setattr(os, name, step)
            try:
                publish(store)
                break
            except OSError:
                pass
        reopened = Store(root)
        number = publish(reopened).version
        assert [reopened.version("m", n).facts.leaves for n in range(1, number + 1)] == [2] * number
    assert failing > 10


def test_a_damaged_version_is_refused_by_name_and_the_rest_serve(tmp_path):
    store = Store(tmp_path)
    publish(store)
    (file,) = (tmp_path / "versions").iterdir()
    publish(store)
    flip(file, 1000)
    with App(tmp_path) as server:
        problem = server.api("m").predict([{"x": 1}], version=1, fails="damaged_version")
        assert problem["detail"].startswith('Version 1 of "m" is damaged')
        assert server.api("m").predictions(x=[1]) == ["a"]
        assert server.http.delete("/models/m/versions/1").status_code == 204
        assert not file.exists()


def test_a_history_survives_any_flipped_byte_and_admits_worse(tmp_path):
    publish(Store(tmp_path))
    event = tmp_path / "models" / "m" / "0000000001"
    for at in range(event.stat().st_size):
        flip(event, at)
        assert Store(tmp_path).existing("m").last_number == 1
        flip(event, at)
    event.write_bytes(b"")
    with pytest.raises(Problem, match="damaged_history"):
        Store(tmp_path).existing("m")


def test_a_damaged_dataset_is_refused_until_it_is_sent_again(tmp_path):
    store = Store(tmp_path)
    dataset = publish(store).dataset
    flip(tmp_path / store.datasets.key_of(dataset), 15)
    with pytest.raises(Problem, match="damaged_dataset"):
        store.table(dataset)
    publish(store)
    assert len(store.table(dataset)) == 2


def test_the_cache_drops_the_least_recently_used(tmp_path):
    publish(store := Store(tmp_path))
    version, cache = store.version("m", 1), VersionCache(55_000)
    for key in "abac":
        cache.get(key) or cache.put(key, version)
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]


def test_a_write_whose_answer_was_lost_is_not_made_twice(tmp_path, monkeypatch):
    store = Store(tmp_path).prepared()
    create = store.files.create
    monkeypatch.setattr(store.files, "create", lambda *what: create(*what) and create(*what))
    assert [publish(store).version for _ in range(2)] == [1, 2]


def test_verify_names_every_kind_of_damage(tmp_path):
    store = Store(tmp_path)
    for model in "aaabbbc":
        publish(store, model)
    sound = espalier("verify", "--store", tmp_path)
    assert (sound.returncode, sound.stdout) == (
        0,
        "Checked 7 events, 7 versions, 1 dataset: all sound.\n",
    )
    first, second = (tmp_path / "versions" / store.existing("a").locate(n)["file"] for n in (1, 2))
    flip(first, 500)
    second.unlink()
    flip(next((tmp_path / "datasets").iterdir()), 5)
    flip(tmp_path / "models/a/0000000003", 100)
    (tmp_path / "models/b/0000000002").unlink()
    (tmp_path / "models/c/0000000001").write_bytes(b"")
    damaged = espalier("verify", ESPALIER_STORE=str(tmp_path))
    expected = [
        "models/a/0000000003 has one damaged copy",
        'Version 1 of "a" is damaged: it fails its checksum',
        'Version 2 of "a" is damaged: its file is missing',
        "models/b/0000000002 is missing",
        "models/c/0000000001 fails its checksum",
        "datasets/",
        "Checked",
    ]
    assert damaged.returncode == 1
    assert all(
        line.startswith(start)
        for line, start in zip(damaged.stdout.splitlines(), expected, strict=True)
    )
    nowhere = espalier("verify", "--store", tmp_path / "typo")
    assert (nowhere.returncode, (tmp_path / "typo").exists()) == (2, False)


def test_a_lost_event_stops_its_model_rather_than_reuse_a_number(own_server):
    for _ in range(3):
        own_server.api("m").train(rows_of(x=[1, 2], y="ab"))
    own_server.close()
    (own_server.store / "models" / "m" / "0000000002").unlink()
    with App(own_server.store) as server:
        assert "0000000002" in server.api("m").predict([], fails="damaged_history")["detail"]
        server.api("m").train(rows_of(x=[1, 2], y="ab"), fails="damaged_history")
