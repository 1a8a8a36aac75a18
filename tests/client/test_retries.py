import httpx
import pytest

from espalier_client import Client, EspalierError
from tests.server import free_port, rows_of

ROWS = rows_of(x=[1, 2, 3, 4], y=["a", "a", "b", "b"])


class Flaky(httpx.HTTPTransport):
    """Before a real server. Each request meets the next mishap, until there are none."""

    def __init__(self, mishaps):
        super().__init__()
        self.mishaps = list(mishaps)

    def handle_request(self, request):
        mishap = self.mishaps.pop(0) if self.mishaps else None
        if mishap == "refused":
            raise httpx.ConnectError("refused")
        if isinstance(mishap, httpx.Response):
            return mishap
        (response := super().handle_request(request)).read()
        if mishap == "lost":
            raise httpx.ReadError("reset")
        return httpx.Response(504, text="<html>") if mishap == "gateway" else response


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr("espalier_client._sender.sleep", (taken := []).append)
    return taken


@pytest.fixture
def flaky(server, pauses):
    made = []
    yield lambda *mishaps: made.append(Client(server.url, transport=Flaky(mishaps))) or made[-1]
    for each in made:
        each.close()


def test_a_file_is_trained_on_once_though_answers_are_lost(client, flaky, name, tmp_path):
    (path := tmp_path / "rows.csv").write_text("x,y\n1,a\n2,b\n")
    made = flaky("refused", "lost", "gateway", None, "lost").train(name, path, target="y", folds=0)
    assert (made["rows"], len(client.model(name)["versions"])) == (2, 1)


def test_rows_are_recorded_once_though_answers_are_lost(client, flaky, name):
    client.train(name, ROWS, target="y", folds=0)
    ids = flaky("lost", "gateway").predict(name, ROWS, record=True)["decisions"]
    assert [each["id"] for each in client.decisions(model=name)] == ids


def test_a_rollback_is_repeated_only_if_it_never_left(client, flaky, name):
    for version in range(1, 6):
        client.train(name, ROWS, target="y", folds=0)
        client.promote(name, version)
    assert flaky("refused").rollback(name)["version"] == 4
    with pytest.raises(EspalierError, match="outcome_unknown"):
        flaky("lost").rollback(name)
    with pytest.raises(EspalierError, match="unexpected_answer"):
        flaky("gateway").rollback(name)
    assert client.alias(name)["version"] == 2
    with pytest.raises(EspalierError, match="outcome_unknown"):
        flaky("lost").promote(name, 5)


def test_retry_after_is_honoured_within_reason(flaky, pauses):
    flaky(httpx.Response(429, headers={"Retry-After": "7"})).models()
    with pytest.raises(EspalierError):
        flaky(httpx.Response(503, headers={"Retry-After": "3600"})).models()
    assert pauses == [7]


def test_an_interrupted_job_is_submitted_again(flaky, name):
    problem = {"code": "job_interrupted", "status": 503, "detail": "The server died."}
    job = httpx.Response(202, json={"id": "1", "ended": "now", "problem": problem})
    assert flaky(job).train(name, ROWS, target="y", folds=0)["version"] == 1


def test_a_refusal_is_final_and_retries_run_out(flaky, pauses):
    with pytest.raises(EspalierError, match="model_not_found"):
        flaky().predict("nobody", ROWS)
    assert pauses == []
    with Client(f"http://127.0.0.1:{free_port()}", retries=2, transport=Flaky([])) as nowhere:
        assert not nowhere.is_ready()
        with pytest.raises(EspalierError, match="unreachable"):
            nowhere.models()
    assert len(pauses) == 2
