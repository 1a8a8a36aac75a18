"""Access control: which key may call which route, and which sites a browser may call from."""

import base64
import contextlib
from functools import lru_cache
from urllib.parse import urlsplit

from espalier.api.call import Call
from espalier.contract.problems import Problem
from espalier.contract.settings import EVERY_SCOPE, Settings, find_key, is_loopback

PAGES = ("docs", "openapi.json")

# By a path's first part, and its method or any. What is not listed needs admin.
_SCOPES: dict[tuple[str, str | None], frozenset[str]] = {
    (part, method): frozenset(scopes)
    for scopes, method, parts in [
        (["predict"], None, ["predict", "explain", "v2"]),
        (["train"], None, ["train", "prune", "revise", "edit", "import", "outcomes"]),
        (["train", "audit"], None, ["evaluate", "diagnose", "jobs"]),
        (["audit"], None, ["decisions", "monitor", "what-if", "regions"]),
        (["train"], "POST", ["inspect", "datasets"]),
        (["train", "audit"], "GET", ["datasets"]),
        (["train", "audit"], "GET", ["models"]),  # Without audit, only what the key trained.
        (["audit"], "GET", ["metrics"]),
        (["promote", "audit"], "GET", ["aliases"]),
        (["promote"], "PUT", ["aliases"]),
        (["promote"], "POST", ["aliases"]),
        (list(EVERY_SCOPE), "GET", list(PAGES)),
    ]
    for part in parts
}
_ADMIN = frozenset(["admin"])
_OPEN = frozenset(f"{base}/health/{check}" for base in ("", "/v2") for check in ("live", "ready"))


class Access:
    def __init__(self, settings: Settings) -> None:
        self._keys, self._origins = settings.key_list, settings.origins
        self._is_local = not self._keys and settings.auth != "gateway"

    def admit(self, call: Call) -> None:
        """Set the call's caller and scopes, or raise if it may not use its route."""
        if call.path in _OPEN or _is_console(call):
            return
        if not self._keys:
            self._refuse_other_sites(call)
            call.scopes = EVERY_SCOPE
            return
        part = first_part(call.path)
        if (key := find_key(self._keys, _secret(call, part))) is None:
            detail = "Send a valid key, as 'Authorization: Bearer <secret>'."
            raise Problem("unauthenticated", detail)
        call.caller, call.scopes = key.name, key.scopes
        if part == "models" and call.path.split("/")[3:4] in (["aliases"], ["monitor"]):
            part = call.path.split("/")[3]
        enough = _SCOPES.get((part, None)) or _SCOPES.get((part, call.method), _ADMIN)
        enough = _ADMIN if call.path.startswith("/decisions/erase") else enough
        if enough.isdisjoint(key.scopes):
            raise Problem(
                "forbidden",
                f"The key {key.name} lacks the scope {' or '.join(sorted(enough))}. Check the "
                "route, or use another key.",
            )

    def _refuse_other_sites(self, call: Call) -> None:
        """Refuse another site's page, which could act for a user where no key is asked for."""
        headers = call.headers
        # A stranger's name can be made to resolve to this machine, and is then "same-origin".
        if self._is_local and not _names_this_machine(headers.get(b"host", b"localhost")):
            raise Problem(
                "cross_site",
                "A server without keys answers only to localhost. Behind a gateway, set "
                "ESPALIER_KEYS or ESPALIER_AUTH=gateway.",
            )
        site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
        if site is None:  # Older browsers, and all over plain HTTP to another machine.
            is_foreign = origin is not None and origin.partition(b"://")[2] != headers.get(b"host")
        else:
            is_link = call.method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
            is_foreign = site not in (b"same-origin", b"none") and not is_link
        if is_foreign and call.header(b"origin") not in self._origins:
            raise Problem(
                "cross_site",
                "A page on another site sent this request. If that site is yours, list it in "
                "ESPALIER_ORIGINS.",
            )


def admit_to_datasets(call: Call) -> None:
    """Refuse a scoring request that names a stored dataset, unless its key may read those."""
    if _SCOPES["datasets", "GET"].isdisjoint(call.scopes):
        raise Problem("forbidden", "Scoring a stored dataset also needs the scope audit or train.")


def only_trainer(call: Call) -> str | None:
    """Return the caller if they may read only the versions that they trained, or else None."""
    return None if "audit" in call.scopes else call.caller


def first_part(path: str) -> str:
    return path[1:].partition("/")[0]


def _is_console(call: Call) -> bool:
    """Whether the call is for a console file. These hold no data, and load before any key."""
    return call.method == "GET" and (call.path == "/" or call.path.startswith("/console/"))


def _secret(call: Call, part: str) -> bytes:
    scheme, _, credentials = call.headers.get(b"authorization", b"").partition(b" ")
    if (scheme := scheme.lower()) == b"bearer":
        return credentials.strip()
    # A browser can ask for a password, but then sends it unasked, so it opens only the pages.
    if scheme == b"basic" and part in PAGES:
        with contextlib.suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return b""


@lru_cache(maxsize=32)
def _names_this_machine(host: bytes) -> bool:
    try:
        name = urlsplit(f"//{host.decode()}").hostname or ""
    except ValueError:
        return False
    return is_loopback(name) or name.endswith(".localhost")
