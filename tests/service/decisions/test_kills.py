"""Two replicas edit, delete and take outcomes until killed. ESPALIER_TEST_KILLS sets how often."""

import contextlib
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx

from tests.server import Server, checked, espalier, rows_of, wait_until

KILLS = int(os.environ.get("ESPALIER_TEST_KILLS", "1"))
TABLE = rows_of(x=[0, 10**6], y=[0.5, 1.5])


class Writes:
    """What was asked of a model, and what of that was acknowledged."""

    def __init__(self, decisions):
        self.thresholds, self.doomed, self.deleted = {}, set(), set()
        self.decisions, self.outcomes, self.numbers = decisions, set(), count(1)

    def edit(self, api, n):
        edits = [{"node": 0, "split": {"feature": "x", "threshold": n}}]
        version = api.post("/edit", version=1, edits=edits)["version"]
        assert self.thresholds.setdefault(version, n) == n

    def delete(self, api, n):
        if len(kept := self.thresholds.copy().keys() - self.doomed) < 3:
            api.get(version=1)  # Which ends the loop, once the server is killed.
            time.sleep(0.05)
            return
        self.doomed.add(version := min(kept))
        checked(api.http.delete(f"/models/{api.model}/versions/{version}"))
        self.deleted.add(version)

    def add_outcomes(self, api, n):
        api.post("/outcomes", rows_of(decision=self.decisions, y=[n] * len(self.decisions)))
        self.outcomes.add(n)

    def until_killed(self, write, api):
        with contextlib.suppress(httpx.TransportError):
            for n in self.numbers:
                write(api, n)

    def wait_for_more(self, writers):
        deleted, outcomes = len(self.deleted), len(self.outcomes)
        wait_until(
            lambda: (
                (len(self.deleted) > deleted and len(self.outcomes) > outcomes)
                or any(each.done() for each in writers)
            )
        )

    def assert_kept(self, api):
        for version in self.thresholds.keys() - self.doomed:
            assert api.nodes(version)[0]["threshold"] == self.thresholds[version]
        for version in self.deleted:
            api.get(version=version, fails="version_not_found")
        first, *others = (
            [each["outcome"] for each in checked(api.http.get(f"/decisions/{id_}"))["outcomes"]]
            for id_ in self.decisions
        )
        assert all(each == first for each in others)  # Each table is there whole, or not at all.
        assert self.outcomes <= set(first)


def test_no_kill_loses_an_edit_or_an_outcome_or_undoes_a_deletion(database, tmp_path):
    dice, writes = random.Random(0), None
    for _ in range(KILLS):
        with (
            Server(tmp_path, **database) as first,
            Server(tmp_path, **database) as second,
            ThreadPoolExecutor(6) as pool,
        ):
            one, other = first.api("killed"), second.api("killed")
            if not writes:
                one.train(TABLE)
                writes = Writes(one.predict(TABLE * 2, record=True)["decisions"])
            writes.assert_kept(other)
            work = [(w, api) for w in (writes.edit, writes.add_outcomes) for api in (one, other)]
            writers = [pool.submit(writes.until_killed, *e) for e in [*work, (writes.delete, one)]]
            writes.wait_for_more(writers)
            for server in dice.sample([first, second], 2):
                time.sleep(dice.uniform(0, 0.2))
                server.kill()
            [each.result() for each in writers]
    with Server(tmp_path, **database) as server:
        writes.assert_kept(server.api("killed"))
    assert espalier("verify", "--store", tmp_path).returncode == 0
