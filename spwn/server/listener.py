"""`spwn serve`: the panel, the same API and the Agent Tool Protocol on a loopback port."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncGenerator

from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spwn.atp.functions import Functions
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.server import atp, panel, webhooks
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


class Port(InputModel):
    port: int = Field(0, ge=0, le=65535)


async def listen(service: Service, caller: Caller) -> object:
    """It listens for as long as the caller's connection stays open."""
    port, secret = caller.given(Port).port, webhooks.secret_for(service, caller)
    about: dict[str, object] = {"env": caller.variables, "webhookSecret": secret}
    project = None
    with contextlib.suppress(SpwnError):  # outside a project, the panel shows the others
        project, about["cwd"] = caller.project, str(caller.project.dir)
        await service.store.projects.remember(project.id, project.dir)
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=1024)
    except OSError as error:
        raise SpwnError("conflict", f"cannot listen on port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body waits 40 ms behind its headers
    port = listener.getsockname()[1]
    url, functions = f"http://127.0.0.1:{port}", Functions(project, service.projects, service.runs, lambda: caller.env)

    async def lease() -> AsyncGenerator[list[object], None]:
        over, tools = asyncio.Event(), atp.Atp(service, functions)
        site = _Site(service, Guard(port), tools, about)
        service.live.tasks.start(Uvicorn(site, over.wait).serve([listener]))
        try:
            webhook = {"url": f"{url}{webhooks.PATH}", "secret": secret}
            keys = {"token": site.guard.token, "ticket": site.guard.ticket}
            yield [
                {"url": url, **keys, "atp": {"url": f"{url}{atp.PATH}", "key": tools.clients.key}, "webhook": webhook}
            ]
            await service.ending.wait()
        finally:
            over.set()
            tools.executions.close()

    return lease()


class _Site:
    def __init__(self, service: Service, guard: Guard, tools: atp.Atp, about: dict[str, object]) -> None:
        self.guard = guard
        self._api = create_app(service, on_a_port=True)
        self._panel = panel.Panel(guard)
        self._tools = tools
        self._about = about

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_ON_EVERY_RESPONSE]
            await send(message)

        await self._route(Request(scope))({**scope, "spwn.caller": self._about}, receive, send_hardened)

    def _route(self, request: Request) -> ASGIApp:
        path = request.scope["path"]
        is_atp = path.startswith(f"{atp.PATH}/")
        # A delivery comes through a tunnel, under another host's name, and is vouched for by its signature.
        if path.startswith(webhooks.PATH):
            return self._api
        try:
            self.guard.require_own_site(request)
        except SpwnError as error:
            return JSONResponse({"error": error.message}, 403) if is_atp else _refusal(403, error.message)
        if is_atp:
            return self._tools
        if path == "/":
            return self._panel.page(request)
        if path.startswith(panel.FILES):
            return self._panel.file(path.removeprefix(panel.FILES))
        if not self.guard.knows(request):
            return _refusal(401, "send the token that `spwn serve` printed, as `Authorization: Bearer TOKEN`")
        return _refusal(415, "a body must be sent as application/json") if has_foreign_body(request) else self._api


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": {"code": "denied", "message": message}}, status)
