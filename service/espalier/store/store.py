"""The store: each model's history, and files that are named by their checksums.

    models/<name>/0000000001    events
    versions/<sha256>           one version each
    datasets/, holds/           tables, and which versions need them
    espalier-store              tells an empty store from one that is not mounted

A version's file is durable before the event that publishes it, so a crash at any moment leaves
at most a file that nothing refers to.
"""

import errno
import os
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple, Self

from espalier.contract.problems import Problem, did_you_mean, listed, shown
from espalier.contract.version import Version
from espalier.store.cache import VersionCache
from espalier.store.datasets import Datasets
from espalier.store.files import checksum, create_or_repair, open_files
from espalier.store.history import History, Reference
from espalier.store.log import Event
from espalier.store.packing import pack, unpack
from espalier.store.version import LoadedVersion
from espalier.tables.cells.table import Table
from espalier.tables.formats.files import KEPT, File
from espalier.tables.formats.source import Need, Source
from espalier_engine.runtime.errors import InvalidTreeError

_MARKER = "espalier-store"
_PUBLISHING_SECONDS = 3600  # After this, a claim whose version never appeared is a crash's.


class Author(NamedTuple):
    """The job that is at work, and for whom."""

    job: str | None = None
    caller: str | None = None
    may_audit: bool = True  # Or else the caller may read only what they trained.


