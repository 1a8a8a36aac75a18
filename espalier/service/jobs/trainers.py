"""The server's hold on its training processes. Each runs one job at a time."""

import asyncio
import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.reduction import send_handle
from typing import IO

from espalier.service.jobs.messages import Commit, Order, Report, Result
from espalier.service.problems import Problem

# A server that only scores should not pay for a second copy of the engine.
_WARM_SECONDS = 300


class Trainer:
    def __init__(self) -> None:
        self._channel, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "espalier.service.jobs.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )
        self._listener = ThreadPoolExecutor(1)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def begin(self, order: Order, body: IO[bytes]) -> None:
        """Send the order from a thread, since sending can wait until the process has started."""
        # A cancel may close the body first, and its number would then be another file's.
        self._sent = self._listener.submit(self._send, order, os.dup(body.fileno()))

    def proceed(self) -> None:
        with contextlib.suppress(ConnectionError):
            self._channel.send(None)

    async def listen(self) -> Report | Commit | Result | Problem:
        return await asyncio.wrap_future(self._listener.submit(self._receive))

    def kill(self) -> None:
        self._process.kill()
        self._listener.submit(self._bury)
        self._listener.shutdown(wait=False)

    def _send(self, order: Order, body: int) -> None:
        # Listening will tell how it died. On macOS, a missing receipt is a RuntimeError.
        with open(body, "rb"), contextlib.suppress(ConnectionError, RuntimeError):
            self._channel.send(order)
            send_handle(self._channel, body, self._process.pid)

    def _receive(self) -> Report | Commit | Result | Problem:
        self._sent.result()
        try:
            message: Report | Commit | Result | Problem = self._channel.recv()
        except (EOFError, OSError):
            status = self._process.wait()
            end = f"was killed ({signal.strsignal(-status)})" if status < 0 else "gave up"
            return Problem(
                "training_failed",
                f"The training process {end}, most likely for want of memory. Try again, with "
                "fewer rows or a smaller tree if it happens twice.",
            )
        return message

    def _bury(self) -> None:
        self._process.communicate()
        self._channel.close()


class Trainers:
    def __init__(self) -> None:
        self._idle: dict[Trainer, asyncio.TimerHandle] = {}

    @contextlib.contextmanager
    def borrow(self) -> Iterator[Trainer]:
        """One that is left by an exception may be in the middle of anything, so it is killed."""
        trainer = self._warm() or Trainer()
        try:
            yield trainer
        except BaseException:
            trainer.kill()
            raise
        loop = asyncio.get_running_loop()
        self._idle[trainer] = loop.call_later(_WARM_SECONDS, self._dismiss, trainer)

    def close(self) -> None:
        for trainer in list(self._idle):
            self._dismiss(trainer)

    def _warm(self) -> Trainer | None:
        for trainer in reversed(list(self._idle)):
            if trainer.is_alive():
                self._idle.pop(trainer).cancel()
                return trainer
            self._dismiss(trainer)
        return None

    def _dismiss(self, trainer: Trainer) -> None:
        self._idle.pop(trainer).cancel()
        trainer.kill()
