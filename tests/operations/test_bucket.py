"""What S3 documents, and SeaweedFS never does."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from espalier.service.store.files import open_files


def test_a_write_that_meets_a_conflict_is_tried_again(monkeypatch):
    statuses = [409, 200]

    class Conflicted(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(statuses.pop(0))

        def do_HEAD(self):
            self.answer(404)

        def answer(self, status):
            self.send_response(status)
            self.send_header("ETag", '"tag"')
            self.send_header("Content-Length", "0")
            self.end_headers()

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Conflicted) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "no_proxy": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
        is_created = open_files("s3://bucket").create("key", b"content")
        server.shutdown()
    assert (is_created, statuses) == (True, [])
