"""Decides which requests may use the port of `spwn serve`.

A client sends a token, and the panel sends a cookie that it got by signing in. Any web page can make a browser send a
request to loopback, so a request's host, origin and content type are checked too.
"""

import hmac
import secrets
from collections.abc import Callable
from typing import NamedTuple

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from spwn.core.errors import SpwnError
from spwn.server.responses import error_response


class Denial(NamedTuple):
    status: int
    message: str


class Guard:
    def __init__(self, port: int) -> None:
        self.token = secrets.token_urlsafe(32)
        self.ticket: str | None = secrets.token_urlsafe(32)
        """Signs a browser in once. It goes on the browser's command line, where other users could read the token."""
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self._cookie = f"spwn-{port}", secrets.token_urlsafe(32)

    @property
    def cookie(self) -> str:
        """The `Set-Cookie` header for a browser that has signed in."""
        return f"{'='.join(self._cookie)}; Path=/; HttpOnly; SameSite=Strict"

    def check_site(self, request: Request) -> Denial | None:
        """Refuses a request that was addressed to another host, or sent by another site's page."""
        if request.headers.get("host") not in self._hosts:
            return Denial(403, "the Host header is not this server's")
        if request.headers.get("origin") not in {None, *(f"http://{host}" for host in self._hosts)}:
            return Denial(403, "requests from other origins are refused")
        return None

    def check_api_request(self, request: Request) -> Denial | None:
        if denial := self.check_site(request):
            return denial
        if not self.is_authenticated(request):
            return Denial(401, "send the token that `spwn serve` printed, as `Authorization: Bearer TOKEN`")
        return Denial(415, "a body must be sent as application/json") if _has_non_json_body(request) else None

    def sign_in(self, request: Request) -> bool:
        """Tells whether the request's query has the token or the ticket. The ticket is then used up."""
        given = request.query_params.get("token", "").strip()
        if self.ticket and matches_secret(given, self.ticket):
            self.ticket = None
            return True
        return matches_secret(given, self.token)

    def is_authenticated(self, request: Request) -> bool:
        """Tells whether the request has the token, or the cookie and comes from the panel.

        To SameSite, another port of this machine is the same site. `Sec-Fetch-Site` tells them apart.
        """
        if "authorization" in request.headers:
            return matches_secret(bearer(request), self.token)
        is_own = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin") or request.url.path == "/"
        return is_own and matches_secret(request.cookies.get(self._cookie[0], ""), self._cookie[1])


def _denial_response(denial: Denial) -> ASGIApp:
    return error_response(SpwnError("denied", denial.message), denial.status)


class Guarded:
    """An application that is reached only by the requests that `check` does not deny."""

    def __init__(
        self,
        app: ASGIApp,
        check: Callable[[Request], Denial | None],
        respond: Callable[[Denial], ASGIApp] = _denial_response,
    ) -> None:
        self._app = app
        self._check = check
        self._respond = respond

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        denial = self._check(Request(scope))
        await (self._respond(denial) if denial else self._app)(scope, receive, send)


def bearer(request: Request) -> str:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


def matches_secret(given: str, secret: str) -> bool:
    """Compares in constant time, so that timing does not reveal the secret."""
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _has_non_json_body(request: Request) -> bool:
    """Another site's page can send a form or plain text with no CORS preflight, but it cannot send JSON."""
    headers = request.headers
    has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
    return has_body and headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json"