class Store:
    def __init__(self, location: str | os.PathLike[str], cache_bytes: int = 0) -> None:
        self.files, self._cache = open_files(os.fspath(location)), VersionCache(cache_bytes)
        self._histories: dict[str, History] = {}
        self.datasets = Datasets(self.files, self._is_needed)

    def prepared(self) -> Self:
        """Create the store if need be. Only a start may, lest a vanished one begin afresh."""
        self.files.prepare()
        if not self.files.exists(_MARKER):
            self.files.create(_MARKER, b"This is an Espalier store.\n")
        return self

    def require_presence(self) -> None:
        if not self.files.exists(_MARKER):
            raise OSError(errno.ENOENT, f"its file {_MARKER} is not there")

    def names(self) -> list[str]:
        """Return every model name that was ever used. Some may have no version left."""
        self.require_presence()
        return self.files.list("models")

    def cached_history(self, model: str) -> History | None:
        """Return a model's history as it was last read, without asking the store."""
        return self._histories.get(model)

    def history(self, model: str) -> History:
        """Return a model's current history, which is empty if the name was never used."""
        if history := self._histories.get(model):
            history.catch_up()
            return history
        history = History(self.files, model).opened()
        if not history.length:  # Not remembered, or callers could fill the memory with names.
            return history
        if (first := self._histories.setdefault(model, history)) is not history:
            first.catch_up()
        return first

    def existing(self, model: str) -> History:
        """Return a model's current history, or raise if it has no version."""
        history = self.history(model)
        if not history.count():
            hint = did_you_mean(model, set(self.names()) - {model})
            detail = f"There is no model {shown(model)}.{hint or ' GET /models lists them.'}"
            raise Problem("model_not_found", detail)
        return history

    def cached_version(self, event: Event) -> LoadedVersion | None:
        return self._cache.get(event["file"])

    def load(self, model: str, event: Event, afresh: bool = False) -> LoadedVersion:
        """Return the version that `event` published, ready to score, and cache it."""
        if afresh or (version := self.cached_version(event)) is None:
            version = self.read(model, event, with_grown=False)
            self._cache.put(event["file"], version.made_ready())
        return version

    def version(self, model: str, reference: Reference) -> LoadedVersion:
        return self.load(model, self.existing(model).locate(reference))

    def deciding_version(self, model: str, number: int) -> LoadedVersion:
        """Load a version that a decision rests on, even one that was deleted as it decided."""
        return self.load(model, self.history(model).publish_event(number))

    def with_grown_tree(self, model: str, reference: Reference) -> LoadedVersion:
        """Read a version with its grown tree, which scoring does not need."""
        return self.read(model, self.existing(model).locate(reference), with_grown=True)

    def read(self, model: str, event: Event, with_grown: bool) -> LoadedVersion:
        """Read and check the version that `event` published, past the cache."""
        key, number = f"versions/{event['file']}", event["version"]
        stored, fault = self.files.read(key), "it fails its checksum"
        if stored is None:
            self.require_presence()
            self.existing(model).locate(number)  # It may have been deleted this instant.
            fault = "its file is missing"
        elif checksum(stored) == event["file"]:
            try:
                return unpack(stored, model, number, with_grown)
            except InvalidTreeError as error:
                fault = str(error).removesuffix(".")
        raise Problem(
            "damaged_version",
            f"Version {number} of {shown(model)} is damaged: {fault}. Restore {key} in the store "
            "from a backup, or use another version.",
        )

    def publish(self, version: LoadedVersion, author: Author, table: bytes | None) -> Version:
        """Store a version under the next number. `table` is its dataset, if that is new."""
        history, content = self.history(model := version.name), pack(version)
        file, parent, dataset = checksum(content), version.facts.parent, version.facts.dataset

        def publication() -> Event:
            # Or a job that was under way would bring a deleted model back, with its table.
            if parent and history.find(parent) is None:
                raise Problem(
                    "version_not_found",
                    f"Version {parent} of {shown(model)} was deleted while this job ran, so "
                    "nothing was published. Start from another version.",
                )
            trainer = history.publish_event(parent).get("trainer") if parent else author.caller
            event = {"event": "publish", "file": file, "job": author.job, "trainer": trainer}
            event |= {"dataset": dataset, "summary": version.facts.summary()}
            return event | {"version": history.last_number + 1}

        create_or_repair(self.files, f"versions/{file}", content)
        try:
            if dataset:
                self.datasets.claim(dataset, model, file, table)
        except (OSError, Problem):
            self._discard(file, dataset)
            raise
        try:
            published = history.append(publication)
        except Problem:  # After an OSError the event may be there, and would need the file.
            self._discard(file, dataset)
            raise
        assert published
        return replace(version.facts, version=published["version"])

    def published_by(self, job: str, model: str) -> Version | None:
        """Return the version that a job published, if it did."""
        events = (event for event in self.history(model).versions() if event["job"] == job)
        return next((self.load(model, event).facts for event in events), None)

    def withdraw(self, model: str, only: int | None = None) -> list[Event]:
        """Delete versions from the history, all or none, and the tables that only they held.

        That is the version `only`, or else every one that the model has at that moment. Returns the
        events that published them. Their files stay, for the caller to remove.
        """
        history = self.existing(model)

        def deletion() -> Event:
            every = [each["version"] for each in self.existing(model).versions()]
            chosen = every if only is None else [only]
            for number in chosen:
                history.locate(number)
                if aliases := [name for name, at in history.aliases().items() if at == number]:
                    raise Problem(
                        "version_in_use",
                        f"Version {number} is {listed(aliases)}. Move or remove the alias first.",
                    )
            return {"event": "delete", "versions": chosen}

        deleted = history.append(deletion)
        assert deleted
        events = [history.publish_event(number) for number in deleted["versions"]]
        self._release({event["dataset"] for event in events if event.get("dataset")})
        return events

    def removed_versions(self, model: str) -> list[int]:
        """Return the deleted versions whose files are gone too."""
        deleted = self.history(model).deleted_versions()
        files = set(self.files.list("versions") if deleted else ())
        return [event["version"] for event in deleted if event["file"] not in files]

    def unremoved_versions(self) -> dict[str, list[Event]]:
        """Return each model's deleted versions whose files are still there."""
        files, found = set(self.files.list("versions")), dict[str, list[Event]]()
        for model in self.names():
            with suppress(Problem):  # One damaged history must not hide the others.
                deleted = self.history(model).deleted_versions()
                if left := [event for event in deleted if event["file"] in files]:
                    found[model] = left
        return found

    def sweep(self) -> None:
        """Erase the tables that a crash left with no version."""
        self.require_presence()
        self._release(self.datasets.kept_for_versions())

    def has_table(self, dataset: str) -> bool:
        return self.datasets.key_of(dataset) is not None

    def table(self, dataset: str) -> Table:
        return self.unread_table(dataset).read(Need())

    def unread_table(self, dataset: str) -> Source:
        stored = self.files.read(key) if (key := self.datasets.key_of(dataset)) else None
        if stored is None:
            raise self._no_table(dataset)
        if checksum(stored) != dataset:
            raise Problem(
                "damaged_dataset",
                f"The dataset {dataset} fails its checksum. Restore it from a backup, or send "
                "the same table to POST /datasets, if that gives the same id.",
            )
        return File(stored, KEPT)

    def delete_table(self, dataset: str) -> None:
        if not self.has_table(dataset):
            raise self._no_table(dataset)
        self.datasets.erase(dataset)

    def _no_table(self, dataset: str) -> Problem:
        self.require_presence()
        detail = f"The store has no dataset {shown(dataset)}. GET /datasets lists them."
        return Problem("dataset_not_found", detail)

    def _discard(self, file: str, dataset: str | None) -> None:
        """Remove what was stored for a version that will not be published."""
        with suppress(OSError, Problem):
            self.files.remove(f"versions/{file}")
            if dataset:
                self.datasets.release(dataset)

    def _release(self, datasets: set[str]) -> None:
        for dataset in datasets:
            with suppress(Problem):  # Behind a damaged history, a version may still need it.
                self.datasets.release(dataset)

    def _is_needed(self, claim: Event) -> bool:
        """Whether the version that claimed a table is there, or may yet be published."""
        if (is_live := self.history(claim["model"]).is_live(claim["file"])) is not None:
            return is_live
        age = time.time() - datetime.fromisoformat(claim["time"]).timestamp()
        return age < _PUBLISHING_SECONDS and self.files.exists(f"versions/{claim['file']}")
