"""The training processes. Each runs one job at a time, so a crash costs only that job."""

import asyncio
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from espalier.service.jobs import worker
from espalier.service.problems import Problem
from espalier.service.submission import Submission

_PROCESSES = 2


class TrainingPool:
    def __init__(self, store: Path, threads: int) -> None:
        self._store, self._threads = store, threads
        # Last in, first out: the second process starts only once two jobs overlap.
        self._idle: asyncio.LifoQueue[ProcessPoolExecutor] = asyncio.LifoQueue()
        for _ in range(_PROCESSES):
            self._idle.put_nowait(process := _new_process())
        process.submit(worker.warm_up)

    async def run(self, operation: worker.Operation, submission: Submission) -> dict[str, Any]:
        process, job = await self._idle.get(), (operation, submission, self._store, self._threads)
        try:
            try:
                running = process.submit(worker.run, *job)
            except BrokenProcessPool:  # It died while idle, which is no fault of this job.
                process = _new_process()
                running = process.submit(worker.run, *job)
            return await asyncio.wrap_future(running)
        except (BrokenProcessPool, MemoryError):
            raise Problem(
                "training_failed",
                "The training process was killed or ran out of memory. Try again, with fewer rows "
                "or a smaller tree if it happens twice.",
            ) from None
        finally:
            self._idle.put_nowait(process)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get_nowait().shutdown(cancel_futures=True)


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), worker.prepare)
