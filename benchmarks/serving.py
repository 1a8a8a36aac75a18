"""One depth-10 tree over HTTP: each server on one core, and wrk on the other.

Espalier has its keys, cell checks and metrics on. Every server answers with probabilities.
"""

import contextlib
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
from sklearn.tree import DecisionTreeClassifier

from benchmarks.load import SERVER_CORE, Load, race, resident_megabytes
from benchmarks.peer_apps import NAMES
from benchmarks.peer_servers import bare_uvicorn, fastapi_onnx, mlserver
from benchmarks.public_tables import PublicTable, load_tables
from benchmarks.synthetic import generate
from benchmarks.timing import row, table
from tests.server import Server, checked
from tests.tables import ARROW, arrow_bytes

SECRET = "a-secret-for-the-benchmark"
KEY = {"Authorization": f"Bearer {SECRET}"}
FLOOR = "uvicorn, a constant answer"
JSON = KEY | {"Content-Type": "application/json"}


def run(tables: Path | None) -> None:
    exact, target = generate(200_000, 3)
    matrix = exact.round(4)  # As a person's figures are, and so that float32 keeps them apart.
    tree = DecisionTreeClassifier(max_depth=10, random_state=0).fit(matrix, target)
    training = as_arrow(matrix, y=target)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ours = stack.enter_context(espalier(folder / "store", training, SERVER_CORE))
        peer, peer_url = stack.enter_context(mlserver(tree, folder, SERVER_CORE, True))
        _, bare_peer_url = stack.enter_context(mlserver(tree, folder, SERVER_CORE, False))
        onnx_url = stack.enter_context(fastapi_onnx(tree, folder, SERVER_CORE))
        floor_url = stack.enter_context(bare_uvicorn(SERVER_CORE))

        def loads(size: int, turns: int, rows: np.ndarray = matrix) -> dict[str, Load]:
            batches = np.split(rows[: size * turns], turns)
            named, predict = [*map(as_named_rows, batches)], f"{ours.url}/predict?model=tree"
            tensors = [*map(as_tensor, batches)]
            arrow = KEY | ARROW | {"Accept": ARROW["Content-Type"]}
            return {
                "MLServer": Load(f"{peer_url}/v2/models/tree/infer", tensors),
                "MLServer, no metrics": Load(f"{bare_peer_url}/v2/models/tree/infer", tensors),
                "FastAPI + ONNX Runtime": Load(f"{onnx_url}/predict", named),
                "Espalier": Load(predict, named, JSON),
                "Espalier, /explain": Load(predict.replace("predict", "explain"), named, JSON),
                "Espalier, recorded": Load(f"{predict}&record=true&subject=x00", named, JSON),
                "Espalier, Arrow": Load(predict, [*map(as_arrow, batches)], arrow),
                FLOOR: Load(floor_url, named),
            }

        one, many = loads(1, 1000), loads(1000, 8)
        del one["Espalier, Arrow"], many["Espalier, /explain"], many["Espalier, recorded"]
        for name in ("Espalier", "MLServer"):
            one[name].first_answer()
        memory(one["Espalier"], ours.process.pid, peer.process.pid)
        check_agreement(many)
        throughput("One row a request, 16 connections", one, 1, 16)
        throughput("One row a request, 32 connections", only(one, "Espalier, recorded"), 1, 32)
        throughput("1,000 rows a request, 4 connections", many, 1000, 4)
        throughput("The same with 17 digits", only(loads(1000, 8, exact), "Espalier"), 1000, 4)
        for public in load_tables(tables) if tables else ():
            if public.name in ("credit_data", "ames"):
                on_public_table(public, ours, floor_url)
    with tempfile.TemporaryDirectory() as name, espalier(Path(name), training) as ours:
        beside_training(ours, one["Espalier"]._replace(url=f"{ours.url}/predict?model=tree"))


@contextlib.contextmanager
def espalier(store: Path, training: bytes, under: tuple[str, ...] = ()) -> Iterator[Server]:
    """Started again after training, so that its memory is that of a server that only scores."""
    options = {"model": "tree", "target": "y", "max_depth": 10, "folds": 0}
    with Server(store) as server:
        checked(server.http.post("/train", params=options, content=training, headers=ARROW))
    with Server(store, under=under, ESPALIER_KEYS=f"bench:admin:{SECRET}") as server:
        server.http.headers.update(KEY)
        yield server


