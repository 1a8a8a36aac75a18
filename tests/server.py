"""A real server on loopback, and a terse client for it."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).parent.parent
PENGUINS = (ROOT / "examples" / "penguins.csv").read_bytes()


def rows_of(**columns):
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def codes(answer):
    return {warning["code"] for warning in answer["warnings"]}


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


class Server:
    def __init__(self, store, *flags, **environment):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.store, self.url = store, f"http://127.0.0.1:{self.port}"
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        command = [Path(sys.executable).with_name("espalier"), "serve", "--store", store, *flags]
        self.process = subprocess.Popen(
            command,
            env=os.environ | {"ESPALIER_PORT": str(self.port)} | environment,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )
        self.http = httpx.Client(base_url=self.url, timeout=180, trust_env=False)

    def __enter__(self):
        wait_until(self._is_ready)
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        self._log.close()

    def _is_ready(self):
        assert self.process.poll() is None, self.log()
        with contextlib.suppress(httpx.TransportError):
            return self.http.get("/health/ready").is_success

    def kill(self):
        """The server and every process that it started, as a power cut would."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def log(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode()

    def api(self, model):
        return Api(self.http, model)


class Api:
    """Each call checks its status. `fails` gives the problem code that is expected instead."""

    def __init__(self, http, model):
        self.http, self.model = http, model

    def post(self, route, table=None, fails=None, **options):
        options = {"model": self.model} | options
        if isinstance(table, str | bytes):
            headers = {"Content-Type": "text/csv"}
            response = self.http.post(route, params=options, content=table, headers=headers)
        else:
            response = self.http.post(
                route, json=options | ({} if table is None else {"rows": table})
            )
        return checked(response, fails)

    def train(self, table, **options):
        return self.post("/train", table, **{"target": "y", "folds": 0} | options)

    def prune(self, table=None, **options):
        return self.post("/prune", table, **options)

    def predict(self, table, **options):
        return self.post("/predict", table, **options)

    def predictions(self, **columns):
        return self.predict(rows_of(**columns))["predictions"]

    def explain(self, row, **options):
        return self.post("/explain", [row], **options)["explanations"][0]

    def get(self, part="", version="latest", fails=None, **query):
        path = f"/models/{self.model}/versions/{version}/{part}".removesuffix("/")
        return checked(self.http.get(path, params=query), fails)

    def nodes(self, version="latest"):
        return self.get("tree", version)["nodes"]

    def rules(self, version="latest"):
        return [rule["rule"] for rule in self.get("rules", version)["rules"]]


def checked(response, fails=None):
    if fails is None:
        assert response.is_success, response.text
        return response.json()
    assert response.headers["content-type"] == "application/problem+json", response.text
    problem = response.json()
    assert (problem["code"], problem["status"]) == (fails, response.status_code), problem
    return problem
