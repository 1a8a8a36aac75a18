"""Files under one folder, written by one primitive: create if absent."""

import contextlib
import os
import time
import uuid
from pathlib import Path

_ABANDONED_AFTER = 24 * 3600


class Folder:
    def __init__(self, root: Path) -> None:
        self._root, self._drafts = root.absolute(), root.absolute() / "drafts"
        _make_folder(self._drafts)

    def read(self, key: str) -> bytes | None:
        try:
            with open(f"{self._root}/{key}", "rb") as file:
                return file.read()
        except FileNotFoundError:
            return None

    def exists(self, key: str) -> bool:
        return (self._root / key).exists()

    def create(self, key: str, content: bytes) -> bool:
        """Return False if the key is taken. Either way the key's file is whole, and on disk."""
        path, draft = self._root / key, self._drafts / uuid.uuid4().hex
        _make_folder(path.parent)
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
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

    def discard_abandoned_drafts(self) -> None:
        """What a crash left behind. A younger draft may be another process's work in hand."""
        for draft in self._drafts.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    draft.unlink()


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