def as_named_rows(batch: np.ndarray) -> bytes:
    return orjson.dumps({"rows": [dict(zip(NAMES, each, strict=True)) for each in batch.tolist()]})


def as_tensor(batch: np.ndarray) -> bytes:
    tensor = {"name": "x", "datatype": "FP32", "shape": batch.shape, "data": batch.ravel().tolist()}
    return orjson.dumps({"inputs": [tensor], "outputs": [{"name": "predict_proba"}]})


def as_arrow(batch: np.ndarray, **more: np.ndarray) -> bytes:
    return arrow_bytes(dict(zip(NAMES, batch.T, strict=True)) | more)


def check_agreement(loads: dict[str, Load]) -> None:
    answers = {name: load.first_answer() for name, load in loads.items()}
    ours = np.array(answers["Espalier"].json()["probabilities"])
    columns = pa.ipc.open_stream(answers["Espalier, Arrow"].content).read_all().columns
    for other in (
        np.reshape(answers["MLServer"].json()["outputs"][0]["data"], ours.shape),
        answers["FastAPI + ONNX Runtime"].json()["probabilities"],
        np.transpose(columns[1:4]),
    ):
        assert np.isclose(ours, other, atol=1e-6).mean() > 0.99


def only(loads: dict[str, Load], name: str) -> dict[str, Load]:
    return {each: loads[each] for each in ("MLServer", name, FLOOR)}


def throughput(title: str, loads: dict[str, Load], size: int, connections: int) -> None:
    table(title, "Server", "Rows a second", "Against MLServer", "Of uvicorn's", "p99")
    results = race(loads, connections)
    for name, result in results.items():
        peer, share = results.get("MLServer"), result.rate / results[FLOOR].rate
        ratio = f"{result.rate / peer.rate:.1f}×" if peer else ""
        row(name, f"{result.rate * size:,.0f}", ratio, f"{share:.0%}", f"{result.p99 * 1e3:.1f} ms")


def on_public_table(public: PublicTable, server: Server, floor_url: str) -> None:
    """Held-out rows as they are, so some have gaps, unseen levels or values out of range."""
    training, held_out = public.split(0)
    server.api(public.name).post("/train", training.to_csv(index=False), target=public.target)
    rows = orjson.loads(held_out.to_json(orient="records"))
    for size, connections in ((1, 16), (500, 4)):
        starts = range(0, len(rows) - size + 1, size)
        bodies = [orjson.dumps({"rows": rows[start : start + size]}) for start in starts]
        ours = Load(f"{server.url}/predict?model={public.name}", bodies, JSON)
        loads = {"Espalier": ours, FLOOR: Load(floor_url, bodies)}
        throughput(f"{public.name}, {size} a request", loads, size, connections)


def memory(load: Load, pid: int, peer_pid: int) -> None:
    table("Resident memory", "Server", "After requests", "Memory")
    row("MLServer", 1, f"{resident_megabytes(peer_pid):.1f} MB")
    requests = 1
    for goal in (1, 50_000, 500_000, 1_050_000):
        while requests < goal:
            requests += load.run(2, 16).requests
        row("Espalier", f"{requests:,}", f"{resident_megabytes(pid):.1f} MB")


def beside_training(server: Server, load: Load) -> None:
    """Nothing is pinned here, so the server, wrk and the training contend for every core."""
    matrix, target = generate(1_000_000, 3)
    stored = checked(
        server.http.post("/datasets", content=as_arrow(matrix, y=target), headers=ARROW)
    )
    api, idle, busy = server.api("large"), [], []
    for _ in range(5):
        idle.append(load.run(4, 16, under=()))
        job = api.start(None, dataset=stored["dataset"], folds=10)
        busy.append(load.run(4, 16, under=()))
        assert api.job(job)["state"] == "running"
        checked(server.http.delete(f"/jobs/{job['id']}"))
    table("One row a request, beside a training of 1,000,000 × 20", "Training", "A second", "p99")
    for name, results in (("none", idle), ("running", busy)):
        rate = statistics.median(each.rate for each in results)
        row(name, f"{rate:,.0f}", f"{statistics.median(each.p99 for each in results) * 1e3:.2f} ms")
