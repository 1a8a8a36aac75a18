"""A request meets its rival at the worst moment, on SQLite and on PostgreSQL."""

import contextlib
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sql

from espalier.database import recorded
from espalier.database.connection import engine_for
from espalier.decisions.log import DecisionLog
from espalier.store.store import Store
from tests.server import App, checked, rows_of, wait_until

IS_LOCKING = re.compile("BEGIN IMMEDIATE|FOR UPDATE").search
SNIP = [{"node": 0, "snip": True}]

# Byte 121 of the journal's index is SQLite's lock on checkpoints.
CHECKPOINTING = """
import fcntl, sys
fcntl.lockf(index := open(sys.argv[1], "r+b"), fcntl.LOCK_EX, 1, 121)
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def dataset(api):
    """That of the model's first version, which no other test's version holds."""
    return api.train(rows_of(x=[1, 9], y=["bad", api.model]))["dataset"]


@pytest.fixture
def before(monkeypatch):
    """Have a rival run just before the next call of a function."""

    def arrange(owner, name, rival):
        function = getattr(owner, name)

        def overtaken(*arguments):
            monkeypatch.setattr(owner, name, function)
            rival()
            return function(*arguments)

        monkeypatch.setattr(owner, name, overtaken)

    return arrange


@contextlib.contextmanager
def statements():
    """List the SQL that this process sends, as each statement starts."""
    sent = []

    def note(connection, cursor, statement, *_):
        sent.append(statement)

    sql.event.listen(sql.Engine, "before_cursor_execute", note)
    try:
        yield sent
    finally:
        sql.event.remove(sql.Engine, "before_cursor_execute", note)


def decide(api, **options):
    return api.predict([{"x": 1, "who": api.model}], record=True, subject="who", **options)


def delete(api, path=""):
    checked(api.http.delete(f"/models/{api.model}{path}"))


def assert_gone(api, dataset):
    checked(api.http.get(f"/models/{api.model}"), "model_not_found")
    checked(api.http.get(f"/datasets/{dataset}"), "dataset_not_found")


def test_an_edit_under_way_does_not_bring_a_deleted_model_back(api, server, dataset, before):
    others = len(list(server.store.glob("versions/*"))) - 1
    before(Store, "publish", lambda: delete(api))
    api.post("/edit", edits=SNIP, fails="version_not_found")
    assert_gone(api, dataset)
    assert len(list(server.store.glob("versions/*"))) == others


def test_a_models_deletion_takes_a_version_that_was_published_meanwhile(api, dataset, before):
    before(Store, "withdraw", lambda: api.post("/edit", edits=SNIP))
    delete(api)
    assert_gone(api, dataset)


def test_a_training_under_way_does_not_bring_its_deleted_table_back(api, dataset, before):
    before(Store, "publish", lambda: checked(api.http.delete(f"/datasets/{dataset}")))
    assert api.train(None, dataset=dataset)["dataset"] == dataset
    checked(api.http.get(f"/datasets/{dataset}"), "dataset_not_found")


def test_the_later_of_two_tables_wins_in_every_row(api, server, database, dataset, before):
    ids, rivals = [decide(api)["decisions"][0] for _ in range(2)], []
    api.post("/outcomes", rows_of(decision=ids[:1], y=["bad"]))
    url = database.get("ESPALIER_DATABASE", f"sqlite:///{server.store}/espalier.sqlite")
    log = recorded.Recorded(engine := engine_for(url), api.model, None, [])

    def start_rival():
        sent.clear()
        rivals.append(pool.submit(log.add_outcomes, dict.fromkeys(ids, b'"bad"'), None))
        wait_until(lambda: rivals[0].done() or any(map(IS_LOCKING, list(sent))))

    with statements() as sent, ThreadPoolExecutor() as pool:
        before(recorded, "insert_rows", start_rival)
        answer = api.post("/outcomes", rows_of(decision=ids, y=[api.model] * 2))
    engine.dispose()
    assert (answer["replaced"], rivals[0].result()) == (1, (set(ids), 2))
    found = [checked(api.http.get(f"/decisions/{each}"))["outcomes"] for each in ids]
    assert [each[-1]["outcome"] for each in found] == ["bad", "bad"]


def test_outcomes_leave_no_job_behind_their_deleted_model(api, dataset):
    api.post("/outcomes", [{"subject": "nobody", "y": "bad"}])
    job = checked(api.http.get("/jobs", params={"limit": 1}))["jobs"][0]
    delete(api)
    checked(api.http.get(f"/jobs/{job['id']}"), "job_not_found")


def test_a_record_that_lost_to_a_deletion_stops_no_job(api, server, database, dataset, before):
    api.train(None, dataset=dataset)
    (id_,) = decide(api)["decisions"]
    with App(server.store, database=database.get("ESPALIER_DATABASE")) as replica:
        before(DecisionLog, "write", lambda: delete(replica.api(api.model), "/versions/1"))
        decide(api, version=1, fails="version_not_found")
    api.post("/outcomes", [{"subject": api.model, "y": "bad"}])
    assert len(checked(api.http.get(f"/decisions/{id_}"))["outcomes"]) == 1
    periods = checked(api.http.get(f"/models/{api.model}/monitor"))["periods"]
    assert [(each["version"], each["decisions"]) for each in periods] == [(2, 1)]


def test_a_start_removes_the_file_of_a_deleted_version_unless_a_decision_needs_it(own_server):
    for _ in range(2):
        (api := own_server.api("m")).train(rows_of(x=[1, 9], y="ab"))
    (id_,) = decide(api, version=1)["decisions"]
    needed, unneeded = Store(own_server.store).withdraw("m")  # As far as a killed deletion got.
    with App(own_server.store) as started:
        wait_until(lambda: not (started.store / "versions" / unneeded["file"]).exists())
        assert (started.store / "versions" / needed["file"]).exists()
        assert checked(started.http.get(f"/decisions/{id_}"))["matches"]


def test_an_erasure_waits_for_another_replicas_checkpoint(own_server):
    (api := own_server.api("m")).train(rows_of(x=[1, 9], y="ab"))
    decide(api)
    command = [sys.executable, "-c", CHECKPOINTING, own_server.store / "espalier.sqlite-shm"]
    with statements() as sent, ThreadPoolExecutor() as pool:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as rival:
            rival.stdout.readline()
            erasure = pool.submit(api.post, "/decisions/erase", subject="m")
            wait_until(lambda: erasure.done() or sum("checkpoint" in each for each in sent) > 1)
        assert erasure.result()["erased"] == 1
    assert (own_server.store / "espalier.sqlite-wal").stat().st_size == 0
