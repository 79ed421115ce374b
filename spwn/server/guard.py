"""Who may use the port. Any web page can have a browser send a request to loopback, so a token is not enough."""

import hmac
import secrets

from starlette.requests import Request

from spwn.core.errors import SpwnError


class Guard:
    def __init__(self, port: int) -> None:
        self.token = secrets.token_urlsafe(32)
        self.ticket: str | None = secrets.token_urlsafe(32)
        """Signs a browser in, once. The token is not put on a browser's command line, where other users can read it."""
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self._cookie = f"spwn-{port}", secrets.token_urlsafe(32)

    @property
    def cookie(self) -> str:
        return f"{'='.join(self._cookie)}; Path=/; HttpOnly; SameSite=Strict"

    def require_own_site(self, request: Request) -> None:
        if request.headers.get("host") not in self._hosts:
            raise SpwnError("denied", "the Host header is not this server's")
        if request.headers.get("origin") not in {None, *(f"http://{host}" for host in self._hosts)}:
            raise SpwnError("denied", "requests from other origins are refused")

    def signs_in(self, request: Request) -> bool:
        given = request.query_params.get("token", "").strip()
        if self.ticket and is_same(given, self.ticket):
            self.ticket = None
            return True
        return is_same(given, self.token)

    def knows(self, request: Request) -> bool:
        """To SameSite, another port of this machine is the same site. `Sec-Fetch-Site` tells them apart."""
        if "authorization" in request.headers:
            return is_same(bearer(request), self.token)
        is_own = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin") or request.url.path == "/"
        return is_own and is_same(request.cookies.get(self._cookie[0], ""), self._cookie[1])


def bearer(request: Request) -> str:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


def is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def has_foreign_body(request: Request) -> bool:
    """A page elsewhere can send a form or plain text without asking first, and cannot send JSON."""
    headers = request.headers
    has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
    return has_body and headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json"
