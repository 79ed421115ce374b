"""Decides whether a session may reach a host, and at which of its addresses."""

import asyncio
import contextlib

from spwn.core import hosts
from spwn.core.hosts import Entry
from spwn.core.network import Route
from spwn.core.threads import in_thread
from spwn.gateway import addresses
from spwn.gateway.access import Access
from spwn.gateway.addresses import Kind
from spwn.gateway.refusal import Refusal

_LOOKUP_SECONDS = 30
_LOOKUP_SECONDS_BEHIND_A_PROXY = 2  # behind a proxy, this machine may have no working DNS
_PRIVATE_SUFFIXES = (".internal", ".local", ".localdomain", ".lan", ".home.arpa")


class Filter:
    def __init__(self, access: Access) -> None:
        self._access = access

    async def allowed_addresses(self, name: str, port: int, route: Route) -> tuple[str, ...]:
        """Returns the addresses to connect to, or raises a `Refusal`.

        It is empty if the user's proxy resolves the name.

        A name that is not allowed is never looked up, since a DNS query could carry data out in the name itself.
        """
        entries = [entry for entry in hosts.parse_all(self._access.hosts) if entry.port in (None, port)]
        if not any(entry.covers(name, port) for entry in entries):
            raise self._refusal(name, port, "loopback" if hosts.is_loopback(name) else "public")
        found = await self._resolve(name, port, route)
        refused = {address: kind for address, kind in found.items() if not _may_reach(entries, name, address, kind)}
        if refused and (route.proxy or refused == found):
            raise self._refusal(name, port, "loopback" if "loopback" in refused.values() else "private")
        if not route.proxy:
            if not found:
                raise Refusal(502, f"cannot find the address of {name}")
            return tuple(address for address in found if address not in refused)
        if not found and _looks_private(name) and not any(entry.name == name for entry in entries):
            raise self._refusal(name, port, "private")
        return ()

    async def _resolve(self, name: str, port: int, route: Route) -> dict[str, Kind]:
        if hosts.address_in(name) or hosts.is_loopback(name):  # no DNS, and so no timeout that would skip the check
            return addresses.resolve(name, port)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS_BEHIND_A_PROXY if route.proxy else _LOOKUP_SECONDS):
                return await in_thread(self, addresses.resolve, name, port)
        return {}

    def _refusal(self, name: str, port: int, kind: Kind) -> Refusal:
        entry = hosts.entry_for(name, port, needs_port=kind == "loopback")
        self._access.note_refusal(entry)
        why = "" if kind == "public" else f", which leads to a {kind} address"
        advice = f'A person can allow it in `spwn inbox`, or by adding "{entry}" to `confine.network`.'
        return Refusal(403, f"this session is confined, and may not reach {entry}{why}. {advice}")


def _may_reach(entries: list[Entry], name: str, address: str, kind: Kind) -> bool:
    """Returns whether `entries` allow an address.

    A wildcard allows only public ones: anyone may own a name under it.
    """
    if kind == "public":
        return True
    spellings = {name, address, "localhost"} if address in addresses.LOCALHOST else {name, address}
    return any(entry.name in spellings and (entry.port or kind == "private") for entry in entries)


def _looks_private(name: str) -> bool:
    """Guesses whether a name that does not resolve here is private. A proxy may read `127.1` as an address."""
    return "." not in name or name.endswith(_PRIVATE_SUFFIXES) or name.rpartition(".")[2][:1].isdigit()
