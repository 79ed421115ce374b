"""A proxy on loopback that speaks both SOCKS5 and HTTP's CONNECT, and connects only to loopback."""

import base64
import contextlib
import select
import socket
import socketserver
import threading


class Tunnel(socketserver.ThreadingTCPServer):
    """`reached` lists the addresses that it has connected to. Its user is "me"."""

    daemon_threads = True

    def __init__(self, password="", hangs_up=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.password, self.hangs_up = password, hangs_up
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.reached = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        is_socks = self.rfile.peek(1).startswith(b"\x05")
        if self.server.hangs_up or not (target := self.greet_socks() if is_socks else self.greet_http()):
            return
        self.server.reached.append(target)
        port = int(target.removeprefix("127.0.0.1:"))
        with socket.create_connection(("127.0.0.1", port)) as site, contextlib.suppress(ConnectionError):
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6) if is_socks else b"HTTP/1.1 200 OK\r\n\r\n")
            other = {site: self.connection, self.connection: site}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def greet_socks(self):
        """RFC 1928, with the passwords of RFC 1929."""
        read = self.rfile.read
        read(read(2)[1])
        self.wfile.write(b"\x05\x02")
        user, password = read(read(2)[1]), read(read(1)[0])
        is_known = (user, password.decode()) == (b"me", self.server.password)
        self.wfile.write(b"\x01\x00" if is_known else b"\x01\x01")
        if not is_known:
            return None
        assert read(4) == b"\x05\x01\x00\x01"
        return f"{socket.inet_ntoa(read(4))}:{int.from_bytes(read(2))}"

    def greet_http(self):
        first, *headers = iter(lambda: self.rfile.readline().decode().strip(), "")
        if f"Proxy-Authorization: Basic {base64.b64encode(f'me:{self.server.password}'.encode()).decode()}" in headers:
            return first.split()[1]
        self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
        return None
