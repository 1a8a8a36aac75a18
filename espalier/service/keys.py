"""API keys, and finding the one that a caller holds."""

import hashlib
import hmac
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

Scope = Literal["predict", "audit", "train", "promote", "admin"]

EVERY_SCOPE: frozenset[str] = frozenset(get_args(Scope))

_ENTRY = re.compile(r"([\w.@-]{1,64}):([\w+]+):([!-~]+)", re.ASCII)


class Key(NamedTuple):
    name: str
    scopes: frozenset[str]
    digest: bytes


def parse_keys(text: str) -> list[Key]:
    """Errors name an entry by its place, since any part of a malformed one may be the secret."""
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
    """Every key is compared, by digest, so the time tells nothing of any secret or its length."""
    digest, found = hashlib.blake2s(secret).digest(), None
    for key in keys:
        if hmac.compare_digest(key.digest, digest):
            found = key
    return found
