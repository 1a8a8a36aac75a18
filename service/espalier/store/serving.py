"""Finding the version to score with, on the event loop, and whether or not the store answers.

A folder is looked at on every request. A bucket is too slow for that, so what is known of it
counts for a second, and is refreshed in the background before that runs out.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from espalier.contract.problems import Notice, Problem
from espalier.store.history import History, Reference
from espalier.store.log import Event
from espalier.store.store import Store
from espalier.store.version import LoadedVersion

Result = TypeVar("Result")
Found = tuple[LoadedVersion, list[Notice]]

_FRESH_FOR = 1.0
_TIMEOUT = 2.0
_REMEMBERED = 4096


class Serving:
    def __init__(self, store: Store) -> None:
        # Threads of its own, so that a store that hangs holds up no scoring.
        self._store, self._threads = store, ThreadPoolExecutor(16)
        self._under_way: dict[object, asyncio.Future[Any]] = {}
        self._last_failure: dict[str, float] = {}  # By model, when a look last failed.
        # For each reference: the history, its length then, the version's event, and the warnings.
        self._found: dict[tuple[str, Reference], tuple[History, int, Event, list[Notice]]] = {}

    async def find(self, model: str, reference: Reference) -> Found:
        """Return the version meant, with any warnings about that choice."""
        return self.at_hand(model, reference) or await self._look_for(model, reference)

    def at_hand(self, model: str, reference: Reference) -> Found | None:
        """Return what was found last time, if it is loaded and nothing has happened since."""
        if (known := self._found.get((model, reference))) is None:
            return None
        history, length, event, notices = known
        if self._store.files.is_remote:
            is_stale = time.monotonic() - history.checked > _FRESH_FOR / 2
        else:
            is_stale = history.is_behind()
        if is_stale or history.length != length:
            return None
        version = self._store.cached_version(event)
        return None if version is None else (version, notices)

    async def _look_for(self, model: str, reference: Reference) -> Found:
        history, notices = self._store.cached_history(model), []
        if history is not None and not self._store.files.is_remote:
            if history.is_behind():
                history.catch_up()
        elif history is not None and not await self._refreshed(history):
            message = "The store is not answering, so a newer version or alias may be missed."
            notices.append(Notice(code="store_unavailable", message=message))
        length = history.length if history else -1  # First, since a thread may read further.
        if history is None or (event := history.find(reference)) is None:
            history = await self._in_thread(partial(self._store.existing, model))
            event = history.locate(reference)
        if (version := self._store.cached_version(event)) is None:
            try:
                loading = self._shared(event["file"], partial(self._store.load, model, event))
                version = await asyncio.shield(loading)
            except Problem:
                if history.find(reference) is event:
                    raise
                return await self.find(model, reference)  # The alias has left a deleted version.
        if len(self._found) > _REMEMBERED:
            self._found.clear()
        of_version = champion_notices(history, reference, version)
        self._found[model, reference] = history, length, event, of_version
        return version, notices + of_version

    async def wait_for_replicas(self) -> None:
        """Wait until every server's view of the store includes what has just been written."""
        await asyncio.sleep(_FRESH_FOR if self._store.files.is_remote else 0)

    async def require_store(self) -> None:
        look = self._shared(None, self._store.require_presence)
        if not (await asyncio.wait([look], timeout=_TIMEOUT))[0]:
            raise Problem("store_unavailable", f"The store has not answered in {_TIMEOUT:g} s.")
        look.result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _refreshed(self, history: History) -> bool:
        """Refresh a bucket's history if that is due, and return whether it is fresh."""
        now, failed = time.monotonic(), self._last_failure.get(history.model, 0.0)
        if now - max(history.checked, failed) > _FRESH_FOR / 2:
            look = self._shared(history, history.catch_up)
            # Nobody waits for a store that has only just been found down.
            is_down = failed > history.checked and now - failed < _TIMEOUT + _FRESH_FOR
            if now - history.checked > _FRESH_FOR and not is_down:
                await asyncio.wait([look], timeout=_TIMEOUT)
            if look.done() and isinstance(problem := look.exception(), Problem):
                raise problem
            if history.checked < now - _FRESH_FOR:
                self._last_failure[history.model] = time.monotonic()
        return history.checked >= now - _FRESH_FOR

    def _shared(self, subject: object, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """Run `work` on a thread, or join the attempt that is under way for the same subject."""
        if subject not in self._under_way:
            self._under_way[subject] = attempt = self._in_thread(work)

            def forget(_: object) -> None:
                del self._under_way[subject]
                if not attempt.cancelled():
                    attempt.exception()  # Marks it as seen, since nobody may be waiting.

            attempt.add_done_callback(forget)
        return self._under_way[subject]

    def _in_thread(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work)


def champion_notices(
    history: History, reference: Reference, version: LoadedVersion
) -> list[Notice]:
    """Warn if the latest of several versions answered because the model has no champion."""
    if reference is not None or history.had_champion() or history.count() < 2:
        return []
    message = (
        f"The model has no champion, so its latest version, {version.number}, answered. Set the "
        "alias champion, or the next training will change your answers."
    )
    return [Notice(code="no_champion", message=message)]
