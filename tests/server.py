"""Servers on loopback, in this process or in their own, and a terse client for them."""

import ast
import contextlib
import io
import logging
import os
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import httpx
import msgspec
import orjson

from espalier.api.services import Services
from espalier.contract.settings import Settings
from espalier.jobs.orders import carry_out_orders
from espalier.server.app import running_on_thread
from espalier.tables.formats.json_rows import JsonRows
from espalier.telemetry.logs import _JsonLines

ROOT = Path(__file__).parent.parent
ESPALIER = Path(sys.executable).with_name("espalier")
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Never used, but each client would build its own.
PENGUINS = (ROOT / "examples" / "penguins.csv").read_bytes()


def rows_of(**columns):
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def codes(answer):
    return {warning["code"] for warning in answer["warnings"]}


def without_intervals(scores):
    if not isinstance(scores, dict):
        return scores
    return {name: without_intervals(each) for name, each in scores.items() if name != "intervals"}


def imports_of(room):
    """The packages outside the standard library that a top-level folder's source imports."""
    imported = set()
    for path in (ROOT / room).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if hasattr(node, "module") else [n.name for n in node.names]
                imported |= {each.partition(".")[0] for each in names}
    return imported - sys.stdlib_module_names


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def client(url, key=None):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=url, headers=headers, timeout=180, trust_env=False, verify=_TLS)


def _with(environment):
    """None of the developer's own settings or cloud credentials reach a program under test."""
    ours = ("AWS_", "ESPALIER_", "PROMETHEUS_")
    kept = {n: v for n, v in os.environ.items() if not n.startswith(ours) or "KERNEL" in n}
    return kept | environment


def espalier(*arguments, **environment):
    command = [ESPALIER, *map(str, arguments)]
    return subprocess.run(
        command, env=_with(environment), capture_output=True, text=True, timeout=600
    )


class Process:
    def __init__(self, command, environment=None, **options):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            env=_with(environment or {}),
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
            **options,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._log.close()

    def wait_until(self, is_ready):
        wait_until(lambda: self.process.poll() is not None or is_ready())
        assert self.process.poll() is None, self.log()

    def kill(self):
        """The program and every process that it started, as a power cut would."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def log(self):
        return os.pread(self._log.fileno(), 1 << 26, 0).decode()

    def children(self):
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for task in tasks for pid in task.read_text().split()]


class Server(Process):
    """`espalier serve`, for what only real processes show: kills, races, limits and metrics."""

    def __init__(self, store, *flags, port=None, under=(), **environment):
        self.store, self.port = store, port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [*under, ESPALIER, "serve", "--store", store, *flags]
        super().__init__(command, {"ESPALIER_PORT": str(self.port)} | environment)
        self.http = client(self.url)

    def __enter__(self):
        self.wait_until(self._is_ready)
        return self

    def __exit__(self, *_):
        super().__exit__()
        self.http.close()

    def _is_ready(self):
        with contextlib.suppress(httpx.TransportError):
            return self.http.get("/health/ready").is_success

    def api(self, model):
        return Api(self.http, model)


class _JobThread(threading.Thread):
    """Stands in for a job's process. Once killed, it stops at its next message."""

    pid = os.getpid()

    def __init__(self, settings, channel):
        super().__init__(daemon=True)
        self._settings, self._channel = settings, channel
        self._line = socket.socket(fileno=os.dup(channel.fileno()))
        self.start()

    def run(self):
        with self._channel:
            carry_out_orders(self._channel, self._settings)

    def poll(self):
        return None if self.is_alive() else 0

    def kill(self):
        with self._line:
            self._line.shutdown(socket.SHUT_RDWR)

    def wait(self):
        return -signal.SIGKILL

    communicate = wait


class App(contextlib.ExitStack):
    """The application on a thread of this process, with its jobs on others. It starts at once."""

    def __init__(self, store, **settings):
        super().__init__()
        settings.setdefault("monitor_minutes", 0)  # Its jobs would appear among a test's own.
        # On small tables a second thread only waits for the GIL.
        self.store, settings = store, Settings(store=str(store), threads=1, **settings)
        self._log = logging.StreamHandler(io.StringIO())
        self._log.setFormatter(_JsonLines())
        logging.getLogger("espalier").setLevel(logging.INFO)
        logging.root.addHandler(self._log)
        self.callback(logging.root.removeHandler, self._log)
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        services = Services(settings, partial(_JobThread, settings))
        services.store.prepared()
        self.enter_context(running_on_thread(services, listener))
        self.http = client(self.url)
        self.callback(self.http.close)

    def log(self):
        return self._log.stream.getvalue()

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

    def alias(self, method="GET", name="champion", fails=None, **options):
        path = f"/models/{self.model}/aliases/{name}" + ("/rollback" if method == "POST" else "")
        return checked(self.http.request(method, path, json=options or None), fails)

    def promote(self, version, **options):
        return self.alias("PUT", version=version, **options)

    def start(self, table, key=None, **options):
        """Begin a training, and give its job."""
        headers = {"Prefer": "respond-async"} | ({"Idempotency-Key": key} if key else {})
        fails = options.pop("fails", None)
        body = {"model": self.model, "target": "y", "folds": 0, "rows": table} | options
        return checked(self.http.post("/train", json=body, headers=headers), fails)

    def job(self, job):
        return checked(self.http.get(f"/jobs/{job['id']}"))

    def outcome(self, job):
        return wait_until(lambda: (now := self.job(job))["ended"] and now)

    def nodes(self, version="latest"):
        return self.get("tree", version)["nodes"]

    def rules(self, version="latest"):
        return [rule["rule"] for rule in self.get("rules", version)["rules"]]


def as_source(rows):
    return JsonRows(msgspec.Raw(orjson.dumps(rows)), None)


def checked(response, fails=None):
    if fails is None:
        assert response.is_success, response.text
        return response.json() if response.content else None
    assert response.headers["content-type"] == "application/problem+json", response.text
    problem = response.json()
    assert (problem["code"], problem["status"]) == (fails, response.status_code), problem
    return problem
