"""A confined session reaches its listed hosts through the gateway, and no others."""

import base64
import os
import socket
import ssl
import threading

import pytest

from tests.api.test_proxies import Authority
from tests.gateway.harness import address_of, echo, read_all, read_until, tcp_server
from tests.support.loopback import Loopback, Reply
from tests.support.proxies import Tunnel


def test_a_host_is_refused_with_the_cure_until_it_is_listed(gate, session, site):
    host = address_of(site)
    with gate.proxied() as client:
        refused = client.get(site.url)
        assert refused.status_code == 403
        assert all(words in refused.text for words in (host, "`spwn inbox`", "`confine.network`"))
        assert gate.ask(f"CONNECT {host} HTTP/1.1\r\nHost: a\r\n\r\n".encode()).startswith(b"HTTP/1.1 403")
        assert client.post(site.url, content=bytes(8 << 20)).status_code == 403
        assert session.refused == [host] * 3 and site.requests == []
        session.hosts = [host]
        assert client.get(site.url).text == "hello"


def test_a_request_goes_to_the_address_that_was_judged_with_its_own_host(gate, session, site, names):
    host = address_of(site).replace("127.0.0.1", "mirror.test")
    names["mirror.test"], session.hosts = ["127.0.0.1"], [host]
    headers = {"host": "other.test", "proxy-authorization": "x", "connection": "x-hop", "x-hop": "1", "x-kept": "1"}
    with gate.proxied() as client:
        assert client.get(f"http://{host}/?a=%20", headers=headers).text == "hello"
    [request] = site.requests
    assert names.asked == ["mirror.test"] and request.query == {"a": " "}
    assert {name: request.headers[name] for name in headers.keys() & request.headers} == {"host": host, "x-kept": "1"}


def test_connections_are_kept_alive_on_both_sides_and_each_request_is_judged(gate, session, site):
    def count(connection):
        for number in range(9):
            read_until(connection, b"\r\n\r\n")
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n#%d" % number)

    with tcp_server(count) as port, gate.connect() as client:
        session.hosts = [f"127.0.0.1:{port}"]
        for number in range(3):
            client.sendall(b"GET http://127.0.0.1:%d/ HTTP/1.1\r\nHost: a\r\n\r\n" % port)
            assert read_until(client, b"#").startswith(b"HTTP/1.1 200") and client.recv(1) == b"%d" % number
        session.hosts = []
        client.sendall(b"GET http://127.0.0.1:%d/ HTTP/1.1\r\nHost: a\r\n\r\n" % port)
        assert read_all(client).startswith(b"HTTP/1.1 403")


def test_a_large_body_passes_both_ways(gate, session, site):
    session.hosts, body = [address_of(site)], os.urandom(40 << 20)
    site.routes["PUT /"] = lambda request: Reply(200, iter([request.body]))
    with gate.proxied() as client:
        assert client.put(site.url, content=body).content == body


def test_a_chunked_body_is_asked_for_and_passed_on_with_no_length(gate, session):
    def quote(connection):
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + read_until(connection, b"0\r\n\r\n"))

    with tcp_server(quote) as port, gate.connect() as client:
        session.hosts = [f"127.0.0.1:{port}"]
        headers = (
            b"Host: a\r\nExpect: 100-continue\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\nConnection: close"
        )
        client.sendall(b"POST http://127.0.0.1:%d/ HTTP/1.1\r\n%s\r\n\r\n" % (port, headers))
        assert read_until(client, b"\r\n\r\n").startswith(b"HTTP/1.1 100")
        client.sendall(b"2\r\nhi\r\n0\r\n\r\n")
        quoted = read_all(client)
    assert b"chunked\r\n\r\n2\r\nhi\r\n0" in quoted and b"Content-Length" not in quoted


