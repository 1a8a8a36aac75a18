"""The monitor over a year of decisions on the credit table, and scoring beside it."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np
import orjson

from benchmarks.load import Load
from benchmarks.public_tables import PublicTable, load_tables
from benchmarks.timing import row, table
from espalier.database.ids import id_at
from tests.server import App, Server, checked

DAYS, OUTCOMES_AT_ONCE = 365, 50_000


def run(tables: Path | None) -> None:
    if tables is None:
        return
    (credit,) = (each for each in load_tables(tables) if each.name == "credit_data")
    headings = (
        "By month",
        "By day",
        "The job's peak",
        "50,000 outcomes",
        "p99 at rest",
        "p99 beside",
    )
    table("A year of decisions, half with outcomes", "Decisions", *headings)
    for size in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as store:
            outcomes = record_a_year(Path(store), credit, size)
            with Server(Path(store)) as server:
                row(f"{size:,}", *measure(server, credit, outcomes))


def record_a_year(store: Path, credit: PublicTable, size: int) -> list[dict[str, str]]:
    """Record rows drawn from the table, and return the outcomes of every other one."""
    rows, random, outcomes = rows_of(credit), np.random.default_rng(0), []
    with App(store) as app:
        (api := app.api("credit")).post("/train", rows, target=credit.target)
        for day, places in enumerate(np.array_split(np.arange(size), DAYS)):
            drawn = [rows[each] for each in random.integers(len(rows), size=len(places))]
            start = id_at(time.time_ns() - (DAYS - day) * 86_400e9)
            with patch("espalier.decisions.records.id_at", return_value=start):
                ids = api.predict(drawn, record=True)["decisions"]
            pairs = zip(ids[::2], drawn[::2], strict=True)
            outcomes += [{"decision": i, credit.target: each[credit.target]} for i, each in pairs]
    return outcomes


def rows_of(credit: PublicTable) -> list[dict[str, object]]:
    return orjson.loads(credit.frame.to_json(orient="records"))


def measure(server: Server, credit: PublicTable, outcomes: list[dict[str, str]]) -> list[str]:
    def seconds(method: str, path: str, **request: object) -> float:
        start = time.perf_counter()
        checked(server.http.request(method, path, **request))
        return time.perf_counter() - start

    def monitor(period: str) -> float:
        return seconds("GET", f"/models/credit/monitor?period={period}")

    posting = [
        seconds("POST", "/outcomes?model=credit", json={"rows": outcomes[at:][:OUTCOMES_AT_ONCE]})
        for at in range(0, len(outcomes) - OUTCOMES_AT_ONCE + 1, OUTCOMES_AT_ONCE)
    ]
    (job,) = server.children()
    Path(f"/proc/{job}/clear_refs").write_text("5")  # Its peak so far is that of the outcomes.
    by_month, by_day = (min(monitor(period) for _ in range(2)) for period in ("month", "day"))
    peak = int(Path(f"/proc/{job}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    bodies = [orjson.dumps({"rows": [each]}) for each in rows_of(credit)[:1000]]
    load = Load(f"{server.url}/predict?model=credit&record=true", bodies)
    at_rest = load.run(3, 16, under=())
    with ThreadPoolExecutor() as pool:
        scoring = pool.submit(load.run, 3, 16, under=())
        while not scoring.done():
            monitor("month")
    return [
        *(f"{each:.1f} s" for each in (by_month, by_day)),
        f"{peak:.0f} MiB",
        f"{min(posting):.1f} s",
        *(f"{each.p99 * 1e3:.1f} ms" for each in (at_rest, scoring.result())),
    ]
