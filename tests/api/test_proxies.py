"""Requests follow the proxy and certificate variables of their own run, and not those of the server."""

import os
import shutil
import socket
import ssl
import subprocess
import threading

import pytest

from tests.support.loopback import Loopback, Reply
from tests.support.proxies import Tunnel

GET = "return spwn.fetch('URL/').then((r) => r.body, (e) => `${e.code}: ${e.message}`)"


class Authority:
    """A certificate authority in `file`, also laid out as a system's store is in `folder`, and a site that it signed."""

    def __init__(self, scratch):
        self.folder = scratch / "authorities"
        self.folder.mkdir()
        self.file = self.folder / "company.pem"
        make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        for command in [
            f"{make} -subj /CN=company -addext keyUsage=keyCertSign -keyout company.key -out authorities/company.pem",
            f"{make} -subj /CN=site -CA authorities/company.pem -CAkey company.key -keyout site.key -out site.pem"
            " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
            "rehash authorities",
        ]:
            subprocess.run(["openssl", *command.split()], cwd=scratch, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(scratch / "site.pem", scratch / "site.key")


@pytest.fixture
def authority(spwn):
    return Authority(spwn.scratch)


@pytest.fixture
def secure_site(authority):
    with Loopback({"GET /": Reply(200, b"trusted")}, authority.tls) as site:
        yield site


def get(spwn, site, **variables):
    return spwn.result(GET.replace("URL", site.url), env={name: str(value) for name, value in variables.items()})


def test_each_run_uses_its_own_proxy(spwn):
    with (
        Loopback({"GET /": Reply(200, b"direct")}) as site,
        Loopback({"GET /": Reply(200, b"first")}) as first,
        Loopback({"GET /": Reply(200, b"second")}) as second,
    ):
        body = f"""return [
            (await spwn.fetch('{site.url}/')).body, await spwn.github.rest('GET', '/'),
        ]"""
        spwn.env |= {"GITHUB_API_URL": site.url, "GITHUB_TOKEN": "a-token"}
        for variables, way in [
            ({"HTTP_PROXY": first.url}, "first"),
            ({}, "direct"),
            ({"all_proxy": second.url}, "second"),
            ({"HTTP_PROXY": first.url, "no_proxy": "127.0.0.1"}, "direct"),
        ]:
            assert spwn.result(body, env=variables) == [way, way]


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "http"])
def test_https_goes_through_a_tunnel_with_its_password(spwn, authority, secure_site, scheme):
    with Tunnel(password="p@ss") as proxy:
        variables = {"SSL_CERT_FILE": authority.file, "NO_PROXY": "fd00::/8,::1,10.0.0.0/8"}
        assert get(spwn, secure_site, ALL_PROXY=f"{scheme}://me:p%40ss@{proxy.address}", **variables) == "trusted"
        assert get(spwn, secure_site, ALL_PROXY=f"{scheme}://me:no@{proxy.address}", **variables).startswith("http: ")
        assert get(spwn, secure_site, **variables) == "trusted"
    assert proxy.reached == [secure_site.url.removeprefix("https://")]


def test_a_socks_proxy_that_hangs_up_is_an_http_error(spwn):
    with Loopback() as site, Tunnel(hangs_up=True) as proxy:
        assert get(spwn, site, ALL_PROXY=f"socks5://{proxy.address}").startswith("http: ")


def test_each_run_trusts_its_own_certificates_and_not_the_servers(spwn, authority, secure_site):
    assert get(spwn, secure_site, SSL_CERT_FILE=authority.file, SSL_CERT_DIR=authority.folder) == "trusted"
    assert "CERTIFICATE_VERIFY_FAILED" in get(spwn, secure_site)
    assert get(spwn, secure_site, SSL_CERT_DIR=authority.folder) == "trusted"
    assert get(spwn, secure_site, SSL_CERT_FILE=spwn.scratch / "missing").startswith("invalid: ")


@pytest.mark.parametrize("layout", ["folder", "bundle"])
def test_an_authority_in_the_systems_store_is_trusted(spwn, authority, secure_site, layout):
    """The server is started in a mount namespace of its own, so the machine's real store is not touched."""
    store = authority.folder
    if layout == "bundle":
        (store := spwn.scratch / "bundle").mkdir()
        shutil.copy(authority.file, store / "ca-certificates.crt")
    inside = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" /etc/ssl/certs && "$@"', store]
    if not shutil.which("unshare") or subprocess.run([*inside, "true"], capture_output=True).returncode:
        pytest.skip("this system has no mount namespaces for ordinary users")
    subprocess.run([*inside, "spwn", "runs"], cwd=spwn.dir, env=spwn.env, check=True, capture_output=True)
    assert get(spwn, secure_site) == "trusted"


def test_tls_that_breaks_after_the_handshake_is_an_http_error(spwn, authority):
    def answer_without_encrypting():
        with authority.tls.wrap_socket(listener.accept()[0], server_side=True) as connection:
            connection.recv(65536)
            os.write(connection.fileno(), b"HTTP/1.1 200 OK\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer_without_encrypting, daemon=True).start()
        body = GET.replace("URL", f"https://127.0.0.1:{listener.getsockname()[1]}")
        assert spwn.result(body, env={"SSL_CERT_FILE": str(authority.file)}).startswith("http: ")


@pytest.mark.parametrize(
    "proxy", ["ftp://me:hunter2@127.0.0.1", "http://me:hunter2@127.0.0.1:port", "http://me:hunter2@127.0.0.1:99999"]
)
def test_a_proxy_that_is_no_url_is_invalid_and_is_not_shown(spwn, proxy):
    with Loopback() as site:
        error = spwn.result(f"return failure(() => spwn.fetch('{site.url}'))", env={"HTTP_PROXY": proxy})
    assert error["code"] == "invalid" and "HTTP_PROXY" in error["message"] and "hunter2" not in error["message"]