@pytest.mark.parametrize("request_line", ["GET http://{}/", "CONNECT {}"])
def test_a_client_that_does_not_read_holds_the_host_back(gate, session, request_line):
    sent, stalled = [], threading.Event()

    def flood(connection):
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        connection.settimeout(0.5)  # a slow machine can only make it stall sooner
        try:
            while len(sent) < 256:
                sent.append(connection.sendall(bytes(1 << 20)))
        except TimeoutError:
            pass
        stalled.set()

    with tcp_server(flood) as port, gate.connect() as client:
        session.hosts = [f"127.0.0.1:{port}"]
        client.sendall(f"{request_line.format(*session.hosts)} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
        stalled.wait()
        assert len(sent) < 128 and client.recv(12) == b"HTTP/1.1 200"


def test_a_tunnel_keeps_early_bytes_and_can_be_closed_by_half(gate, session):
    with tcp_server(lambda each: each.sendall(read_all(each).upper())) as port, gate.connect() as client:
        session.hosts = [f"localhost:{port}"]
        client.sendall(b"CONNECT localhost:%d HTTP/1.1\r\nHost: a\r\n\r\nearly" % port)
        assert read_until(client, b"\r\n\r\n").startswith(b"HTTP/1.1 200")
        client.sendall(b" late")
        client.shutdown(socket.SHUT_WR)
        assert read_all(client) == b"EARLY LATE"


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_tunnel_goes_through_the_persons_proxy_with_its_password(gate, session, tmp_path, scheme):
    authority = Authority(tmp_path)
    with Loopback({"GET /": Reply(200, b"hello")}, authority.tls) as site, Tunnel(password="p@ss") as proxy:
        session.hosts = [address_of(site)]
        session.variables = {"HTTPS_PROXY": f"{scheme}://me:p%40ss@{proxy.address}"}
        with gate.proxied(verify=ssl.create_default_context(cafile=authority.file)) as client:
            assert client.get(site.url).text == "hello" and proxy.reached == session.hosts
        session.variables = {"ALL_PROXY": f"{scheme}://me:mistaken@{proxy.address}"}
        refused = gate.ask(f"CONNECT {address_of(site)} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
        assert refused.startswith(b"HTTP/1.1 502") and b"proxy" in refused and b"mistaken" not in refused
        session.variables["NO_PROXY"] = "127.0.0.1"
        gate.tunnel(address_of(site)).close()
        assert len(proxy.reached) == 1


@pytest.mark.parametrize("is_secure", [False, True])
def test_plain_http_is_handed_to_the_persons_proxy_by_name(gate, session, tmp_path, is_secure):
    authority = Authority(tmp_path)
    with Loopback({"GET /a": Reply(200, b"far")}, authority.tls if is_secure else None) as proxy:
        session.hosts = ["far.test"]
        session.variables = {"http_proxy": proxy.url.replace("//", "//me:pw@"), "SSL_CERT_FILE": str(authority.file)}
        with gate.proxied() as client:
            assert client.get("http://far.test/a").text == "far"
            assert client.get("http://unlisted.test/a").status_code == 403
    [request] = proxy.requests
    assert request.headers["host"] == "far.test"
    assert request.headers["proxy-authorization"] == f"Basic {base64.b64encode(b'me:pw').decode()}"


def test_a_host_that_cannot_be_reached_is_a_502_that_says_why(gate, session, site):
    site.routes["GET /"] = Reply(None)
    with socket.socket() as deaf, gate.proxied() as client:
        deaf.bind(("127.0.0.1", 0))
        session.hosts = ["gone.test", f"127.0.0.1:{deaf.getsockname()[1]}", address_of(site)]
        for host, why in zip(session.hosts, ["cannot find the address", "cannot connect", "hung up"], strict=True):
            response = client.get(f"http://{host}/")
            assert response.status_code == 502 and why in response.text and host in response.text


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"\x16\x03\x01 not http\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * (1 << 20), 431),
        (b"CONNECT example.test HTTP/1.1\r\nHost: a\r\n\r\n", 400),
        (b"CONNECT *.test:443 HTTP/1.1\r\nHost: a\r\n\r\n", 400),
        (b"CONNECT a.test:99999 HTTP/1.1\r\nHost: a\r\n\r\n", 400),
        (b"GET http://[a/ HTTP/1.1\r\nHost: a\r\n\r\n", 400),
        (b"GET ftp://a.test/ HTTP/1.1\r\nHost: a\r\n\r\n", 400),
        (b"OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n", 400),
        (b"HEAD / HTTP/1.0\r\n\r\n", 403),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_answered_and_troubles_nobody(gate, session, sent, status):
    assert gate.ask(sent).startswith(b"HTTP/1.1 %d" % status) and session.refused == []


def test_connections_over_the_limit_are_closed_and_the_others_still_work(gate, monkeypatch):
    monkeypatch.setattr("spwn.gateway.listening.MOST_CONNECTIONS", 4)
    held = [gate.connect() for _ in range(4)]
    with gate.connect() as extra:
        assert extra.recv(1) == b""
    held[-1].sendall(b"GET / HTTP/1.0\r\n\r\n")
    assert read_all(held[-1]).startswith(b"HTTP/1.1 403")
    for each in held:
        each.close()


def test_closing_one_listener_ends_its_connections_and_leaves_a_forwarded_port(gate, session):
    listener = socket.create_server(("127.0.0.1", 0))
    with tcp_server(echo) as port:
        session.hosts = [f"localhost:{port}"]
        gate.run(gate.gateway.forward(listener, "localhost", port))
        with gate.tunnel(*session.hosts) as tunnel, socket.create_connection(listener.getsockname()) as forwarded:
            gate.run(gate.listening.close())
            assert tunnel.recv(1) == b""
            forwarded.sendall(b"ping")
            assert read_until(forwarded, b"g") == b"ping"
            gate.run(gate.gateway.close())
            assert forwarded.recv(1) == b"" and listener.fileno() == -1


def test_a_forwarded_port_finds_a_server_on_the_second_loopback_address(gate, monkeypatch):
    monkeypatch.setattr("spwn.gateway.server.LOCALHOST", ("::1", "127.0.0.1"))  # not every machine can listen on ::1
    listener = socket.create_server(("127.0.0.1", 0))
    with tcp_server(lambda each: each.sendall(b"welcome")) as port:
        gate.run(gate.gateway.forward(listener, "localhost", port))
        with socket.create_connection(listener.getsockname()) as client:
            assert read_all(client) == b"welcome"
