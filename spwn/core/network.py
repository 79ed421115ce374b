"""This module decides how a request reaches its host, from the proxy and certificate variables of whoever makes it."""

from ipaddress import ip_address, ip_network
from typing import NamedTuple

from spwn.core.environment import Environment
from spwn.core.hosts import bracketed


class Route(NamedTuple):
    """Requests that have the same route can share connections."""

    proxy: str | None = None
    uses_tls: bool = False
    certificate_file: str | None = None
    certificate_folder: str | None = None


def route_to(scheme: str, host: str, port: int, env: Environment) -> Route:
    """Chooses the proxy and certificates for a request.

    As in curl, a lower-case variable overrides an upper-case one, and `ALL_PROXY` applies to a scheme that has no
    variable of its own.
    """
    proxy = _either_case(env, f"{scheme}_proxy") or _either_case(env, "all_proxy")
    if not proxy or _is_exempt(host, port, _either_case(env, "no_proxy") or ""):
        proxy = None
    elif "://" not in proxy:
        proxy = f"http://{proxy}"
    if scheme != "https" and not (proxy or "").startswith("https:"):
        return Route(proxy)
    return Route(proxy, True, env.get("SSL_CERT_FILE") or None, env.get("SSL_CERT_DIR") or None)


def _either_case(env: Environment, name: str) -> str | None:
    return env.get(name) or env.get(name.upper())


def _is_exempt(host: str, port: int, no_proxy: str) -> bool:
    """Tells whether `NO_PROXY` covers a host.

    An entry is `*`, a range of addresses, or a host with its subdomains and an optional port.
    """
    written = bracketed(host)
    for entry in no_proxy.lower().replace(",", " ").split():
        try:
            if ip_address(host) in ip_network(entry, strict=False):
                return True
        except ValueError:
            if entry == "*" or any(
                f".{each}".endswith(f".{entry.lstrip('*.')}") for each in (written, f"{written}:{port}")
            ):
                return True
    return False
