"""The quick path for one row against the general one, which is the authority."""

import gc
import json
import random
import re
import socket
import weakref
from http.client import HTTPResponse

import httpx
import pytest

from espalier.api import quick
from espalier.api.routes import scoring
from espalier.contract.limits import limits
from espalier.store.version import LoadedVersion
from tests.server import App, Server, checked, codes

ODD_NAME = 'a "100%" é'
LEVELS = ["oak", "Ash", "7", "true", "é %b", "a}]"]
SIZES = [0.0, -0.0, 3, 1e-5, 1.5e-7, 0.1 + 0.2, 120, 99.5, 2e16 / 1e3]
ODD_CELLS = [None, "OAK", "elm", "12", "NA", 7, True, -1e9, 1e300, 2**63, "03/04/2021", [1], {}]
KINDS = {
    "classes": {},
    "a regression": {"target": "z"},
    "two targets": {"target": ["y", "w"]},
    "class weights": {"class_weight": "balanced"},
    "surrogates": {"missing": "surrogate"},
    "a strict version": {"strict": True, "missing_values": ["120"]},
    "one leaf": {"ccp_alpha": 1.0},
    "a forest": {"kind": "forest", "n_estimators": 3},
    "boosting": {"kind": "boosting", "n_estimators": 3, "target": "z"},
}
OPTIONS = [
    *[{}] * 4,
    *[{"record": True}, {"record": True, "subject": "case"}, {"record": True, "id": "case"}],
    *[
        {"id": ["case", "tree"]},
        {"id": "CASE"},
        {"id": ""},
        {"subject": "case"},
        {"numbered": True},
    ],
    *[{"absent": "zero"}, {"absent": "missing"}, {"strict": True}, {"decimal": ","}],
    *[{"version": 1}, {"version": 9}, {"include": ["contributions"]}, {"encoding": "utf-8"}],
]
DECISION = re.compile(rb"[0-9a-f]{32}")


def a_row(dice):
    return {
        "size": dice.choice(SIZES),
        ODD_NAME: dice.choice([None, *(dice.randint(0, 9) for _ in range(9))]),
        "tree": dice.choice(LEVELS),
        "day": f"2021-0{dice.randint(1, 3)}-15",
    }


def training(dice):
    rows = [a_row(dice) for _ in range(400)]
    for row in rows:
        z = (row["size"] > 1) + (row[ODD_NAME] or 0) / 5 + len(row["tree"]) / 3 + dice.random()
        row |= {"z": z, "y": ["low", "high"][z > 2.8], "w": dice.random() < 0.3}
    return rows


def a_request(dice, model):
    row = a_row(dice) | {"case": dice.choice(["c-1", "José", 12, 12, 1.5, 2**64 + 1])}
    if dice.random() < 0.25:
        row[dice.choice(list(row))] = dice.choice(ODD_CELLS)
    if dice.random() < 0.05:
        del row[dice.choice(list(row))]
    options, query = {"model": model} | dice.choice(OPTIONS), {}
    if dice.random() < 0.3:
        options, query = query, options
    table = dice.choice(
        [
            *[{"rows": [row]}] * 6,
            {"rows": [dict(reversed(row.items()))]},
            {"rows": [list(row.values())], "columns": list(row)},
            {"rows": [list(row.values())[:4]]},
            {"rows": [row, row]},
        ]
    )
    how = dice.choice([{}, {"separators": (",", ":")}, {"ensure_ascii": False}])
    body = json.dumps(dice.choice([options | table, table | options]), **how).encode()
    if dice.random() < 0.05:
        body = dice.choice([body[:-1], body + b"}", body[:-1] + b',"rows":[]}'])
    return dice.choice(["/predict", "/explain"]), query, body


