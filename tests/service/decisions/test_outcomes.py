"""Outcomes, on SQLite and on PostgreSQL."""

import contextlib
import csv
import io
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
import sqlalchemy as sql

from espalier.database import schema
from espalier.database.connection import engine_for
from tests.server import ROOT, App, Server, checked, client, codes, rows_of, wait_until

TABLE = rows_of(x=[1, 9], y=["bad", "good"])


def decide(api, *subjects, **options):
    rows = [{"who": each, "x": 1} for each in subjects]
    return api.predict(rows, record=True, subject="who", **options)["decisions"]


def outcomes_of(api, id_):
    return [each["outcome"] for each in checked(api.http.get(f"/decisions/{id_}"))["outcomes"]]


def counts(answer):
    return answer["matched"], answer["unmatched"], answer["replaced"]


def stored(settings, store):
    engine = engine_for(settings.get("ESPALIER_DATABASE", f"sqlite:///{store}/espalier.sqlite"))
    with engine.begin() as connection:
        found = connection.scalars(sql.select(schema.outcomes.c.decision)).all()
    engine.dispose()
    return set(found)


def test_a_subject_means_its_latest_decision_of_this_model_and_both_outcomes_are_kept(api, server):
    other = server.api(f"{api.model}-other")
    api.train(TABLE), other.train(TABLE)
    (first, b), (second,), (foreign,) = decide(api, "a", 7), decide(api, "a"), decide(other, "a")
    answer = api.post("/outcomes", "Subject;Y\na;BAD\n7;good\nnobody;bad\nb;\n")
    assert (counts(answer), codes(answer)) == ((2, 1, 0), {"unmatched_outcomes", "missing_target"})
    assert {each["code"]: each["rows"] for each in answer["warnings"]}["unmatched_outcomes"] == [2]
    later = [{"id": each, "y": "good"} for each in (second, b, foreign)]
    assert counts(api.post("/outcomes", later, decision="id")) == (2, 1, 1)
    found = [outcomes_of(api, each) for each in (first, second, b, foreign)]
    assert found == [[], ["bad", "good"], ["good"], []]


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ({"subject": "b", "y": "baad"}, "unknown_class"),
        ({"subject": "nobody", "y": "baad"}, "unknown_class"),
        ({"subject": None, "y": "bad"}, "invalid_cell"),
        ({"subject": "a", "y": "good"}, "invalid_cell"),
    ],
)
def test_a_table_with_a_bad_cell_stores_nothing(api, row, code):
    api.train(TABLE)
    a, _ = decide(api, "a", "b")
    problem = api.post("/outcomes", [{"subject": "a", "y": "bad"}, row], fails=code)
    assert (problem["errors"][0]["row"], outcomes_of(api, a)) == (1, [])


def test_a_subject_is_found_as_a_float_or_an_export_spells_it(api):
    api.train(TABLE)
    ids = decide(api, 12, "007", "3.0", 3)
    api.post("/outcomes", "subject,y\n12.0,bad\n'007,bad\n3.0,bad\n")
    assert [outcomes_of(api, each) for each in ids] == [["bad"], ["bad"], ["bad"], []]


def test_a_table_must_have_its_key_and_its_target(api):
    api.post("/outcomes", [{"subject": "a", "y": "bad"}], fails="model_not_found")
    api.train(TABLE)
    api.post("/outcomes", [{"case": "a", "y": "bad"}], fails="unknown_column")
    api.post("/outcomes", [{"subject": "a", "z": "bad"}], fails="unknown_column")
    api.post("/outcomes", TABLE, decision="x", subject="x", fails="conflicting_options")


def test_an_outcome_is_read_by_the_version_that_decided(api):
    api.train(TABLE)
    (old,) = decide(api, "a")
    api.train(rows_of(x=[1, 9], y=[0.5, 2.5], z=[1.5, 3.5]), target=["y", "z"])
    (new,) = decide(api, "b")
    api.post("/outcomes", f"decision,y,z\n{old},bad,\n{new},1.25,2\n")
    assert (outcomes_of(api, old), outcomes_of(api, new)) == (["bad"], [[1.25, 2]])


def test_the_point_of_training_does_not_settle_the_thousands_of_outcomes(api):
    api.train('x,y\n"1,000.5",900.5\n"2,000",2500\n1.125,700\n')
    ids = decide(api, "a", "b")
    api.post("/outcomes", table := "subject;y\na;1.200\nb;850\n", fails="ambiguous_spelling")
    api.post("/outcomes", table, decimal=",")
    assert [outcomes_of(api, each) for each in ids] == [[1200], [850]]


def test_erasure_takes_the_outcomes_even_of_a_table_that_arrives_meanwhile(api, server, database):
    api.train(TABLE)
    subjects = [f"{api.model}-{n}" for n in range(60)]
    ids, rows = decide(api, *subjects), [{"subject": each, "y": "bad"} for each in subjects]
    api.post("/outcomes", rows[:30])
    with ThreadPoolExecutor() as pool:
        sending = [pool.submit(api.post, "/outcomes", rows[start::3]) for start in range(3)]
        for each in subjects[1:]:
            checked(api.http.post("/decisions/erase", json={"subject": each}))
        [each.result() for each in sending]
    assert stored(database, server.store) & set(ids) == {ids[0]}
    assert counts(api.post("/outcomes", rows_of(decision=ids[1:3], y=["bad"] * 2))) == (0, 2, 0)


