"""The decision log, on SQLite and on PostgreSQL."""

import contextlib
import csv
import io
import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pyarrow as pa

from tests.server import App, Server, checked, codes, rows_of, wait_until
from tests.tables import ARROW, arrow_bytes

TABLE = rows_of(x=[1, 9], y=["bad", "good"])
RECORDED = {"record": True, "subject": "who"}


def decision(api, id_, fails=None, **query):
    return checked(api.http.get(f"/decisions/{id_}", params=query), fails)


def search(api, **options):
    return [each["id"] for each in api.post("/decisions/search", **options)["decisions"]]


def test_a_decision_replays_unchanged_after_retraining_and_promotion(api):
    version = api.train(TABLE, favourable="good")
    api.promote(1)
    row = {"who": "A-1", "x": 2.5, "note": {"kept": [2**70]}}
    answer = api.post("/explain", [row], include=["reasons"], **RECORDED)
    api.train(rows_of(x=[1, 9], y=["good", "bad"]))
    api.promote(2)
    found = decision(api, *answer["decisions"])
    assert found["answer"] == found["explanation"] == answer["explanations"][0]
    expected = {"version": 1, "alias": "champion", "digest": version["digest"], "matches": True}
    assert found.items() >= (expected | {"row": row, "subject": "A-1", "warnings": []}).items()
    asked = decision(api, found["id"], include="counterfactuals")["explanation"]
    assert asked["counterfactuals"][0]["changes"] == {"x": 6}
    checked(api.http.delete(f"/models/{api.model}/versions/1"), "version_in_use")
    assert api.post("/decisions/erase", subject="A-1")["erased"] == 1
    checked(api.http.delete(f"/models/{api.model}/versions/1"))
    mark = decision(api, found["id"])
    assert [mark[name] for name in ("subject", "row", "answer", "explanation")] == [None] * 4
    assert (mark["time"], mark["erased"] > mark["time"][:22]) == (found["time"], True)
    decision(api, "0" * 32, fails="decision_not_found")


def test_a_replay_keeps_the_recorded_options_that_are_not_given_again(api):
    api.train(rows_of(a=[0, 0, 1], b=[0, 1, 0], y=[0.5, 5.5, 9.5]), favourable="high")
    options = {"include": ["reasons", "counterfactuals"], "fixed": ["b"], "desired": [5, None]}
    (id_,) = api.post("/explain", [{"a": 0, "b": 0}], record=True, **options)["decisions"]
    for query in ({"include": "counterfactuals"}, {"max_reasons": 1}, {"desired": [1, "null"]}):
        found = decision(api, id_, **query)["explanation"]["counterfactuals"]
        assert [each["changes"] for each in found] == [{"a": 1}]
    assert "reasons" not in decision(api, id_, include="contributions")["explanation"]


def test_every_form_of_request_is_recorded_and_replays(api):
    api.train(TABLE)
    query = {"model": api.model, "version": 1} | RECORDED
    arrow = arrow_bytes({"x": [9], "who": [7], "tags": [["a"]]})
    tensors = [
        {"name": n, "shape": [1], "datatype": "INT64", "data": [v]}
        for n, v in [("x", 9), ("who", 7)]
    ]
    as_arrow = api.http.post(
        "/predict", params=query, content=arrow, headers=ARROW | {"Accept": ARROW["Content-Type"]}
    )
    inferred = api.http.post(
        f"/v2/models/{api.model}/infer", json={"inputs": tensors, "parameters": RECORDED}
    )
    ids = [
        *pa.ipc.open_stream(as_arrow.content).read_all()["decision"].to_pylist(),
        *checked(inferred)["outputs"][-1]["data"],
        *api.predict([[7.0, 9]], columns=["who", "x"], **RECORDED)["decisions"],
        *api.predict([{" X": "9", "WHO": " 7"}], **RECORDED)["decisions"],
        *api.predict("x;who\n9;7\n", **RECORDED)["decisions"],
        *api.predict([{"who": 7}], absent="missing", **RECORDED)["decisions"],
    ]
    assert search(api, subject=7) == ids
    found = [decision(api, each) for each in ids]
    assert all(each["matches"] for each in found)
    assert found[0]["row"] == {"x": 9, "who": 7, "tags": ["a"]}
    assert found[4]["answer"] == {"prediction": "good", "probabilities": [0, 1], "leaf": 2}
    assert decision(api, *api.predict([[9]], version=1, record=True)["decisions"])["row"] == {
        "x": 9
    }