@pytest.fixture
def quickly(monkeypatch):
    """How each request was answered: "waiting", "at once" or None. It can turn both off."""

    class Watch(list):
        is_on = True

    async def waiting(*arguments):
        answer = await quick.answer_quickly(*arguments) if watch.is_on else None
        watch.append(answer and "waiting")
        return answer

    def at_once(*arguments):
        if answer := watch.is_on and quick.answer_without_waiting(*arguments):
            watch.append("at once")
        return answer or None

    monkeypatch.setattr(scoring, "answer_quickly", waiting)
    monkeypatch.setattr(scoring, "answer_without_waiting", at_once)
    return (watch := Watch())


def on_the_wire(target, body, *fields):
    head = [f"POST {target} HTTP/1.1", "Host: localhost", "Content-Type: application/json"]
    return "\r\n".join([*head, f"Content-Length: {len(body)}", *fields, "", ""]).encode() + body


def exchange(port, *pieces):
    """Send a request in these pieces. Each but the last is answered with 100 Continue."""
    with socket.create_connection(("127.0.0.1", port), timeout=30) as line:
        for piece in pieces[:-1]:
            line.sendall(piece)
            assert line.recv(1000).startswith(b"HTTP/1.1 100")
        line.sendall(pieces[-1])
        with HTTPResponse(line) as response:
            response.begin()
            return response.status, response.getheaders(), response.read()


def all_that_shows(server, is_whole, route, query, body):
    fields = ["X-Request-ID: same", *["Expect: 100-continue"] * (not is_whole)]
    sent = on_the_wire(f"{route}?{httpx.QueryParams(query)}", body, *fields)
    pieces = [sent] if is_whole else [sent[: -len(body)], body]
    status, ((date, _), *headers), answer = exchange(server.port, *pieces)
    ids = json.loads(answer).get("decisions", ())
    kept = [checked(server.http.get(f"/decisions/{id_}")) for id_ in ids]
    assert all(record["matches"] for record in kept)
    records = [record | {"id": None, "time": None} for record in kept]
    return status, date, headers, DECISION.sub(b"", answer), records


@pytest.mark.parametrize("kind", KINDS)
def test_both_paths_give_the_same_bytes_and_records(api, server, quickly, kind):
    dice, options = random.Random(kind), {"target": "y", "max_depth": 5} | KINDS[kind]
    options["ignore"] = [name for name in "yzw" if name not in options["target"]]
    for _ in range(1 + (kind == "classes")):  # A second version brings the warning no_champion.
        api.train(training(dice), **options)
    for _ in range(150):
        request, shown = a_request(dice, api.model), []
        # The first request of a form is read in another way than those that follow.
        for quickly.is_on, is_whole in [(True, False), (True, True), (False, True)]:
            shown.append(all_that_shows(server, is_whole, *request))
        assert shown[0] == shown[1] == shown[2], request
    assert min(map(quickly.count, ("waiting", "at once"))) > (8 if "kind" in options else 20)


def a_small_tree(api):
    api.train([{"x": x, "z": x % 2, "y": f"{x > 4}{x % 2}"} for x in range(10)] * 3, ccp_alpha=0)
    return {"x": 3, "z": 1}


def test_the_quick_path_follows_an_alias_and_a_deletion_at_once(api, quickly):
    row = a_small_tree(api)
    assert api.predict([row])["version"] == 1
    a_small_tree(api)
    assert codes(answer := api.predict([row])) == {"no_champion"}
    assert answer["version"] == api.predict([row], version=2)["version"] == 2
    api.promote(1)
    assert api.predict([row])["version"] == 1
    assert all(quickly)
    checked(api.http.delete(f"/models/{api.model}/versions/2"))
    api.predict([row], version=2, fails="version_not_found")


def test_a_retry_on_the_quick_path_is_recorded_once(api, quickly):
    body = {"model": api.model, "record": True, "rows": [a_small_tree(api)]}
    first, again = (
        checked(api.http.post("/predict", json=body, headers={"Idempotency-Key": api.model}))
        for _ in range(2)
    )
    found = checked(api.http.post("/decisions/search", json={"model": api.model}))["decisions"]
    assert (first, all(quickly)) == (again, True)
    assert [each["id"] for each in found] == first["decisions"]


