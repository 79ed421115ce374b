"""`spwn serve`: the panel and the same API on a loopback port."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncGenerator

from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spwn.errors import SpwnError
from spwn.models import Written
from spwn.server import panel, webhooks
from spwn.server.app import create_app
from spwn.server.caller import Caller
from spwn.server.guard import Guard, has_foreign_body
from spwn.server.service import Service
from spwn.server.uvicorn_server import Uvicorn

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_ON_EVERY_RESPONSE = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class Port(Written):
    port: int = Field(0, ge=0, le=65535)


async def listen(service: Service, caller: Caller) -> object:
    """It listens for as long as the caller's connection stays open."""
    port, secret = caller.given(Port).port, webhooks.secret_for(service, caller)
    about: dict[str, object] = {"env": caller.variables, "webhookSecret": secret}
    with contextlib.suppress(SpwnError):  # outside a project, the panel shows the others
        about["cwd"] = str(caller.project.dir)
        await service.store.projects.remember(caller.project.id, caller.project.dir)
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=1024)
    except OSError as error:
        raise SpwnError("conflict", f"cannot listen on port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body waits 40 ms behind its headers
    port = listener.getsockname()[1]
    site, url = _Site(service, Guard(port), about), f"http://127.0.0.1:{port}"

    async def lease() -> AsyncGenerator[list[object], None]:
        over = asyncio.Event()
        service.live.tasks.start(Uvicorn(site, over.wait).serve([listener]))
        try:
            webhook = {"url": f"{url}{webhooks.PATH}", "secret": secret}
            yield [{"url": url, "token": site.guard.token, "ticket": site.guard.ticket, "webhook": webhook}]
            await service.ending.wait()
        finally:
            over.set()

    return lease()


class _Site:
    def __init__(self, service: Service, guard: Guard, about: dict[str, object]) -> None:
        self.guard = guard
        self._api = create_app(service, on_a_port=True)
        self._panel = panel.Panel(guard)
        self._about = about

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_ON_EVERY_RESPONSE]
            await send(message)

        await self._route(Request(scope))({**scope, "spwn.caller": self._about}, receive, send_hardened)

    def _route(self, request: Request) -> ASGIApp:
        path = request.scope["path"]
        # A delivery comes through a tunnel, under another host's name, and is vouched for by its signature.
        if path.startswith(webhooks.PATH):
            return self._api
        try:
            self.guard.require_own_site(request)
        except SpwnError as error:
            return _refusal(403, error.message)
        if path == "/":
            return self._panel.page(request)
        if path.startswith(panel.FILES):
            return self._panel.file(path.removeprefix(panel.FILES))
        if not self.guard.knows(request):
            return _refusal(401, "send the token that `spwn serve` printed, as `Authorization: Bearer TOKEN`")
        return _refusal(415, "a body must be sent as application/json") if has_foreign_body(request) else self._api


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": {"code": "denied", "message": message}}, status)
