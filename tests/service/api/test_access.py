import json
import re
import socket

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.server import Api, App, Server, checked, client, espalier, rows_of

ROWS = rows_of(x=[1, 2], y="ab")
SCOPES = ("predict", "audit", "train", "promote", "admin")
KEYS = ",".join(f"{scope}-key:{scope}:secret:{scope}" for scope in SCOPES) + ",other:train+audit:s5"
# Beside admin. Every route that is not named here must be for admin alone.
ALLOWED = {
    r"POST /(what-if|regions)": {"audit"},
    r"POST /(predict|explain)|\w+ /v2.*": {"predict"},
    r"POST /(train|prune|revise|edit|import|inspect|datasets|outcomes)": {"train"},
    r"GET /datasets.*|\w+ /jobs.*|POST /(evaluate|diagnose)": {"train", "audit"},
    r"GET /(models.*|metrics|decisions.*)|POST /decisions/search": {"audit"},
    r"GET /models(?!.*(aliases|monitor)).*": {"train"},
    r"(GET|PUT|POST) /models/.*/aliases/.*": {"promote"},
    r"GET /(docs.*|openapi.json)": set(SCOPES),
}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    (file := tmp_path_factory.mktemp("keys") / "keys").write_text(KEYS.replace(",", ",\r\n") + "\n")
    with App(tmp_path_factory.mktemp("store"), keys_file=file) as running:
        yield running


def test_every_route_but_health_needs_a_key_with_its_scope(keyed):
    def status(method, path, secret):
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        return keyed.http.request(method, re.sub("{.*?}", "x", path), headers=headers).status_code

    spec = keyed.http.get("/openapi.json", auth=("", "secret:predict")).json()
    routes = [(method.upper(), path) for path in spec["paths"] for method in spec["paths"][path]]
    routes += [("GET", path) for path in ("/docs", "/docs/assets/swagger-ui.css", "/openapi.json")]
    for method, path in routes:
        if "/health/" in path:
            assert status(method, path, None) == 200
            continue
        assert {status(method, path, wrong) for wrong in (None, "secret", "secret:admin2")} == {401}
        wanted = [who for route, who in ALLOWED.items() if re.fullmatch(route, f"{method} {path}")]
        admitted = {
            each for each in SCOPES if status(method, path, f"secret:{each}") not in (401, 403)
        }
        assert admitted == {"admin"}.union(*wanted), (method, path)
    assert (
        keyed.http.get("/models", auth=("", "secret:admin"))
        .headers["www-authenticate"]
        .startswith("Bearer")
    )


def test_a_key_names_the_caller_and_owns_its_jobs(keyed):
    with (
        client(keyed.url, "secret:train") as mine,
        client(keyed.url, "s5") as theirs,
        client(keyed.url, "secret:admin") as admin,
    ):
        job = Api(mine, "m").outcome(Api(mine, "m").start(ROWS, key="same"))
        checked(theirs.get(f"/jobs/{job['id']}"), "job_not_found")
        assert job not in checked(theirs.get("/jobs"))["jobs"]
        assert Api(theirs, "m").start(ROWS, key="same")["id"] != job["id"]
        assert Api(admin, "m").job(job)["caller"] == "train-key"
        assert Api(admin, "m").promote(1)["history"][0]["caller"] == "admin-key"
    with client(keyed.url, "secret:predict") as scorer:
        Api(scorer, "m").predict(None, dataset=job["result"]["dataset"], fails="forbidden")
    assert "secret:" not in keyed.log()


def test_a_key_that_may_train_reads_only_what_it_trained(keyed):
    with client(keyed.url, "secret:train") as http, client(keyed.url, "s5") as theirs:
        mine, other = Api(http, "shared"), Api(theirs, "shared")
        mine.train(ROWS), other.train(ROWS), mine.prune(version=1, alpha=0), mine.prune(version=2)
        Api(theirs, "theirs").train(ROWS)
        for part, query in (("", {}), ("tree", {}), ("rules", {}), ("diff", {"against": 1})):
            for version, fails in ((1, None), (3, None), (2, "forbidden"), ("latest", "forbidden")):
                mine.get(part, version, fails=fails, **query)
        mine.get("diff", 1, against=2, fails="forbidden")
        for route in ("export?format=python", "report", "cutoffs", "pruning"):
            checked(http.get(f"/models/shared/versions/2/{route}"), "forbidden")
        mine.prune(version=2, publish=False, fails="forbidden")
        assert mine.prune(version=1, publish=False)["nodes"]
        listed = checked(http.get("/models/shared"))["versions"]
        assert [each["version"] for each in listed] == [1, 3]
        checked(http.get("/models/theirs"), "forbidden")
        assert "theirs" not in [each["model"] for each in checked(http.get("/models"))["models"]]


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"HOST": "0.0.0.0"}, "Set ESPALIER_KEYS"),
        ({"KEYS": "hunter2"}, "name:scope+scope:secret"),
        ({"KEYS": "me:root:hunter2"}, "scope other than"),
        ({"KEYS": ","}, "empty"),
        ({"PREFIX": "/models"}, "ESPALIER_PREFIX"),
        ({"TRUSTED_PROXIES": "gateway"}, "ESPALIER_TRUSTED_PROXIES"),
        ({"DATABASE": "mysql://me:hunter2@127.0.0.1/x"}, "postgresql://"),
    ],
    ids=str,
)
def test_a_bad_setting_stops_the_start_and_shows_no_secret(tmp_path, settings, advice):
    done = espalier(
        "serve", "--store", tmp_path, **{f"ESPALIER_{n}": v for n, v in settings.items()}
    )
    assert done.returncode == 2
    assert advice in done.stderr
    assert "hunter2" not in done.stderr


