"""The store: each model's history, and files that are named by their checksums.

    models/<name>/0000000001    events
    versions/<sha256>           one version each
    datasets/<sha256>           one table each
    drafts/                     files not yet whole

A version's file is on disk before the event that publishes it, so a crash at any moment leaves
at most a file that nothing refers to.
"""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

import orjson

from espalier.engine.errors import InvalidTreeError
from espalier.engine.tree import Tree
from espalier.service.problems import Problem, did_you_mean, listed, shown
from espalier.service.store.cache import VersionCache
from espalier.service.store.folder import Folder
from espalier.service.store.history import Event, History
from espalier.service.store.version import Version, pack, unpack, unpack_grown
from espalier.service.tables.json_rows import read_rows
from espalier.service.tables.table import Table

Reference = int | str | None

_CACHE_BYTES = 512 << 20
_SUMMARY = ("parent", "digest", "created", "kind", "task", "target", "leaves", "depth")


class Store:
    def __init__(self, root: Path) -> None:
        self._folder, self._cache = Folder(root), VersionCache(_CACHE_BYTES)
        self._histories: dict[str, History] = {}
        self._folder.discard_abandoned_drafts()

    def answers(self) -> bool:
        return "drafts" in self._folder.list("")

    def names(self) -> list[str]:
        """Every name that was ever used. Some may have no version left."""
        return self._folder.list("models")

    def history(self, model: str) -> History:
        history = self._histories.get(model) or History(self._folder, model)
        history.catch_up()
        # Names that do not exist are not remembered, or callers could fill the memory with them.
        return self._histories.setdefault(model, history) if history.length else history

    def existing(self, model: str) -> History:
        history = self.history(model)
        if not history.count():
            hint = did_you_mean(model, set(self.names()) - {model})
            raise Problem(
                "model_not_found",
                f"There is no model {shown(model)}.{hint or ' GET /models lists them.'}",
            )
        return history

    def locate(self, history: History, reference: Reference) -> Event:
        """The event that published the version meant."""
        text = "latest" if reference is None else str(reference).lower()
        is_number = re.fullmatch("[1-9][0-9]{0,9}", text)
        event = history.find(int(text) if is_number else None)
        if event is None or not (is_number or text == "latest"):
            numbers = [each["version"] for each in reversed(history.versions())]
            raise Problem(
                "version_not_found",
                f"{shown(history.model)} has no version {shown(reference)}. "
                f'Ask for "latest", or for one of {listed(numbers, 10)}.',
            )
        return event

    def loaded(self, event: Event) -> Version | None:
        return self._cache.get(event["file"])

    def load(self, model: str, event: Event) -> Version:
        if (version := self.loaded(event)) is None:
            version, _ = self._read(model, event, with_grown=False)
            self._cache.put(event["file"], version)
        return version

    def version(self, model: str, reference: Reference) -> Version:
        return self.load(model, self.locate(self.existing(model), reference))

    def version_and_grown_tree(self, model: str, reference: Reference) -> tuple[Version, Tree]:
        return self._read(model, self.locate(self.existing(model), reference), with_grown=True)

    def publish(self, model: str, version: Version, grown: Tree) -> Version:
        history = self.history(model)
        file = self._put("versions", pack(version, grown))
        summary = {name: version.facts[name] for name in _SUMMARY}

        def publication() -> Event:
            number = history.last_number + 1
            return {"event": "publish", "version": number, "file": file, "summary": summary}

        return replace(version, name=model, number=history.append(publication)["version"])

    def delete(self, model: str, number: int) -> None:
        history = self.existing(model)

        def deletion() -> Event:
            file = self.locate(history, number)["file"]
            return {"event": "delete", "version": number, "file": file}

        self._folder.remove(f"versions/{history.append(deletion)['file']}")

    def keep_table(self, table: Table) -> str:
        return self._put("datasets", table.to_bytes())

    def has_table(self, dataset: str) -> bool:
        return self._folder.exists(f"datasets/{dataset}")

    def table(self, dataset: str) -> Table:
        is_id = re.fullmatch("[0-9a-f]{64}", dataset)
        stored = self._folder.read(f"datasets/{dataset}") if is_id else None
        if stored is None:
            raise Problem(
                "dataset_not_found", f"The store has no dataset {shown(dataset)}. Send the table."
            )
        if checksum(stored) != dataset:
            raise Problem(
                "damaged_dataset",
                f"The dataset {dataset} fails its checksum. Restore it from a backup, or train "
                "on the same table again.",
            )
        if stored.startswith(b"{"):
            return read_rows(**orjson.loads(stored))
        from espalier.service.tables.delimited import TextTable

        return TextTable.from_bytes(stored)

    def _put(self, kind: str, content: bytes) -> str:
        key = f"{kind}/{(name := checksum(content))}"
        if not self._folder.create(key, content) and self._folder.read(key) != content:
            self._folder.remove(key)  # The copy that was there is damaged.
            self._folder.create(key, content)
        return name

    def _read(self, model: str, event: Event, with_grown: bool) -> tuple[Version, Tree]:
        key, number = f"versions/{event['file']}", event["version"]
        stored, fault = self._folder.read(key), "it fails its checksum"
        if stored is None:
            self.locate(self.existing(model), number)  # It may have been deleted this instant.
            fault = "its file is missing"
        elif checksum(stored) == event["file"]:
            try:
                version = unpack(stored, model, number)
                return version, unpack_grown(stored, version) if with_grown else version.model.tree
            except InvalidTreeError as error:
                fault = str(error).removesuffix(".")
        raise Problem(
            "damaged_version",
            f"Version {number} of {shown(model)} is damaged: {fault}. Restore {key} in the store "
            "from a backup, or use another version.",
        )


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