def test_outcomes_expire_with_their_decisions(tmp_path):
    with App(tmp_path) as server:
        (api := server.api("m")).train(TABLE)
        api.post("/outcomes", rows_of(decision=decide(api, "a"), y=["bad"]))
    time.sleep(0.1)
    assert stored({}, tmp_path)
    with App(tmp_path, decision_days=0.05 / 86_400):
        wait_until(lambda: not stored({}, tmp_path))


def test_an_outcome_survives_a_kill_and_another_replica_sees_it(database, tmp_path):
    with Server(tmp_path, **database) as first, Server(tmp_path, **database) as second:
        (api := first.api("durable")).train(TABLE)
        (id_,) = decide(second.api("durable"), "a")
        api.post("/outcomes", [{"subject": "a", "y": "good"}])
        first.kill()
        assert outcomes_of(second.api("durable"), id_) == ["good"]


def test_outcomes_take_the_scope_train_and_reading_them_takes_audit(tmp_path):
    keys = {scope: scope[0] * 32 for scope in ("train", "predict", "audit")}
    with App(tmp_path, keys=",".join(f"{s}:{s}:{key}" for s, key in keys.items())) as server:

        def statuses(method, path, **body):
            for key in keys.values():
                with client(server.url, key) as http:
                    yield http.request(method, path, json=body or None).status_code

        list(statuses("POST", "/train", model="m", target="y", rows=TABLE))
        list(statuses("POST", "/predict", model="m", record=True, subject="x", rows=TABLE))
        rows = [{"subject": 1, "y": "bad"}]
        assert [*statuses("POST", "/outcomes", model="m", rows=rows)] == [200, 403, 403]
        assert [*statuses("GET", "/models/m/monitor")] == [403, 403, 200]
        assert [*statuses("POST", "/evaluate", model="m", decisions={})] == [403, 403, 200]


def test_an_exported_log_has_the_columns_of_its_rows_and_the_latest_outcome(api):
    api.train(TABLE)
    rows = [
        {"who": "a", "x": 1, "id": 2**70, "input_id": "=1+1", "=n": [1]},
        {"who": "b", "x": 9.5, "later": True},
    ]
    api.predict(rows, record=True)
    id_ = api.post("/decisions/search")["decisions"][0]["id"]
    for outcome in ("good", "bad"):
        api.post("/outcomes", [{"decision": id_, "y": outcome}])
    body, headers = {"model": api.model}, {"Accept": "text/csv"}
    text = api.http.post("/decisions/search", json=body, headers=headers).text
    names = ["outcome", "who", "x", "input_input_id", "input_id", "'=n", "later"]
    assert [[line[name] for name in names] for line in csv.DictReader(io.StringIO(text))] == [
        ["bad", "a", "1", str(2**70), "'=1+1", "[1]", ""],
        ["", "b", "9.5", "", "", "", "true"],
    ]


KILLED_MIGRATION = """
import asyncio, itertools, os, sys
import sqlalchemy as sql
from espalier.database.connection import Database

statements = itertools.count(1)

@sql.event.listens_for(sql.Engine, "after_cursor_execute")
def kill(_, __, statement, *rest):
    if not statement.lstrip().startswith(("SELECT", "PRAGMA", "SET")):
        if next(statements) == int(sys.argv[2]):
            os.kill(os.getpid(), 9)

asyncio.run(Database(sys.argv[1]).run(lambda connection: None))
"""


def as_format_1(settings, store):
    """The released database, copied into PostgreSQL if that is in use. Returns its URL."""
    released = f"sqlite:///{store}/espalier.sqlite"
    if not settings:
        return released
    source, target = engine_for(released), engine_for(settings["ESPALIER_DATABASE"])
    with source.begin() as reading, target.begin() as writing:
        writing.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        for name in sql.inspect(reading).get_table_names():
            (table := schema.jobs.metadata.tables[name]).create(writing)
            for row in reading.execute(table.select()).mappings():
                writing.execute(table.insert(), dict(row))
    source.dispose(), target.dispose()
    return settings["ESPALIER_DATABASE"]


def test_the_first_releases_database_migrates_even_if_killed_midway(database, tmp_path):
    for kill_at in count(1):
        store = shutil.copytree(ROOT / "tests/released/format-1/store", tmp_path / str(kill_at))
        with contextlib.closing(sqlite3.connect(store / "espalier.sqlite")) as released:
            ids = [id_ for (id_,) in released.execute("SELECT id FROM espalier_decisions")]
        url = as_format_1(database, store)
        ended = subprocess.run([sys.executable, "-c", KILLED_MIGRATION, url, str(kill_at)])
        with App(store, database=url) as server:
            api = server.api("tree")
            found = api.post("/decisions/search")["decisions"]
            assert sorted(ids) == [each["id"] for each in found]
            kept = sum(each["erased"] is None for each in found)
            answer = api.post("/outcomes", rows_of(decision=ids, y=["bad"] * len(ids)))
            assert counts(answer) == (kept, len(ids) - kept, 0)
        if ended.returncode != -signal.SIGKILL:
            break
    assert (ended.returncode, kill_at) == (0, 3)
