"""The threads that share one job. Kernels release the GIL, so plain threads scale."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class Threads:
    def __init__(self, count: int = 1) -> None:
        self.count = count
        self._executor = ThreadPoolExecutor(count) if count > 1 else None

    def map(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        if self._executor is None or len(tasks) < 2:
            return [work(task) for task in tasks]
        return list(self._executor.map(work, tasks))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor is not None:
            self._executor.shutdown(cancel_futures=True)


ONE_THREAD = Threads()
