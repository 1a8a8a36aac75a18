"""The messages between a server and a job process, and the loop that carries out orders."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from espalier.contract.options import Options
from espalier.contract.settings import Settings
from espalier.contract.version import Version
from espalier.operations.context import Context
from espalier.store.store import Author, Store
from espalier.tables.submission import Submission, TableSource, options_alone, parse
from espalier.telemetry.logs import problem_of
from espalier_engine.runtime.threads import Progress, Threads

if TYPE_CHECKING:
    from espalier.database.recorded import Recorded

STORING = "store"  # The stage that no cancel can stop.


class JobKind(NamedTuple):
    """An operation that runs as a job. Its route declares it, and it travels with each order."""

    name: str
    options: type[Options]
    run: Callable[[Any, Any, Context], Version | Mapping[str, Any]]
    takes_model_file: bool = False  # In place of a table. Then the query has every option.
    is_private: bool = False  # Its answer goes to the request that waits, and into no record.


class Order(NamedTuple):
    """A job to carry out. Its body follows, as an open file."""

    author: Author
    request_id: str
    kind: JobKind
    content_type: str
    query: str


class Report(NamedTuple):
    stage: str
    progress: float


class Commit(NamedTuple):
    """A job process's request to store its result. It waits for the server's reply."""

    model: str | None


class Result(NamedTuple):
    location: str | None  # Of what was made, if anything was.
    answer: bytes


def result_of(answer: Version | Mapping[str, Any]) -> Result:
    if isinstance(answer, Version):  # A preview has no number, and is nowhere.
        location = f"/models/{answer.model}/versions/{answer.version}" if answer.version else None
        answer = answer.as_answer()
    else:
        location = f"/datasets/{answer['dataset']}" if answer.get("dataset") else None
    return Result(location, orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY))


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
    with _threads(settings) as threads, ExitStack() as opened:
        recorded = partial(_recorded, store, settings, opened)
        context = Context(store, threads, progress, order.author, progress.commit, recorded)
        return result_of(order.kind.run(options, source, context))


def _read(order: Order, body: bytes) -> tuple[Options, TableSource | bytes]:
    if order.kind.takes_model_file:
        return options_alone(Submission(b"", "", order.query), order.kind.options), body
    return parse(Submission(body, order.content_type, order.query), order.kind.options)


def _recorded(store: Store, settings: Settings, opened: ExitStack, model: str) -> "Recorded":
    """Connect to a model's decisions. Only jobs that read them wait for SQLAlchemy's import."""
    from espalier.database.connection import engine_for
    from espalier.database.recorded import Recorded

    opened.callback((engine := engine_for(settings.database_url)).dispose)
    return Recorded(engine, model, settings.decision_days, store.removed_versions(model))


def _threads(settings: Settings) -> Threads:
    if settings.scheduler is None:
        return Threads(settings.threads)
    from espalier.jobs.cluster import Cluster

    return Cluster(settings.threads, settings.scheduler)