@pytest.mark.parametrize(
    ("limit", "route", "code"),
    [
        ("max_json_bytes", "/predict", "body_too_large"),
        ("max_cells", "/predict", "too_many_cells"),
        ("max_explained_steps", "/explain", "too_many_rows"),
        ("max_recorded_bytes", "/predict", "too_many_cells"),
    ],
)
def test_a_limit_refuses_even_one_row(api, server, monkeypatch, limit, route, code):
    body = {"model": api.model, "rows": [a_small_tree(api)], "record": "recorded" in limit}
    for _ in range(2):
        api.predict(body["rows"] * 2)  # So that the version is at hand.
    monkeypatch.setattr(limits(), limit, 1)
    for _ in range(2):
        _, _, answer = exchange(server.port, on_the_wire(route, json.dumps(body).encode()))
        assert json.loads(answer)["code"] == code


def test_keys_logs_and_metrics_apply_on_the_quick_path(tmp_path):
    keys = f"boss:admin:{'a' * 32},scorer:predict:{'b' * 32},reader:audit:{'c' * 32}"
    with Server(tmp_path, ESPALIER_KEYS=keys, ESPALIER_LOG_SCORING="true") as server:
        server.http.headers["Authorization"] = f"Bearer {'a' * 32}"
        body = json.dumps({"model": "m", "rows": [a_small_tree(server.api("m"))]}).encode()
        a_small_tree(server.api("m"))
        for letter, status in zip("bbcdb", (200, 200, 403, 401, 200), strict=True):
            sent = on_the_wire("/predict", body, f"Authorization: Bearer {letter * 32}")
            assert exchange(server.port, sent)[0] == status
        metrics = server.http.get("/metrics").text
        lines = [json.loads(line) for line in server.log().splitlines() if '"/predict"' in line]
    assert [line["caller"] for line in lines] == ["scorer", "scorer", "reader", None, "scorer"]
    for series in (
        'requests_total{method="POST",route="/predict",status="200"}',
        'request_seconds_count{route="/predict"}',
        'rows_total{model="m",version="2"}',
        'warnings_total{code="no_champion",model="m"}',
    ):
        assert f"espalier_{series} 3.0" in metrics


def test_pipelined_requests_are_answered_in_order_and_the_last_may_close(api, server, quickly):
    row, sent = a_small_tree(api), b""
    api.predict([row, row]), api.predict([row, row]), quickly.clear()
    for x, record, field in [
        (1, False, "A: b"),
        (9, True, "A: b"),
        (1, False, "Connection: close"),
    ]:
        body = json.dumps({"model": api.model, "record": record, "rows": [row | {"x": x}]})
        sent += on_the_wire("/predict", body.encode(), field)
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as line:
        line.sendall(sent)
        received = b"".join(iter(lambda: line.recv(1 << 16), b""))
    assert re.findall(rb'"predictions":\["(\w+)', received) == [b"False1", b"True1", b"False1"]
    assert quickly == ["at once", "waiting", "waiting"]


def test_the_quick_path_keeps_no_unloaded_model_in_memory(tmp_path):
    with App(tmp_path, cache_bytes=1) as app:
        first, second = app.api("unloaded"), app.api("loaded")
        first.explain(a_small_tree(first))
        versions = (each for each in gc.get_objects() if type(each) is LoadedVersion)
        models = [weakref.ref(each.model) for each in versions if each.name == "unloaded"]
        second.explain(a_small_tree(second))
        gc.collect()
        assert {each() for each in models} == {None}


def test_no_part_of_a_row_stays_in_the_cache_of_questions(api):
    row = a_small_tree(api) | {"loans": [{"k": 1}], "name": "private"}
    quick._question.cache_clear()
    assert len(api.predict([row, row])["predictions"]) == 2
    assert quick._question.cache_info().currsize == 0
