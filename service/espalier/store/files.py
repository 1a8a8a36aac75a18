"""What the store needs of a folder or a bucket. The one way to write is to create if absent."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from espalier.store.folder import Folder


class Files(Protocol):
    """Immutable files by key. Every failure is an OSError."""

    is_remote: bool

    def prepare(self) -> None:
        """Make ready for a server that is starting."""

    def read(self, key: str) -> bytes | None: ...

    def read_each(self, keys: Sequence[str]) -> Iterator[bytes | None]: ...

    def exists(self, key: str) -> bool: ...

    def create(self, key: str, content: bytes) -> bool:
        """Create a file, or return False if it exists. Either way it is whole and durable."""

    def remove(self, key: str) -> None: ...

    def list(self, prefix: str) -> list[str]:
        """Return the names directly under the prefix, sorted."""


def open_files(location: str) -> Files:
    if location.startswith("s3://"):
        try:
            from espalier.store.bucket import Bucket
        except ImportError:
            raise ValueError("an S3 store needs Espalier installed with its extra [s3]") from None
        return Bucket(location)
    if "://" in location:
        raise ValueError("the store must be a folder or an s3:// URL")
    return Folder(Path(location))


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def create_or_repair(files: Files, key: str, content: bytes) -> None:
    """Create a file whose key decides its content. A damaged copy is replaced."""
    while not files.create(key, content) and (there := files.read(key)) != content:
        if there is not None:
            files.remove(key)
