"""Prometheus metrics. Several workers pool theirs through files in a temporary folder."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
    multiprocess,
)

from espalier.contract.problems import Notice

disable_created_metrics()  # type: ignore[no-untyped-call]

_POOL = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
_OWN = CollectorRegistry()
_SECONDS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600)

_REQUESTS = Counter(
    "espalier_requests", "Requests answered.", ["method", "route", "status"], registry=_OWN
)
_DURATIONS = Histogram(
    "espalier_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=_OWN
)
_ROWS = Counter("espalier_rows", "Rows scored.", ["model", "version"], registry=_OWN)
_WARNINGS = Counter(
    "espalier_warnings", "Warnings in scoring answers.", ["model", "code"], registry=_OWN
)
JOBS_ENDED = Counter("espalier_jobs_ended", "Jobs ended.", ["operation", "state"], registry=_OWN)
JOBS = Gauge(
    "espalier_jobs", "Jobs in hand.", ["state"], multiprocess_mode="livesum", registry=_OWN
)
ALERTS = Gauge(
    "espalier_alerts",
    "How many of a version's two latest months have this alert of the monitor.",
    ["model", "version", "code"],
    multiprocess_mode="livemostrecent",
    registry=_OWN,
)


# Looking a series up by its labels costs more than counting in it.
@lru_cache(maxsize=1024)
def request_series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _DURATIONS.labels(route)


@lru_cache(maxsize=1024)
def _row_series(model: str, version: int) -> Counter:
    return _ROWS.labels(model, version)


def count_scored(model: str, version: int, rows: int, notices: Iterable[Notice]) -> None:
    _row_series(model, version).inc(rows)
    for notice in notices:
        _WARNINGS.labels(model, notice["code"]).inc()


def exposition() -> bytes:
    """Return the metrics in Prometheus's text format, summed over the workers."""
    if _POOL is None:
        return generate_latest(_OWN)
    for gauges in Path(_POOL).glob("gauge_live*"):
        try:
            os.kill(int(gauges.stem.rpartition("_")[2]), 0)
        except ProcessLookupError:  # A worker that died has no jobs in hand.
            gauges.unlink(missing_ok=True)
    pooled = CollectorRegistry()
    multiprocess.MultiProcessCollector(pooled)  # type: ignore[no-untyped-call]
    return generate_latest(pooled)
