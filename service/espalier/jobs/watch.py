"""Running the monitor on a schedule, so that its alerts are gauges too."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

import orjson

from espalier.contract.monitoring import AlertCode, MonitorOptions
from espalier.contract.problems import Problem
from espalier.jobs.orders import JobKind
from espalier.jobs.queue import JobQueue
from espalier.operations.monitoring.monitor import monitor
from espalier.telemetry import metrics
from espalier.telemetry.logs import note, problem_of

MONITOR = JobKind("monitor", MonitorOptions, monitor)

_FIRST_AFTER = 300  # Seconds. A server that has just started has better things to do.
_LOOKS_BACK = timedelta(days=730)  # Outcomes can take as long to come.
_RECENT_MONTHS = 2  # The newest may be a day old.


class Watch:
    def __init__(self, jobs: JobQueue, models: Callable[[], Awaitable[Sequence[str]]]) -> None:
        """Watch the `models`, which are those that have recorded decisions."""
        self._jobs, self._models = jobs, models
        self._alerts: dict[str, dict[tuple[int, str], int]] = {}

    async def run(self, seconds: float) -> None:
        await asyncio.sleep(min(seconds, _FIRST_AFTER))
        while True:
            with _logged(None):
                for model in {*await self._models(), *self._alerts}:
                    with _logged(model):
                        await self._update(model, int(time.time() // seconds))
            await asyncio.sleep(seconds)

    async def _update(self, model: str, turn: int) -> None:
        """Set a model's gauges. In one turn, all workers and replicas share a job."""
        options = {"model": model, "since": str(datetime.now(UTC).date() - _LOOKS_BACK)}
        try:
            answer = await self._jobs.run(MONITOR, options, "monitor", None, reused_for=turn)
            standing = _standing(orjson.loads(answer)["periods"])
        except Problem as problem:
            if problem.code != "model_not_found":
                raise
            standing = {}
        # A series cannot be removed where workers pool theirs.
        cleared = dict.fromkeys(self._alerts.get(model, ()), 0)
        for (version, code), count in (cleared | standing).items():
            metrics.ALERTS.labels(model, version, code).set(count)
        self._alerts[model] = standing


def _standing(periods: list[dict[str, Any]]) -> dict[tuple[int, str], int]:
    """Count the recent months with each alert, of those that have decisions or else outcomes."""
    counts = Counter[tuple[int, str]]()
    for code in get_args(AlertCode):
        judged = [each for each in periods if code == "drift" or each["outcomes"]]
        recent = sorted({each["start"] for each in judged})[-_RECENT_MONTHS:]
        for each in (each for each in judged if each["start"] in recent):
            counts[each["version"], code] += any(code == alert["code"] for alert in each["alerts"])
    return dict(counts)


@contextmanager
def _logged(model: str | None) -> Iterator[None]:
    try:
        yield
    except (Problem, OSError) as error:
        code = problem_of(error, "monitor").code
        note("The monitor failed, so its gauges are stale", logging.ERROR, model=model, code=code)
