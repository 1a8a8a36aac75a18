"""Files in an S3 bucket. The endpoint and credentials come from the usual AWS_ variables."""

import errno
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from obstore.exceptions import AlreadyExistsError, BaseError, GenericError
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
                url,
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
                **_profile_options(),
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
        failure = None
        for pause in _PAUSES:
            with _as_os_error(), suppress(AlreadyExistsError):
                try:
                    self._store.put(key, content, mode="create")
                    return True
                except GenericError as error:  # Such as a reset, before or after it was stored.
                    failure = _os_error(error)
            # S3 answers 409 to a write that met another and should be retried. To obstore that
            # too is "already exists", though nothing may have been stored.
            if self.exists(key):
                return failure is not None and self.read(key) == content
            time.sleep(pause)
        raise failure or OSError(errno.EBUSY, "it keeps reporting a conflicting write")

    def remove(self, key: str) -> None:
        with _as_os_error(), suppress(FileNotFoundError):
            try:
                self._store.delete(key)
            except GenericError:  # obstore sends it as a POST, and so not again after a reset.
                self._store.delete(key)

    def list(self, prefix: str) -> list[str]:
        with _as_os_error():
            found = self._store.list_with_delimiter(prefix)
        paths = [*found["common_prefixes"], *(each["path"] for each in found["objects"])]
        return sorted(path.rpartition("/")[2] for path in paths)


def _profile_options() -> dict[str, Any]:
    """Return what AWS_PROFILE says, which obstore does not read. Other variables win over it."""
    variables = {name for name, value in os.environ.items() if value}
    if "AWS_PROFILE" not in variables or "AWS_ACCESS_KEY_ID" in variables:
        return {}
    from boto3 import Session
    from botocore.exceptions import BotoCoreError, ClientError
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        session = Session(region_name=os.environ.get("AWS_REGION"))
        # botocore's temporary keys may have only ten minutes left, and the default trusts thirty.
        credentials = Boto3CredentialProvider(session, ttl=timedelta(minutes=10))
        endpoint = session.client("s3").meta.endpoint_url
    except (BotoCoreError, ClientError, ValueError) as error:
        raise ValueError(f"cannot use AWS_PROFILE: {str(error).removesuffix('.')}") from None
    options: dict[str, Any] = {"credential_provider": credentials}
    if variables.isdisjoint(["AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"]):
        options |= {"endpoint": endpoint, "virtual_hosted_style_request": False}
    return options


def _os_error(error: Exception) -> OSError:
    return OSError(errno.EIO, str(error).partition("\n")[0])


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except (BaseError, FileNotFoundError) as error:
        raise _os_error(error) from None
