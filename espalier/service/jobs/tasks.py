"""What a training process does with an order."""

import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any, NoReturn

from espalier.engine.threads import Threads
from espalier.service.exchange.importing import import_model
from espalier.service.failures import problem_of
from espalier.service.jobs.messages import OPTIONS, Commit, Operation, Order, Report, result_of
from espalier.service.operations import datasets
from espalier.service.operations.cutoffs import cutoffs
from espalier.service.operations.diagnose import diagnose
from espalier.service.operations.diff import diff
from espalier.service.operations.evaluate import evaluate
from espalier.service.operations.progress import Progress
from espalier.service.operations.prune import prune
from espalier.service.operations.revise import revise
from espalier.service.operations.train import train
from espalier.service.options import Options
from espalier.service.settings import Settings
from espalier.service.store.store import Author, Store
from espalier.service.store.version import Version
from espalier.service.submission import Submission, TableSource, options_alone, parse

_OPERATIONS: dict[Operation, Callable[..., Version | dict[str, Any]]] = {
    "train": train,
    "prune": prune,
    "revise": revise,
    "dataset": datasets.keep,
    "evaluate": evaluate,
    "diagnose": diagnose,
    "cutoffs": cutoffs,
    "diff": diff,
    "import": import_model,
}


class _Reporter(Progress):
    def __init__(self, author: Author, channel: Connection) -> None:
        super().__init__()
        self.author, self._channel, self._lock = author, channel, threading.Lock()

    def report(self, stage: str, share: float) -> None:
        with self._lock:
            self._channel.send(Report(stage, share))

    def commit(self, model: str | None) -> None:
        self._channel.send(Commit(model))
        self._channel.recv()


def carry_out_orders(channel: Connection, settings: Settings) -> NoReturn:
    store = Store(settings.store)
    while True:
        order: Order = channel.recv()
        try:
            channel.send(result_of(_carry_out(order, channel, store, settings)))
        except Exception as error:
            channel.send(problem_of(error, order.request_id))


def _threads(settings: Settings) -> Threads:
    if settings.scheduler is None:
        return Threads(settings.threads)
    from espalier.service.jobs.cluster import Cluster

    return Cluster(settings.threads, settings.scheduler)


def _read(order: Order, body: bytes) -> tuple[Options, TableSource | bytes]:
    kind = OPTIONS[order.operation]
    if order.operation == "import":
        return options_alone(Submission(b"", "", order.query), kind), body
    return parse(Submission(body, order.content_type, order.query), kind)


def _carry_out(
    order: Order, channel: Connection, store: Store, settings: Settings
) -> dict[str, Any]:
    progress = _Reporter(order.author, channel)
    with open(recv_handle(channel), "rb") as body, progress.stage("read"):
        body.seek(0)
        options, source = _read(order, body.read())
    with _threads(settings) as pool:
        made = _OPERATIONS[order.operation](store, options, source, pool, progress)
    return made.described() if isinstance(made, Version) else made
