"""The store: each model's history, and files that are named by their checksums.

    models/<name>/0000000001    events
    versions/<sha256>           one version each
    datasets/<sha256>           one table each
    espalier-store              tells an empty store from one that is not mounted

A version's file is durable before the event that publishes it, so a crash at any moment leaves
at most a file that nothing refers to.
"""

import errno
import hashlib
import os
import re
from dataclasses import replace
from typing import Self

from espalier.engine.errors import InvalidTreeError
from espalier.engine.tree import Tree
from espalier.service.problems import Problem, did_you_mean, listed, shown
from espalier.service.store.cache import VersionCache
from espalier.service.store.files import open_files
from espalier.service.store.history import Event, History, Reference
from espalier.service.store.packing import pack, unpack, unpack_grown
from espalier.service.store.version import Version
from espalier.service.tables.formats import from_bytes
from espalier.service.tables.table import Table

_MARKER = "espalier-store"
_SUMMARY = ("parent", "digest", "created", "kind", "task", "target", "leaves", "depth")


class Store:
    def __init__(self, location: str | os.PathLike[str], cache_bytes: int = 0) -> None:
        self.files, self._cache = open_files(os.fspath(location)), VersionCache(cache_bytes)
        self._histories: dict[str, History] = {}

    def prepared(self) -> Self:
        """Only a start may make a store. Later, one that has vanished must not begin afresh."""
        self.files.prepare()
        if not self.files.exists(_MARKER):
            self.files.create(_MARKER, b"This is an Espalier store.\n")
        return self

    def require_presence(self) -> None:
        if not self.files.exists(_MARKER):
            raise OSError(errno.ENOENT, f"its file {_MARKER} is not there")

    def names(self) -> list[str]:
        """Every name that was ever used. Some may have no version left."""
        self.require_presence()
        return self.files.list("models")

    def remembered(self, model: str) -> History | None:
        """As it was last read."""
        return self._histories.get(model)

    def history(self, model: str) -> History:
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
        history = self.history(model)
        if not history.count():
            hint = did_you_mean(model, set(self.names()) - {model})
            raise Problem(
                "model_not_found",
                f"There is no model {shown(model)}.{hint or ' GET /models lists them.'}",
            )
        return history

    def loaded(self, event: Event) -> Version | None:
        return self._cache.get(event["file"])

    def load(self, model: str, event: Event, afresh: bool = False) -> Version:
        if afresh or (version := self.loaded(event)) is None:
            version, _ = self.read(model, event, with_grown=False)
            self._cache.put(event["file"], version.made_ready())
        return version

    def version(self, model: str, reference: Reference) -> Version:
        return self.load(model, self.existing(model).locate(reference))

    def version_and_grown_tree(self, model: str, reference: Reference) -> tuple[Version, Tree]:
        return self.read(model, self.existing(model).locate(reference), with_grown=True)

    def read(self, model: str, event: Event, with_grown: bool) -> tuple[Version, Tree]:
        key, number = f"versions/{event['file']}", event["version"]
        stored, fault = self.files.read(key), "it fails its checksum"
        if stored is None:
            self.require_presence()
            self.existing(model).locate(number)  # It may have been deleted this instant.
            fault = "its file is missing"
        elif checksum(stored) == event["file"]:
            try:
                version = unpack(stored, model, number)
                grown = unpack_grown(stored, version) if with_grown else version.model.trees[0]
                return version, grown
            except InvalidTreeError as error:
                fault = str(error).removesuffix(".")
        raise Problem(
            "damaged_version",
            f"Version {number} of {shown(model)} is damaged: {fault}. Restore {key} in the store "
            "from a backup, or use another version.",
        )

    def publish(self, model: str, version: Version, grown: Tree | None, job: str | None) -> Version:
        history = self.history(model)
        file = self._put("versions", pack(version, grown))
        summary = {name: version.facts[name] for name in _SUMMARY}
        event = {"event": "publish", "file": file, "job": job, "summary": summary}
        published = history.append(lambda: event | {"version": history.last_number + 1})
        assert published
        return replace(version, name=model, number=published["version"])

    def published_by(self, job: str, model: str) -> Version | None:
        events = (event for event in self.history(model).versions() if event["job"] == job)
        return next((self.load(model, event) for event in events), None)

    def withdraw(self, model: str, number: int) -> str:
        """Deletes a version from the history, and gives the key of its file."""
        history = self.existing(model)
        file = history.locate(number)["file"]

        def deletion() -> Event:
            history.locate(number)
            if aliases := [name for name, at in history.aliases().items() if at == number]:
                raise Problem(
                    "version_in_use",
                    f"Version {number} is {listed(aliases)}. Move or remove the alias first.",
                )
            return {"event": "delete", "version": number, "file": file}

        history.append(deletion)
        return f"versions/{file}"

    def keep_table(self, table: Table) -> str:
        return self._put("datasets", table.to_bytes())

    def datasets(self) -> list[str]:
        self.require_presence()
        return self.files.list("datasets")

    def has_table(self, dataset: str) -> bool:
        is_id = re.fullmatch("[0-9a-f]{64}", dataset)
        return bool(is_id) and self.files.exists(f"datasets/{dataset}")

    def table(self, dataset: str) -> Table:
        stored = self.files.read(f"datasets/{dataset}") if self.has_table(dataset) else None
        if stored is None:
            raise self._no_table(dataset)
        if checksum(stored) != dataset:
            raise Problem(
                "damaged_dataset",
                f"The dataset {dataset} fails its checksum. Restore it from a backup, or send "
                "the same table again.",
            )
        return from_bytes(stored)

    def delete_table(self, dataset: str) -> None:
        if not self.has_table(dataset):
            raise self._no_table(dataset)
        self.files.remove(f"datasets/{dataset}")

    def _no_table(self, dataset: str) -> Problem:
        self.require_presence()
        return Problem(
            "dataset_not_found",
            f"The store has no dataset {shown(dataset)}. GET /datasets lists them.",
        )

    def _put(self, kind: str, content: bytes) -> str:
        key = f"{kind}/{(name := checksum(content))}"
        while not self.files.create(key, content) and (there := self.files.read(key)) != content:
            if there is not None:  # The copy that was there is damaged.
                self.files.remove(key)
        return name


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
