"""Which proxy a request takes."""

import pytest

from spwn.core.environment import Environment
from spwn.core.network import route_to


@pytest.mark.parametrize(
    ("variables", "proxy"),
    [
        ({}, None),
        ({"HTTP_PROXY": "http://a"}, None),
        ({"HTTPS_PROXY": "http://a", "ALL_PROXY": "http://b"}, "http://a"),
        ({"HTTPS_PROXY": "http://a", "https_proxy": "b:1"}, "http://b:1"),
        ({"all_proxy": "http://b"}, "http://b"),
    ],
)
def test_the_most_specific_variable_names_the_proxy(variables, proxy):
    assert route_to("https", "example.com", 443, Environment(variables)).proxy == proxy


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_direct"),
    [
        ("example.com", "other, *", True),
        ("api.example.com", ".Example.com", True),
        ("example.com", "example.com:443", True),
        ("example.com", "example.com:80", False),
        ("notexample.com", "example.com", False),
        ("10.1.2.3", "10.0.0.0/8", True),
        ("11.1.2.3", "10.0.0.0/8", False),
        ("::1", "localhost,::1", True),
        ("fd12::1", "fd00::/8", True),
        ("example.com", "fd00::/8", False),
    ],
)
def test_no_proxy_exempts_hosts_domains_and_ranges(host, no_proxy, is_direct):
    env = Environment({"HTTPS_PROXY": "http://a", "NO_PROXY": no_proxy})
    assert (route_to("https", host, 443, env).proxy is None) == is_direct
