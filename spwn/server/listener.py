"""`spwn serve`: the panel, the API, webhooks and the Agent Tool Protocol on a loopback port."""

import asyncio
import contextlib

from pydantic import Field
from starlette.routing import Mount, Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from typing_extensions import TypedDict

from spwn.api.caller import Person
from spwn.api.operation import Lines, operation
from spwn.atp.executions import Executions
from spwn.atp.functions import Functions
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.core.webhook_secrets import secret_for_github
from spwn.server import atp, webhooks
from spwn.server.app import Command, Endpoint
from spwn.server.guard import Guard, Guarded
from spwn.server.panel import Panel
from spwn.server.routes import api_router
from spwn.server.service import Service
from spwn.server.uvicorn_server import Uvicorn, listen_on_loopback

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


class Listen(InputModel):
    port: int = Field(0, ge=0, le=65535)


class AtpAccess(TypedDict):
    url: str
    key: str


class WebhookAccess(TypedDict):
    url: str
    secret: str


class Listening(TypedDict):
    url: str
    token: str
    ticket: str | None
    atp: AtpAccess
    webhook: WebhookAccess


@operation(http="POST /listener", socket_only=True)
async def listen(params: Listen, caller: Person, service: Service) -> Lines[Listening]:
    """Opens the port for as long as the caller's connection stays open."""
    secret, project = secret_for_github(service.home, caller.env), None
    with contextlib.suppress(SpwnError):  # outside a project, the panel shows the others
        project = caller.project
        await service.store.projects.remember(project.id, project.dir)
    listener = listen_on_loopback(params.port)
    port, command = listener.getsockname()[1], Command(str(project.dir) if project else None, caller.variables)
    url, functions = f"http://127.0.0.1:{port}", Functions(project, service.projects, service.runs, lambda: caller.env)

    async def lease() -> Lines[Listening]:
        over, guard = asyncio.Event(), Guard(port)
        executions = Executions(service.launcher, service.home.cache, functions, service.settings)
        tools = atp.Atp(executions, functions)
        api = api_router("port", lambda each: Endpoint(service, each, command))
        deliveries = webhooks.Webhooks(service, webhooks.Serving(command.cwd, command.env, secret)).routes
        service.live.tasks.start(Uvicorn(_site(guard, api, tools, deliveries), over.wait).serve([listener]))
        try:
            yield [
                {
                    "url": url,
                    "token": guard.token,
                    "ticket": guard.ticket,
                    "atp": {"url": f"{url}{atp.PATH}", "key": tools.clients.key},
                    "webhook": {"url": f"{url}{webhooks.PATH}/github/", "secret": secret},
                }
            ]
            await service.lifetime.ending.wait()
        finally:
            over.set()
            executions.close()

    return lease()


def _site(guard: Guard, api: ASGIApp, tools: ASGIApp, deliveries: ASGIApp) -> ASGIApp:
    panel = Panel(guard)
    pages = Router([Route("/", panel.page), Route("/panel/{name:path}", panel.file)])
    site = Router(
        [
            # A delivery comes through a tunnel, under another host's name, and is vouched for by its signature.
            Mount(webhooks.PATH, deliveries),
            Mount(atp.PATH, Guarded(tools, guard.check_site, atp.refusal_response)),
            Mount("/api", Guarded(api, guard.check_api_request)),
            Mount("", Guarded(pages, guard.check_site)),
        ]
    )

    async def hardened(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_ON_EVERY_RESPONSE]
            await send(message)

        await site(scope, receive, send_with_headers)

    return hardened
