"""A Dask cluster in place of a job's threads, for the tasks that are large enough to send."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

from distributed import Client, KilledWorker, as_completed

from espalier.contract.problems import Problem
from espalier_engine.runtime.kernel import source_digest
from espalier_engine.runtime.threads import Advance, Result, Shared, Task, Threads, no_progress

_TIMEOUT = 20


class _Broadcast:
    """A value copied to every worker, since Dask cannot make again what only a lost one held."""

    def __init__(self, client: Any, value: object) -> None:
        self._value = value  # So that its id stays its own.
        (self.future,) = client.scatter([value], hash=False)
        # Dask's memory manager keeps only as many copies as tasks are waiting for. These wait
        # until they are released, because no worker has their resource.
        self._pins = [
            client.submit(id, self.future, resources={"espalier-pin": 1}, pure=False)
            for _ in client.nthreads()
        ]
        client.replicate([self.future])


class Cluster(Threads):
    """Sends tasks to Dask. It connects on first use, and its tasks end with the connection."""

    is_local = False

    def __init__(self, count: int, address: str) -> None:
        super().__init__(count)
        self._address, self._opened = address, ExitStack()
        self._client: Any = None
        self._shipped: dict[int, _Broadcast] = {}

    def spread(
        self,
        work: Callable[[Shared, Task], Result],
        dataset: Shared,
        tasks: Sequence[Task],
        advance: Advance = no_progress,
    ) -> list[Result]:
        with self._as_problem():
            client = self._client = self._client or self._connect()
            if id(dataset) not in self._shipped:
                self._shipped[id(dataset)] = _Broadcast(client, dataset)
            shipped, sent = self._shipped[id(dataset)], _Broadcast(client, work)
            futures = [
                client.submit(_run, source_digest(), sent.future, shipped.future, task, pure=False)
                for task in tasks
            ]
            places, results = {each.key: place for place, each in enumerate(futures)}, {}
            for future in as_completed(futures, loop=client.loop):
                results[places[future.key]] = future.result()
                advance(len(results) / len(tasks))
        return [results[place] for place in range(len(tasks))]

    def __exit__(self, *_: object) -> None:
        self._opened.close()
        super().__exit__()

    def _connect(self) -> Any:
        client = Client(self._address, timeout=_TIMEOUT, set_as_default=False)
        self._opened.enter_context(client)
        client.wait_for_workers(1, timeout=_TIMEOUT)
        return client

    @contextmanager
    def _as_problem(self) -> Iterator[None]:
        try:
            yield
        except (OSError, CancelledError, KilledWorker, ImportError) as error:
            cause = str(error).partition("\n")[0][:200].removesuffix(".") or type(error).__name__
            raise Problem(
                "cluster_unavailable",
                f"The Dask cluster failed: {cause}. Check that it has workers, with this same "
                "version of Espalier, and send the request again.",
            ) from None


def _run(
    digest: str, work: Callable[[Shared, Task], Result], dataset: Shared, task: Task
) -> Result:
    if digest != source_digest():
        raise ImportError("a worker has another version of the engine")
    return work(dataset, task)
