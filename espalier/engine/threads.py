"""The threads that share one job. Kernels release the GIL, so plain threads scale."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from espalier.engine.dataset import Dataset

Task = TypeVar("Task")
Result = TypeVar("Result")


Advance = Callable[[float], None]  # Is told the share of some work that is done.


def unwatched(_: float) -> None:
    pass


class Threads:
    is_local = True

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self._helpers = ThreadPoolExecutor(count - 1) if count > 1 else None

    def map(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """The caller works too, and each thread takes the next task as soon as it is free."""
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
        work: Callable[[Dataset, Task], Result],
        dataset: Dataset,
        tasks: Sequence[Task],
        advance: Advance = unwatched,
    ) -> list[Result]:
        """Large tasks that share only a dataset, so that a cluster can stand in for the threads."""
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
