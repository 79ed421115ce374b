"""This module reads lists of hosts, as `permissions.fetch` and `confine.network` have them.

An entry is `name`, `*.suffix` or `[v6]`, each with or without `:port`, or else `*`.
"""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

Address = IPv4Address | IPv6Address

_ANY = "*"
_FORM = re.compile(r"(?P<name>(\*\.)?[\w.-]{1,254}|\[[\da-f.]*:[\da-f:.]*])(:(?P<port>\d{1,5}))?")
_EXAMPLES = 'example.com, *.example.com, localhost:3000 or "*"'


class Entry(NamedTuple):
    name: str
    """The host's name, normalised by `canonical`."""
    port: int | None

    def covers(self, name: str, port: int) -> bool:
        is_named = self.name in (name, _ANY) or (self.name.startswith("*.") and name.endswith(self.name[1:]))
        return is_named and self.port in (None, port)


def parse(text: str) -> Entry | None:
    """Gives None for text that is not an entry."""
    if text == _ANY:
        return Entry(_ANY, None)
    if not (found := _FORM.fullmatch(text.lower())):
        return None
    name, port = canonical(found["name"].strip("[]")), int(found["port"]) if found["port"] else None
    if not name or (":" in name and not address_in(name)) or (port is not None and not 0 < port < 65536):
        return None
    return Entry(name, port)


def parse_all(entries: Iterable[str]) -> list[Entry]:
    return [entry for entry in map(parse, entries) if entry]


def is_listed(entries: Iterable[str], name: str, port: int) -> bool:
    """Tells whether an entry covers this host and port. It compares names only, and resolves none."""
    name = canonical(name)
    return any(entry.covers(name, port) for entry in parse_all(entries))


def require_valid(entry: str) -> None:
    """Raises a `ValueError` for an entry of `confine.network` that could allow nothing."""
    if (parsed := parse(entry)) is None:
        # The message leaves out the URL's password.
        if url := re.match(r"\w+://(?:[^/]*@)?([^/?#]+)", entry):
            raise ValueError(f"a host is wanted, not a URL: write '{url[1]}'")
        raise ValueError(f"'{entry}' is not a host, such as {_EXAMPLES}")
    if not entry.isascii():
        raise ValueError(f"'{entry}' must be written as programs send it, in ASCII with xn--")
    if parsed.port is None and is_loopback(parsed.name):
        raise ValueError(f"'{entry}' is this machine, so it needs a port, as in '{entry}:3000'")


def loopback_ports(entries: Iterable[str]) -> list[tuple[str, int]]:
    """Gives each listed port of this machine once for each host, which is "localhost" or a loopback address."""
    found = [
        (name if address_in(name) else "localhost", port)
        for name, port in parse_all(entries)
        if port and is_loopback(name)
    ]
    return list(dict.fromkeys(found))


def entry_for(name: str, port: int, *, needs_port: bool = False) -> str:
    """Writes the entry that would allow a host. The web's own ports are left out, unless `needs_port`."""
    return bracketed(name) + (f":{port}" if needs_port or port not in (80, 443) else "")


def bracketed(name: str) -> str:
    return f"[{name}]" if ":" in name else name


def canonical(name: str) -> str:
    name = name.lower().rstrip(".")
    return str(address_in(name) or name)


def address_in(name: str) -> Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    """Tells whether a name is this machine by its spelling. A connection to 0.0.0.0 arrives on loopback too."""
    if (address := address_in(name)) is None:
        return f".{name}".endswith(".localhost")
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    return address.is_loopback or address.is_unspecified
