"""Resolves a host name and classifies each address, so that an allowed name cannot lead into a private network."""

import socket
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Literal

import psutil

from spwn.core import hosts

Kind = Literal["public", "private", "loopback"]

LOCALHOST = ("127.0.0.1", "::1")

# IPv4-mapped and NAT64 addresses, which can stand for any IPv4 address, are outside this range.
_GLOBAL_UNICAST = ip_network("2000::/3")
_NOT_PUBLIC = (
    ip_network("192.0.0.0/24"),  # older Pythons count most of it as global
    ip_network("168.63.129.16/32"),  # Azure's host service for each virtual machine
    ip_network("2002::/16"),  # 6to4, which holds an IPv4 address
)


def resolve(name: str, port: int) -> dict[str, Kind]:
    """Returns a name's addresses and their kinds, the best first. It is empty for an unknown name. Blocks."""
    own = {hosts.canonical(each.address.partition("%")[0]) for card in psutil.net_if_addrs().values() for each in card}
    return {address: _kind_of(address, own) for address in _look_up(name, port)}


def _kind_of(text: str, own: set[str]) -> Kind:
    """Classifies an address. Whatever is neither loopback nor another machine on the internet counts as private."""
    if hosts.is_loopback(text):
        return "loopback"
    address = ip_address(text)
    if text in own or (isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST):
        return "private"
    is_public = address.is_global and not address.is_multicast and not any(address in each for each in _NOT_PUBLIC)
    return "public" if is_public else "private"


def _look_up(name: str, port: int) -> list[str]:
    if hosts.address_in(name):
        return [name]
    if hosts.is_loopback(name):
        return list(LOCALHOST)
    try:
        return [hosts.canonical(str(found[4][0])) for found in socket.getaddrinfo(name, port, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):  # UnicodeError means a label that is empty or too long
        return []
