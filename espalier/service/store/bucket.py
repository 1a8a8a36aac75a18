"""Files in an S3 bucket. The endpoint and credentials come from the usual AWS_ variables."""

import errno
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store

_PROBE = "probe"
_READERS = 16
_PAUSES = (0.05, 0.2, 0.8, 0)


class Bucket:
    is_remote = True

    def __init__(self, url: str) -> None:
        # The defaults give a large table half a minute, and retry for three. As `client_options`
        # the timeouts would displace every other variable of the client's, such as AWS_ALLOW_HTTP.
        os.environ.setdefault("AWS_TIMEOUT", "600s")
        os.environ.setdefault("AWS_READ_TIMEOUT", "60s")
        with _as_os_error():
            self._store = S3Store.from_url(
                url, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)}
            )
        self._readers = ThreadPoolExecutor(_READERS)

    def prepare(self) -> None:
        if self.create(_PROBE, b"") and self.create(_PROBE, b""):
            raise OSError(errno.ENOTSUP, "it ignores If-None-Match, so writes would be lost")

    def read(self, key: str) -> bytes | None:
        with _as_os_error(), suppress(FileNotFoundError):
            return self._store.get(key).bytes().to_bytes()
        return None

    def read_each(self, keys: Sequence[str]) -> Iterator[bytes | None]:
        return self._readers.map(self.read, keys) if len(keys) > 1 else map(self.read, keys)

    def exists(self, key: str) -> bool:
        with _as_os_error(), suppress(FileNotFoundError):
            return bool(self._store.head(key))
        return False

    def create(self, key: str, content: bytes) -> bool:
        for pause in _PAUSES:
            with _as_os_error(), suppress(AlreadyExistsError):
                self._store.put(key, content, mode="create")
                return True
            # S3 answers 409 to a write that met another and should be retried. To obstore that
            # too is "already exists", though nothing may have been stored.
            if self.exists(key):
                return False
            time.sleep(pause)
        raise OSError(errno.EBUSY, "it keeps reporting a conflicting write")

    def remove(self, key: str) -> None:
        with _as_os_error(), suppress(FileNotFoundError):
            self._store.delete(key)

    def list(self, prefix: str) -> list[str]:
        with _as_os_error():
            found = self._store.list_with_delimiter(prefix)
        paths = [*found["common_prefixes"], *(each["path"] for each in found["objects"])]
        return sorted(path.rpartition("/")[2] for path in paths)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except (BaseError, FileNotFoundError) as error:
        raise OSError(errno.EIO, str(error).partition("\n")[0]) from None
