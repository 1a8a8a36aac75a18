"""Starting, reusing and killing job processes. Each runs one job at a time."""

import asyncio
import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import IO

from espalier.contract.problems import Problem
from espalier.jobs.orders import Commit, Order, Report, Result

# A server that only scores should not pay for a second copy of the engine.
_IDLE_SECONDS = 300


Launch = Callable[[Connection], "subprocess.Popen[bytes]"]  # Takes over the far end of a channel.


def launch_process(channel: Connection) -> "subprocess.Popen[bytes]":
    with channel:
        command = [sys.executable, "-P", "-m", "espalier.jobs.worker", str(channel.fileno())]
        return subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[channel.fileno()])


class Runner:
    """A server's end of one job process."""

    def __init__(self, launch: Launch) -> None:
        self._channel, theirs = multiprocessing.Pipe()
        self._process = launch(theirs)
        self._listener = ThreadPoolExecutor(1)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def begin(self, order: Order, body: IO[bytes]) -> None:
        """Send the order from a thread, since sending can wait until the process has started."""
        # A cancel may close the body first, and its number would then be another file's.
        self._sent = self._listener.submit(self._send, order, os.dup(body.fileno()))

    def proceed(self) -> None:
        """Reply to a `Commit`, which lets the process store its result."""
        with contextlib.suppress(ConnectionError):
            self._channel.send(None)

    async def listen(self) -> Report | Commit | Result | Problem:
        return await asyncio.wrap_future(self._listener.submit(self._receive))

    def kill(self) -> None:
        self._process.kill()
        self._listener.submit(self._reap)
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

    def _reap(self) -> None:
        self._process.communicate()
        self._channel.close()


class Runners:
    """Job processes, which are started when needed and kept for a while."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._idle: dict[Runner, asyncio.TimerHandle] = {}

    @contextlib.contextmanager
    def borrow(self) -> Iterator[Runner]:
        """Lend a runner. One that is left by an exception may be in any state, so it is killed."""
        runner = self._take_idle() or Runner(self._launch)
        try:
            yield runner
        except BaseException:
            runner.kill()
            raise
        loop = asyncio.get_running_loop()
        self._idle[runner] = loop.call_later(_IDLE_SECONDS, self._kill_idle, runner)

    def close(self) -> None:
        for runner in list(self._idle):
            self._kill_idle(runner)

    def _take_idle(self) -> Runner | None:
        for runner in reversed(list(self._idle)):
            if runner.is_alive():
                self._idle.pop(runner).cancel()
                return runner
            self._kill_idle(runner)
        return None

    def _kill_idle(self, runner: Runner) -> None:
        self._idle.pop(runner).cancel()
        runner.kill()