def test_a_page_on_another_site_cannot_drive_a_keyless_server(server, api):
    def prune(**headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return api.http.post(f"/prune?model={api.model}&alpha=0", headers=named)

    api.train(ROWS)
    rebound = f"elsewhere.example:{server.port}"
    for response in [
        prune(Origin="https://elsewhere.example"),
        prune(Origin="null"),
        prune(Origin="http://127.0.0.1:1"),
        prune(Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document"),
        prune(Sec_Fetch_Site="same-site"),
        prune(Host=rebound, Origin=f"http://{rebound}", Sec_Fetch_Site="same-origin"),
        api.http.get("/models", headers={"Host": rebound}),
    ]:
        checked(response, "cross_site")
    assert checked(prune(Origin=server.url))["version"] == 2
    checked(prune(Host=f"[::1]:{server.port}", Sec_Fetch_Site="same-origin"))
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert api.http.get("/docs", headers=link).is_success


def test_forwarded_headers_count_only_from_a_trusted_proxy(tmp_path):
    said = {
        "X-Forwarded-User": "reviewer",
        "X-Forwarded-Prefix": "/edge",
        "X-Forwarded-For": "10.0.0.1, 10.0.0.2",
    }
    settings = {
        "ESPALIER_AUTH": "gateway",
        "ESPALIER_TRUSTED_PROXIES": "127.0.0.2/32",
        "ESPALIER_ORIGINS": "https://ours.example",
    }
    with Server(tmp_path, "--prefix", "trees/", **settings) as server:
        for address, prefix, caller, source in [
            ("127.0.0.1", "/trees", None, "127.0.0.1"),
            ("127.0.0.2", "/edge", "reviewer", "10.0.0.2"),
        ]:
            transport = httpx.HTTPTransport(local_address=address)
            headers = said | {"Origin": "https://ours.example", "Host": "gateway.example"}
            with httpx.Client(
                base_url=server.url, headers=headers, transport=transport, timeout=180
            ) as http:
                made = http.post("/train", json={"model": "m", "target": "y", "rows": ROWS})
                assert made.headers["location"].startswith(f"{prefix}/models/m/")
                assert Api(http, "m").promote("latest")["history"][-1]["caller"] == caller
                assert http.get("/trees/openapi.json").json()["servers"] == [{"url": prefix}]
                assert f'src="{prefix}/console/main.js"' in http.get("/trees").text
                assert http.get("/trees/docs/assets/swagger-ui.css").is_success
                checked(http.post("/trees/predict", json={"model": "m", "rows": []}))
            assert f'"client":"{source}"' in server.log()


def test_logs_are_json_with_request_ids_and_no_cells(own_process):
    api, secret = own_process.api("m"), "QUIET-VALUE"
    api.train(rows_of(x=[1, 2], c=[secret, secret], y="ab"))
    api.train(rows_of(x=[*range(20), secret], y="a" * 21), fails="invalid_cell")
    body = {"model": "m", "rows": [{"x": secret}]}
    refused = api.http.post(
        f"/predict?version={secret}", json=body, headers={"X-Request-Id": "trace-7"}
    )
    made_up = [
        api.http.post("/predict", json=body, headers={"X-Request-Id": "not safe"}) for _ in "ab"
    ]
    ids = [each.headers["x-request-id"] for each in (refused, *made_up)]
    api.get()
    logged = {
        entry.get("request_id"): entry for entry in map(json.loads, own_process.log().splitlines())
    }
    assert ids[0] == "trace-7"
    assert len({*ids, "not safe"}) == 4
    assert [logged[each]["code"] for each in ids] == [
        "version_not_found",
        "invalid_cell",
        "invalid_cell",
    ]
    assert secret not in own_process.log()


def test_metrics_add_up_over_several_workers(tmp_path):
    with Server(tmp_path, "--workers", "2") as server:
        server.wait_until(lambda: server.log().count("startup complete") == 2)
        server.api("m").train(ROWS)
        sent, workers = 0, set()
        while len(workers) < 2 or sent < 30:
            body = {"model": "m", "rows": [{"x": 1}, {"x": 7}]}
            answer = server.http.post("/predict", json=body, headers={"Connection": "close"})
            sent, _ = sent + 1, workers.add(answer.headers["x-request-id"].partition("-")[0])
        server.http.get("/models/nothing")
        families = text_string_to_metric_families(server.http.get("/metrics").text)
        values = {
            (s.name, *sorted(s.labels.values())): s.value for each in families for s in each.samples
        }
    assert values["espalier_requests_total", "/predict", "200", "POST"] == sent
    assert values["espalier_requests_total", "/models/{model}", "404", "GET"] == 1
    assert values["espalier_request_seconds_count", "/predict"] == sent
    assert values["espalier_rows_total", "1", "m"] == 2 * sent
    assert values["espalier_warnings_total", "m", "outside_training_range"] == sent
    assert (
        values["espalier_jobs_ended_total", "done", "train"],
        values["espalier_jobs", "running"],
    ) == (1, 0)


def test_a_connection_serves_requests_in_a_row_and_is_closed_when_idle(tmp_path):
    with (
        Server(tmp_path, ESPALIER_KEEP_ALIVE_SECONDS="1") as server,
        socket.create_connection(("127.0.0.1", server.port), timeout=60) as used,
        socket.create_connection(("127.0.0.1", server.port), timeout=60) as silent,
    ):
        used.sendall(b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n" * 3)
        with used.makefile("rb") as answers:
            assert answers.read().count(b'{"status":"live"}') == 3
        assert silent.recv(1) == b""
        # Its first job takes longer than that to start, and a request in hand is not idleness.
        assert server.api("m").train(ROWS)["version"] == 1
