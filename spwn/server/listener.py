"""`spwn serve`: the same API on a loopback port, for one project, behind a token.

Any web page can make a browser send a request to loopback, so a token alone is not the whole guard.
"""

import asyncio
import hmac
import json
import secrets
import socket
from collections.abc import AsyncGenerator

from pydantic import Field
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from spwn.errors import SpwnError
from spwn.models import Written
from spwn.server import webhooks
from spwn.server.caller import Caller
from spwn.server.service import Service
from spwn.server.uvicorn_server import Uvicorn


class Port(Written):
    port: int = Field(0, ge=0, le=65535)


async def listen(service: Service, caller: Caller) -> object:
    """It listens for as long as the caller's connection stays open."""
    from spwn.server.app import create_app

    port, about = caller.given(Port).port, {"cwd": str(caller.project.dir), "env": caller.variables}
    secret = webhooks.secret_for(service, caller)
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=1024)
    except OSError as error:
        raise SpwnError("conflict", f"cannot listen on port {port}: {error.strerror}") from None
    port, token = listener.getsockname()[1], secrets.token_urlsafe(32)
    guard = _Guard(create_app(service, on_a_port=True), port, token, {**about, "webhookSecret": secret})
    url = f"http://127.0.0.1:{port}"

    async def lease() -> AsyncGenerator[list[object], None]:
        over = asyncio.Event()
        service.live.tasks.start(Uvicorn(guard, over.wait).serve([listener]))
        try:
            yield [{"url": url, "token": token, "webhook": {"url": f"{url}{webhooks.PATH}", "secret": secret}}]
            await service.ending.wait()
        finally:
            over.set()

    return lease()


class _Guard:
    def __init__(self, app: ASGIApp, port: int, token: str, about: dict[str, object]) -> None:
        self._app = app
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self._authorization = f"Bearer {token}".encode()
        self._about = about

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A delivery comes through a tunnel, under another host's name, and is vouched for by its signature.
        refusal = None if scope["path"].startswith(webhooks.PATH) else self._refusal(Headers(scope=scope))
        if refusal is None:
            return await self._app({**scope, "spwn.caller": self._about}, receive, send)
        body = json.dumps({"error": {"code": "denied", "message": refusal[1]}})
        return await Response(body, refusal[0], media_type="application/json")(scope, receive, send)

    def _refusal(self, headers: Headers) -> tuple[int, str] | None:
        if headers.get("host") not in self._hosts:
            return 403, "the Host header is not this server's"
        if "origin" in headers and headers["origin"] not in {f"http://{host}" for host in self._hosts}:
            return 403, "requests from other origins are refused"
        if not hmac.compare_digest(headers.get("authorization", "").encode("latin-1"), self._authorization):
            return 401, "send the token that `spwn serve` printed, as `Authorization: Bearer TOKEN`"
        has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
        if has_body and headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return 415, "a body must be sent as application/json"
        return None
