"""How the server is set up. Each setting is `ESPALIER_<NAME>`, and the usual ones are flags too."""

import hashlib
import hmac
import math
import os
import re
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    FilePath,
    IPvAnyNetwork,
    field_validator,
    model_validator,
)
from pydantic_settings import NoDecode

from espalier.contract.limits import Limits

Scope = Literal["predict", "audit", "train", "promote", "admin"]

EVERY_SCOPE: frozenset[str] = frozenset(get_args(Scope))

_ENTRY = re.compile(r"([\w.@-]{1,64}):([\w+]+):([!-~]+)", re.ASCII)


class Key(NamedTuple):
    name: str
    scopes: frozenset[str]
    digest: bytes


def parse_keys(text: str) -> list[Key]:
    """Parse name:scope+scope:secret entries. Errors quote none, as any part may be the secret."""
    keys: list[Key] = []
    for place, entry in enumerate(filter(None, map(str.strip, re.split("[,\n]", text))), 1):
        if not (match := _ENTRY.fullmatch(entry)):
            raise ValueError(f"key {place} should be name:scope+scope:secret, with no spaces")
        scopes, digest = frozenset(match[2].split("+")), hashlib.blake2s(match[3].encode()).digest()
        if not scopes <= EVERY_SCOPE:
            raise ValueError(f"key {place} has a scope other than {', '.join(get_args(Scope))}")
        if any(key.digest == digest for key in keys):
            raise ValueError(f"key {place} has the secret of an earlier one. Give each its own")
        keys.append(Key(match[1], EVERY_SCOPE if "admin" in scopes else scopes, digest))
    if not keys:
        raise ValueError("the list of keys is empty. Add one as name:scope+scope:secret")
    return keys


def find_key(keys: Sequence[Key], secret: bytes) -> Key | None:
    """Return the key with this secret. All digests are compared, so the time tells nothing."""
    digest, found = hashlib.blake2s(secret).digest(), None
    for key in keys:
        if hmac.compare_digest(key.digest, digest):
            found = key
    return found


PREFIX = re.compile(r"(/[\w~-][\w.~-]*)*", re.ASCII)

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_COMMAS = BeforeValidator(lambda text: text.replace(",", " ").split() if text else ())
# Under one of these, a path that the gateway had stripped would be stripped again.
_RESERVED = ("/models", "/datasets", "/jobs", "/decisions", "/health", "/docs", "/v2", "/console")


def usable_cores() -> int:
    """The cores that this process may run on, capped by a container's CPU quota."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    quota, period = _CPU_QUOTA.read_text().split() if _CPU_QUOTA.exists() else ("max", "")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Settings(Limits):
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    store: str = "espalier-data"
    database: str | None = Field(default=None, repr=False)
    workers: int = Field(default=1, ge=1)
    cache_bytes: ByteSize = ByteSize(512 << 20)

    threads: int = Field(default_factory=usable_cores, ge=1)
    scheduler: Annotated[str, Field(pattern="^(tcp|tls)://")] | None = None
    max_running_jobs: int = Field(default=2, ge=1)
    max_queued_jobs: int = Field(default=32, ge=0)
    max_job_bytes: ByteSize | None = None
    job_days: float = Field(default=7, gt=0, le=10_000)

    record: Literal["asked", "always"] = "asked"
    decision_days: float | None = Field(default=None, gt=0, le=100_000)
    monitor_minutes: float = Field(default=60, ge=0)

    keys: str | None = Field(default=None, repr=False)
    keys_file: FilePath | None = None
    auth: Literal["keys", "gateway"] = "keys"
    origins: Annotated[tuple[str, ...], NoDecode, _COMMAS] = ()

    prefix: str = ""
    trusted_proxies: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, _COMMAS] = ()
    keep_alive_seconds: int = Field(default=650, ge=1)
    drain_seconds: int = Field(default=2, ge=0)
    stop_seconds: int = Field(default=25, ge=0)
    log_scoring: bool = False

    @cached_property
    def key_list(self) -> list[Key]:
        text = self.keys_file.read_text("utf-8-sig") if self.keys_file else self.keys
        return [] if text is None else parse_keys(text)

    @property
    def database_url(self) -> str:
        return self.database or f"sqlite:///{Path(self.store).absolute() / 'espalier.sqlite'}"

    @field_validator("prefix")
    @classmethod
    def _tidy_prefix(cls, given: str) -> str:
        prefix = f"/{given.strip('/')}".removesuffix("/")
        if not PREFIX.fullmatch(prefix) or prefix in _RESERVED:
            raise ValueError(f"give a path such as /espalier, other than {', '.join(_RESERVED)}")
        return prefix

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.keys and self.keys_file:
            raise ValueError("set ESPALIER_KEYS or ESPALIER_KEYS_FILE, not both")
        if not (self.key_list or self.auth == "gateway" or is_loopback(self.host)):
            raise ValueError(
                f"anyone who can reach {self.host} could use this server. Set ESPALIER_KEYS to "
                "name:scope+scope:secret, or ESPALIER_AUTH=gateway if a gateway checks callers"
            )
        if self.scheduler and not find_spec("distributed"):
            raise ValueError("a scheduler needs Espalier installed with its extra [dask]")
        if self.store.startswith("s3://") and not self.database:
            raise ValueError("an S3 store needs --database, a SQL URL for jobs and decisions")
        return self
