"""What a job process does with an order."""

import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

from espalier.contract.options import Options
from espalier.contract.settings import Settings
from espalier.jobs.messages import Commit, Order, Report, Result, result_of
from espalier.operations.context import Context
from espalier.store.store import Store
from espalier.tables.submission import Submission, TableSource, options_alone, parse
from espalier.telemetry.logs import problem_of
from espalier_engine.runtime.threads import Progress, Threads


class _Reporter(Progress):
    def __init__(self, channel: Connection) -> None:
        super().__init__()
        self._channel, self._lock = channel, threading.Lock()

    def report(self, stage: str, share: float) -> None:
        with self._lock:
            self._channel.send(Report(stage, share))

    def commit(self, model: str | None) -> None:
        self._channel.send(Commit(model))
        self._channel.recv()


def carry_out_orders(channel: Connection, settings: Settings) -> None:
    """Answer each order with a result or a problem, until the server hangs up."""
    store = Store(settings.store)
    with suppress(EOFError, ConnectionError):
        while True:
            order: Order = channel.recv()
            try:
                channel.send(_carry_out(order, channel, store, settings))
            except Exception as error:
                channel.send(problem_of(error, order.request_id))


def _carry_out(order: Order, channel: Connection, store: Store, settings: Settings) -> Result:
    progress = _Reporter(channel)
    with open(recv_handle(channel), "rb") as body, progress.stage("read"):
        body.seek(0)
        options, source = _read(order, body.read())
    with _threads(settings) as threads:
        context = Context(store, threads, progress, order.author, progress.commit)
        return result_of(order.kind.run(options, source, context))


def _read(order: Order, body: bytes) -> tuple[Options, TableSource | bytes]:
    if order.kind.takes_model_file:
        return options_alone(Submission(b"", "", order.query), order.kind.options), body
    return parse(Submission(body, order.content_type, order.query), order.kind.options)


def _threads(settings: Settings) -> Threads:
    if settings.scheduler is None:
        return Threads(settings.threads)
    from espalier.jobs.cluster import Cluster

    return Cluster(settings.threads, settings.scheduler)