def test_a_refused_request_records_nothing(api):
    api.train(TABLE)
    for row, code in [({"x": 1}, "unknown_column"), ({"x": 1, "who": ""}, "invalid_cell")]:
        api.predict([{"x": 1, "who": "a"}, row], **RECORDED, fails=code)
    api.predict([{"x": 1, "who": "a"}], subject="who", fails="conflicting_options")
    assert "decisions" not in api.predict([{"x": 1}])
    assert api.predict([], record=True)["decisions"] == search(api) == []
    checked(api.http.post("/decisions/search?subject=a"), "invalid_option")


def test_a_retry_records_nothing_twice(api):
    def send(x=1):
        body = {"model": api.model, "record": True, "rows": [{"x": x}, {"x": 9}]}
        return api.http.post("/predict", json=body, headers={"Idempotency-Key": api.model})

    api.train(TABLE)
    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(lambda _: checked(send()), range(8))
    api.train(rows_of(z=[1, 9], y="ab"))
    assert [*others, checked(send())] == [first] * 8
    assert search(api) == first["decisions"]
    checked(send(2), "idempotency_key_reused")


def test_decisions_are_found_by_time_in_pages_and_exported_as_text(api):
    api.train(rows_of(x=[1, 9], y=["=1+1", "good"]))
    early = api.predict([{"x": 1, "who": "@cmd"}], **RECORDED)["decisions"]
    late = api.predict([{"x": 9, "who": "007"}] * 2100, **RECORDED)["decisions"]
    moment, today = decision(api, *early)["time"], decision(api, late[0])["time"][:10]
    assert search(api, until=moment) == early
    assert search(api, since=moment, until=today, limit=3) == early + late[:2]
    assert (
        search(api, since="2200-01-01")
        == search(api, until="1900-01-01")
        == search(api, version=2)
        == []
    )
    page = api.post("/decisions/search", limit=2)
    assert search(api, after=page["next"], limit=1) == [late[1]]
    api.post("/decisions/search", since="03/04/2025", fails="invalid_option")
    text = api.http.post(
        "/decisions/search", json={"model": api.model}, headers={"Accept": "text/csv"}
    ).text
    lines = list(csv.DictReader(io.StringIO(text)))
    assert [each["id"] for each in lines] == early + late
    assert (lines[0]["subject"], lines[0]["prediction"]) == ("'@cmd", "'=1+1")
    assert lines[1]["subject"] == "'007"


def test_a_kill_under_load_loses_no_acknowledged_decision(database, tmp_path):
    acknowledged, model = {}, f"killed-{time.time_ns()}"

    def score(api, caller):
        with contextlib.suppress(httpx.TransportError):
            while row := {"x": 1, "who": f"{caller}-{time.time_ns()}"}:
                acknowledged[api.predict([row], **RECORDED)["decisions"][0]] = row

    with App(tmp_path, database=database.get("ESPALIER_DATABASE")) as other:
        other.api(model).train(TABLE)
    for wanted in (100, 300):
        with Server(tmp_path, **database) as server, ThreadPoolExecutor(8) as pool:
            callers = [pool.submit(score, server.api(model), each) for each in range(8)]
            wait_until(lambda n=wanted, c=callers: len(acknowledged) > n or c[0].done())
            server.kill()
            [each.result() for each in callers]
    with App(tmp_path, database=database.get("ESPALIER_DATABASE")) as other:
        found = other.api(model).post("/decisions/search", limit=1000)["decisions"]
    assert {each["id"]: each["row"] for each in found}.items() >= acknowledged.items()


