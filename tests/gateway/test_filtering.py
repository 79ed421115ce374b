"""A host is judged by its name, and then by where that leads. Nothing here makes a connection."""

import asyncio
from types import SimpleNamespace

import psutil
import pytest

from spwn.core.network import Route
from spwn.gateway.filtering import Filter
from spwn.gateway.refusal import Refusal
from tests.gateway.harness import Session

PUBLIC = "93.184.215.14"
PRIVATE = [
    *("10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1", "255.255.255.255"),
    *("192.0.0.9", "fd00::1", "fe80::1", "fec0::1", "ff0e::1", "64:ff9b::a01:203", "2002:a01:203::1", "::a01:203"),
    "::ffff:10.1.2.3",
]
LOOPBACK = ["127.0.0.1", "127.9.9.9", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1"]
PROXIED = Route("http://proxy.test")


def judge(hosts, name, port=443, route=Route()):  # noqa: B008 - it is immutable
    """Gives the addresses that may be reached, or else the entry that the refusal asks for."""
    session = Session(hosts)
    try:
        return asyncio.run(Filter(session).allowed_addresses(name, port, route))
    except Refusal as refusal:
        assert refusal.status == 403
        [entry] = session.refused
        return entry


def test_an_unlisted_name_is_not_looked_up_and_a_listed_one_is_looked_up_once(names):
    names |= {"listed.test": [PUBLIC, "2606:2800::1"], "other.test": [PUBLIC]}
    assert judge(["listed.test"], "other.test") == "other.test"
    assert judge(["listed.test:443"], "listed.test", 22) == "listed.test:22"
    assert judge(["listed.test"], "listed.test") == judge(["*"], "listed.test") == (PUBLIC, "2606:2800::1")
    assert names.asked == ["listed.test"] * 2


@pytest.mark.parametrize("address", PRIVATE)
def test_a_private_address_needs_its_very_host_listed(names, address):
    names["mirror.corp.test"] = [address]
    written = f"[{address}]" if ":" in address else address
    assert judge(["*", "*.corp.test"], "mirror.corp.test") == "mirror.corp.test"
    assert isinstance(judge(["*"], address), str)
    for hosts in (["mirror.corp.test"], ["*", written]):
        assert isinstance(judge(hosts, "mirror.corp.test"), tuple)


@pytest.mark.parametrize("address", LOOPBACK)
def test_loopback_needs_its_port_listed_whatever_name_leads_there(names, address):
    names["app.test"] = [address]
    assert judge(["*", "app.test", "app.test:8080", "localhost:8080"], "app.test") == "app.test:443"
    assert isinstance(judge(["app.test:443"], "app.test"), tuple)


@pytest.mark.parametrize("name", ["localhost", "a.localhost", "127.0.0.1", "127.1", "2130706433", "0x7f000001"])
@pytest.mark.parametrize("route", [Route(), PROXIED])
def test_no_spelling_of_loopback_is_public(name, route):
    assert judge(["*"], name, 80, route) == f"{name}:80"
    assert isinstance(judge(["*", "localhost:80"], name, 80, route), tuple)


def test_this_machines_own_public_address_is_private(names, monkeypatch):
    names["me.test"] = [PUBLIC]
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: {"eth0": [SimpleNamespace(address=PUBLIC)]})
    assert judge(["*"], "me.test") == "me.test"
    assert judge(["me.test"], "me.test") == (PUBLIC,)


def test_a_name_with_both_kinds_is_reached_only_at_its_public_address(names):
    names["both.test"] = ["10.0.0.1", PUBLIC]
    assert judge(["*"], "both.test") == (PUBLIC,)
    assert judge(["*"], "both.test", route=PROXIED) == "both.test"  # as the proxy would choose


def test_behind_a_proxy_a_name_need_not_resolve_unless_it_looks_private():
    assert judge(["*"], "far.test", route=PROXIED) == ()
    for name in ("intranet", "wiki.corp.internal"):
        assert judge(["*"], name, route=PROXIED) == name
        assert judge([name], name, route=PROXIED) == ()
