"""The threads that share one job. Kernels release the GIL, so plain threads scale."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class Threads:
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._helpers is not None:
            self._helpers.shutdown()


ONE_THREAD = Threads()
