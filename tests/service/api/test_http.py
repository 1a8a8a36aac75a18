"""What RFC 9110 lets a client send, and common clients do."""

import http.client
import json
import socket
import subprocess
from urllib.parse import urljoin

import pytest
from bs4 import BeautifulSoup

from tests.programs import program
from tests.server import PENGUINS, App, checked, client, rows_of, wait_until

H2C = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
WEBSOCKET = b"Connection: Upgrade\r\nUpgrade: websocket\r\n"
JSON = ("Content-Type", "application/json")
ROWS = rows_of(x=[1, 2], y="ab")
ROW = b'{"model": "m", "rows": [{"x": 2}]}'
CHUNKED = b"Transfer-Encoding: chunked\r\n"
FRAMED = [
    (b"Content-Length: %d\r\n" % len(ROW), ROW),
    (CHUNKED, b"5\r\n%b\r\n%x\r\n%b\r\n0\r\n\r\n" % (ROW[:5], len(ROW) - 5, ROW[5:])),
]
ADMIN, AUDIT, PREDICT = (f"{scope}-0123456789abcdef" for scope in ("admin", "audit", "predict"))


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    """A server that believes a gateway on 127.0.0.1, and has a model m."""
    settings = {"auth": "gateway", "trusted_proxies": "127.0.0.1,10.0.0.0/8"}
    with App(tmp_path_factory.mktemp("store"), **settings) as server:
        server.api("m").train(ROWS)
        yield server


@pytest.fixture
def wire(gated):
    with socket.create_connection(("127.0.0.1", gated.port), timeout=180) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection.makefile("rb") as answers:
            yield connection.sendall, answers


def head(*fields, start=b"POST /predict HTTP/1.1"):
    return b"%b\r\nHost: h\r\nContent-Type: application/json\r\n%b\r\n" % (start, b"".join(fields))


def answer(answers):
    status, headers = int(answers.readline().split()[1]), http.client.parse_headers(answers)
    return status, answers.read(int(headers.get("content-length", 0)))


def predictions(answers):
    status, body = answer(answers)
    assert status == 200, body
    return json.loads(body)["predictions"]


def test_curl_may_ask_for_http2(api, server):
    api.train(PENGUINS, target="species")
    command = [program("curl"), "-sS", "--http2", "--noproxy", "*", "-H", ": ".join(JSON)]
    command += ["-d", '{"max_leaf_nodes": 3}', f"{server.url}/prune?model={api.model}"]
    assert json.loads(subprocess.check_output(command))["leaves"] == 3


@pytest.mark.parametrize("upgrade", [H2C, WEBSOCKET], ids=["h2c", "websocket"])
@pytest.mark.parametrize(("framing", "body"), FRAMED, ids=["length", "chunked"])
def test_an_upgrade_is_ignored_however_the_request_arrives(gated, wire, upgrade, framing, body):
    (send, answers), request = wire, head(upgrade, framing) + body
    for cut in range(len(request)):
        send(request[:cut])
        gated.http.get("/health/live")  # So that the server has read the first part alone.
        send(request[cut:])
        assert predictions(answers) == ["b"]

    send(head(upgrade, framing, b"Expect: 100-continue\r\n"))
    assert answer(answers) == (100, b"")
    send(body)
    assert predictions(answers) == ["b"]

    last = head(upgrade, framing, b"Connection: close\r\n") + body
    send(request + head(upgrade, start=b"GET /health/live HTTP/1.1") + last)
    assert predictions(answers) == ["b"]
    assert answer(answers) == (200, b'{"status":"live"}')
    assert predictions(answers) == ["b"]
    assert answers.read() == b""


@pytest.mark.parametrize(
    "sent",
    [head(start=b"CONNECT /predict HTTP/1.1"), head(H2C, CHUNKED) + b"no size\r\n"],
    ids=["tunnel", "chunks"],
)
def test_what_is_not_a_request_ends_the_connection(wire, sent):
    send, answers = wire
    send(sent)
    assert (answer(answers)[0], answers.read()) == (400, b"")


def test_a_trailer_is_not_a_header(wire):
    (send, answers), body = wire, b'{"version": 1}'
    start = b"PUT /models/m/aliases/trailed HTTP/1.1"
    chunks = b"%x\r\n%b\r\n0\r\nX-Forwarded-User: other\r\n\r\n" % (len(body), body)
    send(head(CHUNKED, start=start) + chunks)
    assert json.loads(answer(answers)[1])["history"][-1]["caller"] is None


