"""A job's threads and its progress. Kernels release the GIL, so plain threads scale."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal, Self, TypeVar

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")


Advance = Callable[[float], None]  # Is told the share of some work that is done.


def no_progress(_: float) -> None:
    pass


class Threads:
    """A pool of `count` threads, of which the caller is one."""

    is_local = True

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self._helpers = ThreadPoolExecutor(count - 1) if count > 1 else None

    def map(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """Run `work` on each task, and return the results in order. The caller works too."""
        if self._helpers is None or len(tasks) < 2:
            return [work(task) for task in tasks]
        waiting, results = list(enumerate(tasks))[::-1], dict[int, Result]()

        def drain() -> None:
            while True:
                try:
                    index, task = waiting.pop()
                except IndexError:
                    return
                results[index] = work(task)

        helping = [self._helpers.submit(drain) for _ in range(min(self.count, len(tasks)) - 1)]
        try:
            drain()
        finally:
            waiting.clear()
            for helper in helping:
                if not helper.cancel():
                    helper.result()
        return [results[index] for index in range(len(tasks))]

    def spread(
        self,
        work: Callable[[Shared, Task], Result],
        dataset: Shared,
        tasks: Sequence[Task],
        advance: Advance = no_progress,
    ) -> list[Result]:
        """Like `map`, for large tasks that share only a dataset, so that a cluster can run them."""
        done = itertools.count(1)

        def watched(task: Task) -> Result:
            result = work(dataset, task)
            advance(next(done) / len(tasks))
            return result

        return self.map(watched, tasks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._helpers is not None:
            self._helpers.shutdown()


ONE_THREAD = Threads()

Stage = Literal["read", "fit", "validate"]

# Rough shares of a default training.
_SPANS = {"read": (0.0, 0.2), "fit": (0.2, 0.3), "validate": (0.3, 0.95)}


class Progress:
    """A timer of a training's stages. A subclass may report their progress."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._stage: Stage = "read"

    @contextmanager
    def stage(self, stage: Stage) -> Iterator[None]:
        start, self._stage = time.perf_counter(), stage
        self.advance(0)
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + time.perf_counter() - start, 4)

    def advance(self, share_of_stage: float) -> None:
        start, end = _SPANS[self._stage]
        self.report(self._stage, round(start + share_of_stage * (end - start), 3))

    def report(self, stage: str, share: float) -> None:
        """Receive the share of the training that is done. Several threads may call this."""
