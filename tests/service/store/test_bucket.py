"""What S3 and its networks do, and SeaweedFS never does."""

import os
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from espalier.store.files import open_files


class Handler(BaseHTTPRequestHandler):
    """A bucket of one object, whose writes meet the server's `faults` in turn."""

    def do_PUT(self):
        self.write(self.server.content or self.body(), 412 if self.server.content else 200)

    def do_POST(self):
        self.body()
        self.write(None, 200, b"<DeleteResult><Deleted><Key>key</Key></Deleted></DeleteResult>")

    def do_GET(self):
        self.server.asked = self.path, self.headers["Authorization"]
        self.answer(200 if self.server.content else 404, self.server.content or b"")

    def do_HEAD(self):
        self.answer(200 if self.server.content else 404)

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def write(self, content, status, body=b""):
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault in (None, "reset after"):
            self.server.content = content
        if fault in ("reset before", "reset after"):
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(self.connection.detach())
        else:
            self.answer(fault or status, body)

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("ETag", '"tag"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def s3(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.content, server.faults = None, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "AWS_ENDPOINT_URL": server.url,
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_CONFIG_FILE": str(tmp_path / "config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "credentials"),
            # Whatever goes wrong, no request leaves this machine.
            "AWS_PROXY_URL": server.url,
            "AWS_METADATA_ENDPOINT": server.url,
            "AWS_EC2_METADATA_DISABLED": "true",
        }.items():
            monkeypatch.setenv(name, value)
        yield server
        server.shutdown()


@pytest.fixture
def profile(s3, monkeypatch, tmp_path):
    (tmp_path / "config").write_text(
        f"[profile team]\nregion = eu-north-1\nendpoint_url = {s3.url}/team\n[profile empty]\n"
    )
    (tmp_path / "credentials").write_text(
        "[team]\naws_access_key_id = dummy-team\naws_secret_access_key = dummy-secret\n"
    )
    for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_PROFILE", "team")


@pytest.mark.parametrize("fault", [409, "reset before", "reset after"])
def test_a_write_outlasts_a_fault(s3, fault):
    s3.faults = [fault]
    assert open_files("s3://bucket").create("key", b"ours")
    assert (s3.content, s3.faults) == (b"ours", [])


def test_a_reset_does_not_hide_that_another_writer_won(s3):
    s3.content, s3.faults = b"theirs", ["reset after"]
    assert not open_files("s3://bucket").create("key", b"ours")


def test_a_write_that_never_arrives_fails(s3):
    s3.faults = ["reset before"] * 100
    with pytest.raises(OSError, match="Error performing PUT"):
        open_files("s3://bucket").create("key", b"ours")


@pytest.mark.parametrize("fault", ["reset before", "reset after"])
def test_a_removal_outlasts_a_reset(s3, fault):
    s3.content, s3.faults = b"ours", [fault]
    open_files("s3://bucket").remove("key")
    assert s3.content is None


def test_a_profile_gives_what_the_variables_do_not(s3, profile, monkeypatch):
    def asked():
        open_files("s3://bucket").read("key")
        path, authorization = s3.asked
        key, _, region, *_ = authorization.partition("Credential=")[2].split("/")
        return path.removeprefix(s3.url), key, region

    assert asked() == ("/team/bucket/key", "dummy-team", "eu-north-1")
    monkeypatch.setenv("AWS_REGION", "eu-west-2")
    monkeypatch.setenv("AWS_ENDPOINT", s3.url)
    assert asked() == ("/bucket/key", "dummy-team", "eu-west-2")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
    assert asked() == ("/bucket/key", "dummy", "eu-west-2")


@pytest.mark.parametrize("name", ["absent", "empty"])
def test_a_profile_without_keys_is_refused(profile, monkeypatch, name):
    monkeypatch.setenv("AWS_PROFILE", name)
    with pytest.raises(ValueError, match="cannot use AWS_PROFILE"):
        open_files("s3://bucket")