def test_head_and_a_trailing_slash_answer_as_get_does_to_every_key(tmp_path):
    keys = f"a:admin:{ADMIN},b:audit:{AUDIT},c:predict:{PREDICT}"
    paths = ["/", "/console/main.js", "/docs/assets/swagger-ui.css", "/openapi.json", "/train"]
    paths += ["/health/ready", "/v2", "/v2/models/m", "/models", "/models/absent", "/datasets"]
    paths += ["/models/m/versions/1/rules", "/decisions/erase"]
    statuses = set()

    def summary(response):
        headers = (response.headers.get(name) for name in ("content-type", "content-length"))
        return response.status_code, *headers

    with App(tmp_path, keys=keys) as server:
        with client(server.url, ADMIN) as http:
            checked(http.post("/train/", json={"model": "m", "target": "y", "rows": ROWS}))
            checked(http.post("/predict/", json={"model": "m", "rows": ROWS}))
        for key in (None, PREDICT, AUDIT, ADMIN):
            with client(server.url, key) as http:
                for path in paths:
                    expected = summary(http.get(path))
                    assert summary(http.head(path)) == expected, path
                    assert summary(http.get(f"{path.rstrip('/')}/")) == expected, path
                    statuses.add(expected[0])
        assert statuses == {200, 401, 403, 404, 405}
        assert '"method":"HEAD","path":"/models"' in server.log()


def test_head_has_no_body(wire):
    send, answers = wire
    send(head(b"Connection: close\r\n", start=b"HEAD /models HTTP/1.1"))
    sent = answers.read()
    assert (sent[:12], sent[-4:]) == (b"HTTP/1.1 200", b"\r\n\r\n")


def test_a_wrong_method_is_told_the_right_ones(gated):
    paths = ["/models/m/aliases/champion", "/train", "/docs/assets/swagger-ui.css"]
    allowed = [gated.http.patch(path).headers["allow"] for path in paths]
    assert allowed == ["GET, PUT, DELETE, HEAD", "POST", "GET, HEAD"]


@pytest.mark.parametrize("path", ["/docs", "/docs/"])
def test_the_api_page_finds_its_script(gated, path):
    source = BeautifulSoup(gated.http.get(path).text, "html.parser").script["src"]
    assert urljoin(path, source) == "/docs/assets/swagger-ui-bundle.js"


def test_a_repeated_list_is_joined(gated):
    accept = [("Accept", "text/csv"), ("Accept", "application/json;q=0.5")]
    scored = gated.http.post("/predict", content=ROW, headers=[JSON, JSON, *accept])
    assert scored.headers["content-type"].startswith("text/csv")

    prefer = [("Prefer", "respond-async"), ("Prefer", "handling=strict")]
    body = {"model": "other", "target": "y", "rows": ROWS}
    assert gated.http.post("/train", json=body, headers=prefer).status_code == 202

    hops = [("X-Forwarded-For", each) for each in ("192.0.2.1", "192.0.2.2", "10.0.0.1")]
    gated.http.get("/models/hops", headers=hops)
    (line,) = wait_until(lambda: [each for each in gated.log().splitlines() if "/hops" in each])
    assert json.loads(line)["client"] == "192.0.2.2"


@pytest.mark.parametrize(
    "name",
    ["Authorization", "Content-Type", "Idempotency-Key", "X-Forwarded-User", "X-Forwarded-Prefix"],
)
def test_a_single_header_with_two_values_is_refused(gated, name):
    refused = gated.http.get("/models", headers=[(name, "/a"), (name, "/b")])
    assert name in checked(refused, "conflicting_headers")["detail"]
    assert refused.status_code == 400


def test_repeats_that_change_nothing_are_allowed(gated, server):
    twice = [("X-Forwarded-User", "ann")] * 2 + [("X-Request-Id", "a"), ("X-Request-Id", "b")]
    moved = gated.http.put("/models/m/aliases/twice", json={"version": 1}, headers=twice)
    assert (checked(moved)["history"][-1]["caller"], moved.headers["x-request-id"]) == ("ann", "b")
    untrusted = [("X-Forwarded-Prefix", "/a"), ("X-Forwarded-Prefix", "/b")]
    assert server.http.get("/models", headers=untrusted).is_success
