"""Files under one folder."""

import contextlib
import errno
import fcntl
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from espalier.store.permissions import create_file, inherit, restrict

_ABANDONED_AFTER = 24 * 3600
# The root may be a folder that holds other things too, so it is these that keep others out.
_OWN_FOLDERS = ("drafts", "models", "versions", "datasets", "holds")


class Folder:
    is_remote = False

    def __init__(self, root: Path) -> None:
        self._root, self._drafts = root.absolute(), root.absolute() / "drafts"
        self._prefix = f"{self._root}/"

    def prepare(self) -> None:
        """Close the store to other users, and clear what a crash left behind."""
        self._make_folder(self._drafts)
        for name in _OWN_FOLDERS:
            restrict(self._root / name)
        for draft in self._drafts.iterdir():
            with contextlib.suppress(FileNotFoundError):
                # A younger draft may be another's work in hand.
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
            with open(create_file(draft), "wb") as file:
                file.write(content)
                file.flush()
                _flush(file.fileno())
            self._make_folder(path.parent)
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
        with contextlib.suppress(FileNotFoundError):
            (path := self._root / key).unlink()
            _sync(path.parent)  # Or a power cut could bring back what was erased.

    def list(self, prefix: str) -> list[str]:
        try:
            names = os.listdir(self._root / prefix)
        except FileNotFoundError:
            return []
        return sorted(name for name in names if name[0] != ".")  # Such as Finder's .DS_Store.

    def _make_folder(self, path: Path) -> None:
        if path.is_dir():
            return
        self._make_folder(path.parent)
        with contextlib.suppress(FileExistsError):
            path.mkdir(0o700)
            if self._root in path.parents:  # A new store is private, wherever it lies.
                with _opened(path, os.O_NOFOLLOW) as descriptor:
                    inherit(descriptor, path.parent)
        _sync(path.parent)


@contextlib.contextmanager
def _opened(folder: Path, flags: int = 0) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _sync(folder: Path) -> None:
    with _opened(folder) as descriptor:
        _flush(descriptor)


def _flush(descriptor: int) -> None:
    """Write through to the disk. On macOS, fsync stops at the drive's cache."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:  # Network file systems lack it.
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)
