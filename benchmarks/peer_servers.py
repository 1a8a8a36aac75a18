"""The servers that Espalier is timed against, each set up for its best speed."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import httpx
import joblib
import numpy as np
from skl2onnx import to_onnx
from sklearn.tree import DecisionTreeClassifier

from tests.server import ROOT, Process, client, free_port

MLSERVER = ROOT / ".venv" / "mlserver" / "bin" / "mlserver"


@contextlib.contextmanager
def mlserver(
    tree: DecisionTreeClassifier, folder: Path, under: Sequence[str], has_metrics: bool
) -> Iterator[tuple[Process, str]]:
    """In one process, with no log."""
    port = free_port()
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port()}
    settings |= {"debug": False, "parallel_workers": 0, "metrics_port": free_port()}
    settings |= {} if has_metrics else {"metrics_endpoint": None}
    model = {"name": "tree", "implementation": "mlserver_sklearn.SKLearnModel"}
    (folder := folder / str(port)).mkdir()
    joblib.dump(tree, folder / "model.joblib")
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model))
    with Process([*under, MLSERVER, "start", folder], cwd=folder) as running:
        yield running, _once_ready(running, port, "/v2/models/tree/ready")


@contextlib.contextmanager
def fastapi_onnx(tree: DecisionTreeClassifier, folder: Path, under: Sequence[str]) -> Iterator[str]:
    graph = to_onnx(tree, np.zeros((1, 20), np.float32), options={"zipmap": False})
    (file := folder / "tree.onnx").write_bytes(graph.SerializeToString())
    with _uvicorn("benchmarks.peer_apps:onnx_app", under, TREE=os.fspath(file)) as url:
        yield url


def bare_uvicorn(under: Sequence[str]) -> contextlib.AbstractContextManager[str]:
    return _uvicorn("benchmarks.peer_apps:constant_app", under)


@contextlib.contextmanager
def _uvicorn(factory: str, under: Sequence[str], **environment: str) -> Iterator[str]:
    port = free_port()
    flags = f"--factory --port {port} --no-access-log --no-server-header --no-proxy-headers"
    command = [*under, sys.executable, "-m", "uvicorn", factory, *flags.split()]
    with Process([*command, "--lifespan", "off"], environment, cwd=ROOT) as running:
        yield _once_ready(running, port, "/openapi.json")


def _once_ready(running: Process, port: int, path: str) -> str:
    def answers() -> bool:
        with contextlib.suppress(httpx.TransportError), client(url) as http:
            return http.get(path).is_success
        return False

    url = f"http://127.0.0.1:{port}"
    running.wait_until(answers)
    return url
