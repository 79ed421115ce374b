"""Lists of hosts are read alike for a workflow's permissions and for a confined session."""

import pytest

from spwn.api.permit import Permit
from spwn.core.errors import SpwnError
from spwn.core.hosts import is_listed, loopback_ports, require_valid
from spwn.runs.permissions import Grant, Permissions


@pytest.mark.parametrize(
    ("entry", "name", "port", "listed"),
    [
        ("example.com", "Example.COM.", 8080, True),
        ("EXAMPLE.com.", "example.com", 443, True),
        ("example.com", "www.example.com", 443, False),
        ("*.example.com", "a.b.example.com", 443, True),
        ("*.example.com", "example.com", 443, False),
        ("*.example.com", "badexample.com", 443, False),
        ("example.com:8080", "example.com", 8080, True),
        ("example.com:8080", "example.com", 443, False),
        ("example.com:0", "example.com", 443, False),
        ("[0:0::1]:80", "::1", 80, True),
        ("*", "anything", 1, True),
    ],
)
def test_an_entry_covers_its_names_and_ports(entry, name, port, listed):
    assert is_listed(["other.test", entry], name, port) is listed


@pytest.mark.parametrize(
    ("entry", "advice", "mended"),
    [
        ("https://me:secret@example.com/a", "not a URL: write 'example.com'$", "example.com"),
        ("localhost", "needs a port, as in 'localhost:3000'", "localhost:3000"),
        ("127.0.0.2", "needs a port", "127.0.0.2:1"),
        ("[::1]", "needs a port", "[::1]:65535"),
        ("example.com:65536", "is not a host", "example.com:443"),
        ("a.*.com", "is not a host", "*.a.com"),
        ("[:::]", "is not a host", "[fd00::1]"),
        ("bücher.example", "in ASCII", "xn--bcher-kva.example"),
        ("", "is not a host", "*"),
    ],
)
def test_an_entry_that_could_allow_nothing_is_refused_with_advice(entry, advice, mended):
    with pytest.raises(ValueError, match=advice):
        require_valid(entry)
    require_valid(mended)


def test_a_workflow_is_told_the_entry_that_it_lacks(tmp_path):
    permit = Permit([Grant(Permissions(fetch=["*.example.com", "[::1]:80"]), tmp_path)], tmp_path, "")
    permit.url("https://WWW.example.com./")
    for url, entry in [("https://Example.com/", '"example.com"'), ("http://[::1]:81/", '"[::1]:81"')]:
        with pytest.raises(SpwnError) as denied:
            permit.url(url)
        assert f"add {entry} to fetch" in denied.value.message


def test_loopback_ports_are_given_once_each():
    entries = ["*", "example.com:1", "10.0.0.1:2", "localhost:3", "app.localhost:3", "127.0.0.1:4", "[::1]:5"]
    assert loopback_ports(entries) == [("localhost", 3), ("127.0.0.1", 4), ("::1", 5)]
