"""Files under one folder."""

import contextlib
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

_ABANDONED_AFTER = 24 * 3600


class Folder:
    is_remote = False

    def __init__(self, root: Path) -> None:
        self._root, self._drafts = root.absolute(), root.absolute() / "drafts"
        self._prefix = f"{self._root}/"

    def prepare(self) -> None:
        """Clears what a crash left behind. A younger draft may be another's work in hand."""
        _make_folder(self._drafts)
        for draft in self._drafts.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    draft.unlink()

    def read(self, key: str) -> bytes | None:
        try:
            with open(self._prefix + key, "rb") as file:
                return file.read()
        except FileNotFoundError:
            return None

    def read_each(self, keys: Sequence[str]) -> Iterator[bytes | None]:
        return map(self.read, keys)

    def exists(self, key: str) -> bool:
        return os.access(self._prefix + key, os.F_OK)

    def create(self, key: str, content: bytes) -> bool:
        path, draft = self._root / key, self._drafts / uuid.uuid4().hex
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            _make_folder(path.parent)
            os.link(draft, path)  # Unlike a rename, this refuses to replace a file.
        except FileExistsError:
            created = False
        else:
            created = True
        finally:
            draft.unlink(missing_ok=True)
        # Up to the root, since another writer may have made a folder and not yet synced it.
        for folder in Path(key).parents:
            _sync(self._root / folder)
        return created

    def remove(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def list(self, prefix: str) -> list[str]:
        try:
            return sorted(os.listdir(self._root / prefix))
        except FileNotFoundError:
            return []


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(exist_ok=True)
        _sync(path.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
