"""What runs inside a training process."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from espalier.engine.errors import UnworkableError
from espalier.engine.threads import Threads
from espalier.engine.warm_up import warm_up_training
from espalier.service.operations.facts import Stopwatch
from espalier.service.operations.prune import prune
from espalier.service.operations.revise import revise
from espalier.service.operations.train import train
from espalier.service.options import Options, PruneOptions, ReviseOptions, TrainOptions
from espalier.service.problems import Problem
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.submission import Submission, parse

Operation = Literal["train", "prune", "revise"]

_NICENESS = 10
_OPERATIONS: dict[Operation, tuple[type[Options], Callable[..., Version]]] = {
    "train": (TrainOptions, train),
    "prune": (PruneOptions, prune),
    "revise": (ReviseOptions, revise),
}


def prepare() -> None:
    os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle.
    threading.Thread(target=_end_with_server, daemon=True).start()


def warm_up() -> None:
    import espalier.service.tables.delimited  # noqa: F401 - so that the first file need not wait

    warm_up_training()


def run(operation: Operation, submission: Submission, store: Path, threads: int) -> dict[str, Any]:
    """The body is parsed here too, since a large one would hold the server's GIL."""
    kind, operate = _OPERATIONS[operation]
    watch = Stopwatch()
    with watch.timing("read"):
        options, source = parse(submission, kind)
    try:
        with Threads(threads) as pool:
            return operate(Store(store), options, source, pool, watch).described()
    except UnworkableError as error:
        raise Problem("unworkable", str(error)) from None


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
