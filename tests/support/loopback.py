"""An HTTP server on loopback that records what it is asked."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    """`body` is bytes, a generator of bytes, or a JSON value. With no status, the server hangs up."""

    status: int | None = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


class Loopback:
    """`routes` maps "METHOD /path" to a `Reply`, or to a function from the `Request` to one.

    With `tls`, which is a server's `SSLContext`, it speaks HTTPS.
    """

    def __init__(self, routes=None, tls=None):
        self.routes = routes or {}
        self.requests = []
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        route = self.routes.get(f"{request.method} {request.path}", Reply(404, {"message": "Not Found"}))
        return route(request) if callable(route) else route


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def serve(self):
        address = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, address.path, dict(parse_qsl(address.query)), headers, body)
        self.server.owner.requests.append(request)
        reply = self.server.owner.answer(request)
        if reply.status is None:
            return
        chunks, headers = reply.body, reply.headers
        if isinstance(chunks, dict | list):
            chunks, headers = json.dumps(chunks).encode(), {"content-type": "application/json", **headers}
        if isinstance(chunks, bytes):
            chunks, headers = [chunks], {**headers, "content-length": len(chunks)}
        with contextlib.suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve
