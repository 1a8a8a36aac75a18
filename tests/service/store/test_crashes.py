"""ESPALIER_TEST_KILLS sets the number of kills."""

import contextlib
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import httpx
import pytest

from tests.programs import program
from tests.server import Server, checked, espalier, rows_of

KILLS = int(os.environ.get("ESPALIER_TEST_KILLS", "3"))


def table(n):
    return rows_of(x=[0, 2 * n], y="ab")


def test_a_kill_at_any_moment_loses_nothing_that_was_acknowledged(tmp_path):
    versions, moves, unanswered, dice, numbers = {}, [], set(), random.Random(0), count(1)

    def train(api, n):
        unanswered.add(n)
        body = {"model": "m", "target": "y", "folds": 0, "rows": table(n)}
        versions[n] = checked(
            api.http.post("/train", json=body, headers={"Idempotency-Key": str(n)})
        )
        unanswered.remove(n)

    def move(api, n):
        moves.append(api.promote(dice.choice(list(versions.values()))["version"])["history"][-1])

    def until_killed(write, api):
        with contextlib.suppress(httpx.TransportError):
            for n in numbers:
                write(api, n)

    for kills_left in reversed(range(KILLS + 1)):
        with Server(tmp_path) as server, ThreadPoolExecutor() as pool:
            api = server.api("m")
            assert {job["state"] for job in checked(api.http.get("/jobs"))["jobs"]} <= {
                "done",
                "failed",
            }
            for n in [*unanswered, next(numbers)]:
                train(api, n)
            if kills_left:
                writers = [pool.submit(until_killed, write, api) for write in (train, move)]
                time.sleep(dice.uniform(0, 0.3))
                server.kill()
                [each.result() for each in writers]
                continue
            # Each training was retried until answered, so there is exactly one version for each.
            assert sorted(each["version"] for each in versions.values()) == list(
                range(1, api.get()["version"] + 1)
            )
            for n, version in versions.items():
                assert api.get(version=version["version"]) == version
                assert api.nodes(version["version"])[0]["threshold"] == n
            history = api.alias()["history"]
            assert all(each in history for each in moves)
            assert [each["from"] for each in history[1:]] == [each["to"] for each in history[:-1]]
    assert espalier("verify", "--store", tmp_path).returncode == 0
    print(f"{KILLS} kills, {len(versions)} versions, {len(history)} moves")


def test_a_full_disk_is_a_507_and_loses_nothing(tmp_path):
    """The server runs in a mount namespace of its own, with its store on a small tmpfs."""
    script = f'mount -t tmpfs -o size=3m tmpfs {tmp_path} && exec "$@"'
    under = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, "-"]
    if subprocess.run([*under, "true"], capture_output=True).returncode:
        pytest.skip("needs user and mount namespaces")
    with Server(tmp_path, under=under) as server:
        api, disk = server.api("m"), Path(f"/proc/{server.process.pid}/root{tmp_path}")
        versions = [api.train(table(1)), api.train(table(2))]
        champion, refusals = api.promote(1)["version"], 0
        for spare in range(0, 80_000, 8192):  # So that a write meets the end at several steps.
            space = os.statvfs(disk)
            (disk / "filler").write_bytes(bytes(max(space.f_bavail * space.f_frsize - spare, 0)))
            body = {"model": "m", "target": "y", "rows": table(len(versions) + 1)}
            trained = api.http.post("/train", json=body)
            moved = api.http.put("/models/m/aliases/champion", json={"version": 3 - champion})
            for refused in (each for each in (trained, moved) if not each.is_success):
                refusals += checked(refused, "store_full")["status"] == 507
            versions += [trained.json()] if trained.is_success else []
            champion = moved.json().get("version", champion)
            assert api.predict([{"x": 0}])["version"] == champion
            (disk / "filler").unlink()
        versions.append(api.train(table(99)))
        assert refusals > 4
        assert [api.get(version=n) for n in range(1, len(versions) + 1)] == versions
        assert api.get() == versions[-1]
        assert list((disk / "drafts").iterdir()) == []
        assert espalier("verify", "--store", disk).returncode == 0
        server.wait_until(
            lambda: all(job["ended"] for job in checked(api.http.get("/jobs"))["jobs"])
        )


def test_loaded_models_outlive_their_folder_which_is_not_begun_afresh(own_server, tmp_path):
    api = own_server.api("m")
    api.train(table(1))
    api.predictions(x=[0])
    own_server.store.rename(tmp_path / "away")
    assert api.predictions(x=[0, 2]) == ["a", "b"]
    checked(api.http.get("/health/ready"), "store_unavailable")
    own_server.api("other").predict([], fails="store_unavailable")
    assert (
        api.http.post("/train", json={"model": "m", "target": "y", "rows": table(2)}).status_code
        == 503
    )
    assert not own_server.store.exists()
    (tmp_path / "away").rename(own_server.store)
    assert api.train(table(2))["version"] == 2
