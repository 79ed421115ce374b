"""Requests follow the proxy and certificate variables of their own run, and not those of the server."""

import ssl
import subprocess

import pytest

from tests.support.loopback import Loopback, Reply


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


def test_each_run_trusts_its_own_certificates(spwn):
    key, certificate = spwn.scratch / "key.pem", spwn.scratch / "certificate.pem"
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    site = Loopback({"GET /": Reply(200, b"trusted")})
    site._server.socket = context.wrap_socket(site._server.socket, server_side=True)
    with site:
        body = f"return spwn.fetch('{site.url.replace('http', 'https')}/').then((r) => r.body, (e) => e.code)"
        assert spwn.result(body, env={"SSL_CERT_FILE": str(certificate)}) == "trusted"
        assert spwn.result(body) == "http"
        assert spwn.result(body, env={"SSL_CERT_FILE": str(spwn.scratch / "missing")}) == "invalid"


@pytest.mark.parametrize("proxy", ["ftp://me:hunter2@127.0.0.1", "http://me:hunter2@127.0.0.1:port"])
def test_a_proxy_that_is_no_url_is_invalid_and_is_not_shown(spwn, proxy):
    with Loopback() as site:
        error = spwn.result(f"return failure(() => spwn.fetch('{site.url}'))", env={"HTTP_PROXY": proxy})
    assert error["code"] == "invalid" and "HTTP_PROXY" in error["message"] and "hunter2" not in error["message"]
