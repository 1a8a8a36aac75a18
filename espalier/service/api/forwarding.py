"""What a gateway says of a request, which counts only from a trusted address."""

from functools import lru_cache
from ipaddress import ip_address

from espalier.service.api.call import Call
from espalier.service.settings import PREFIX, Settings


class Forwarding:
    def __init__(self, settings: Settings) -> None:
        self._networks, self._prefix = settings.trusted_proxies, settings.prefix
        self._names_callers = settings.auth == "gateway"
        self._believed = [b"x-forwarded-prefix"]
        if self._names_callers:
            self._believed.append(b"x-forwarded-user")
        self._is_trusted = lru_cache(maxsize=1024)(self._is_listed)

    def apply(self, call: Call) -> None:
        """A gateway may strip the prefix or leave it on."""
        if prefix := self._prefix:
            call.prefix = prefix
            if f"{call.path}/".startswith(f"{prefix}/"):
                call.path = call.path.removeprefix(prefix) or "/"
        if not (self._networks and self._is_trusted(call.client)):
            return
        # Each proxy adds to the end, so all before the last stranger may be made up.
        hops = call.header(b"x-forwarded-for").replace(",", " ").split()
        while hops and self._is_trusted(call.client):
            call.client = hops.pop()[:64]
        if call.conflicts:
            call.refuse_conflicts(*self._believed)
        if (prefix := call.header(b"x-forwarded-prefix").rstrip("/")) and PREFIX.fullmatch(prefix):
            call.prefix = prefix
        if self._names_callers:
            call.caller = call.header(b"x-forwarded-user")[:256] or None

    def _is_listed(self, host: str) -> bool:
        try:
            address = ip_address(host)
        except ValueError:
            return False
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self._networks)
