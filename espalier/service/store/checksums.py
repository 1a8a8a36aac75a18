"""Files that are named by their checksums."""

import hashlib

from espalier.service.store.files import Files


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def put_sound(files: Files, key: str, content: bytes) -> None:
    """Create a file whose key decides its content. A damaged copy is replaced."""
    while not files.create(key, content) and (there := files.read(key)) != content:
        if there is not None:
            files.remove(key)