def test_an_erased_subjects_values_are_gone_from_the_files(own_server):
    api, dice = own_server.api("m"), random.Random(0)
    api.train(TABLE)
    people = [f"person-{n:04}-" for n in range(300)]
    for _ in range(10):
        rows = [
            {"x": 1, "who": p, "secret": p * dice.choice([1, 9, 900])}
            for p in dice.sample(people, 200)
        ]
        api.predict(rows, **RECORDED)
    for person in (erased := dice.sample(people, 200)):
        assert "datasets_untouched" in codes(api.post("/decisions/erase", subject=person))
    stored = b"".join(path.read_bytes() for path in own_server.store.glob("*.sqlite*"))
    assert {person for person in people if person.encode() in stored} == set(people) - set(erased)
    assert "person-" not in own_server.log()


def test_a_replay_that_differs_is_flagged_and_an_unwritable_log_fails_the_request(tmp_path):
    with App(tmp_path, record="always") as server:
        api = server.api("m")
        api.train(TABLE)
        (id_,) = api.predict([{"x": 1}])["decisions"]
        with contextlib.closing(
            sqlite3.connect(tmp_path / "espalier.sqlite", isolation_level=None)
        ) as db:
            forged = "CAST(replace(content, 'bad', 'ok') AS BLOB)"
            db.execute(f"UPDATE espalier_decisions SET content = {forged}")
            found = decision(api, id_)
            assert (found["matches"], codes(found)) == (False, {"replay_differs"})
            db.execute("DROP TABLE espalier_decisions")
        api.predict([{"x": 1}], fails="database_unavailable")


def test_decisions_expire(own_server):
    api = own_server.api("m")
    api.train(TABLE)
    ids = api.predict([{"x": 1, "who": "short-lived"}] * 2500, **RECORDED)["decisions"]
    assert datetime.fromisoformat(decision(api, ids[0])["time"]) < datetime.now(UTC)
    own_server.close()
    with App(own_server.store, decision_days=1e-6) as server:
        decision(server.api("m"), ids[0], fails="decision_not_found")
        files = list(server.store.glob("*.sqlite*"))
        wait_until(lambda: not any(b"short-lived" in path.read_bytes() for path in files))
        retry = {"json": {"model": "m", "record": True, "rows": [{"x": 1}]}}
        retry["headers"] = {"Idempotency-Key": "k"}
        (first,) = checked(server.http.post("/predict", **retry))["decisions"]
        wait_until(lambda: checked(server.http.post("/predict", **retry))["decisions"] != [first])
        wait_until(lambda: server.http.delete("/models/m/versions/1").is_success)


def test_the_newest_can_come_first_and_one_decision_can_be_erased(api):
    api.train([{"x": 0, "y": "a"}, {"x": 1, "y": "b"}])
    rows = [{"x": each} for each in range(3)]
    ids = [each for _ in range(2) for each in api.predict(rows, record=True)["decisions"]][::-1]
    first = api.post("/decisions/search", order="newest", limit=4)
    rest = api.post("/decisions/search", order="newest", after=first["next"])
    assert [each["id"] for each in first["decisions"] + rest["decisions"]] == ids
    for options, wanted in [({}, ids), ({"limit": 2}, ids[:2]), ({"after": ids[2]}, ids[3:])]:
        body = {"model": api.model, "order": "newest"} | options
        text = api.http.post("/decisions/search", json=body, headers={"Accept": "text/csv"}).text
        assert [line.strip('"')[:32] for line in text.splitlines()[1:]] == wanted

    assert [api.post("/decisions/erase", decision=ids[1])["erased"] for _ in range(2)] == [1, 0]
    found = api.post("/decisions/search")["decisions"]
    assert [each["id"] for each in found if each["row"] is None] == [ids[1]]
    api.post("/decisions/erase", fails="invalid_option")
    api.post("/decisions/erase", decision=ids[0], subject="a", fails="conflicting_options")
