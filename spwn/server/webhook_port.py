"""Keeps the loopback port that `[webhooks] port` names open, for webhooks and nothing else."""

import asyncio
import contextlib
import socket

from starlette.routing import Mount, Router

from spwn.core.errors import SpwnError
from spwn.core.waiting import Tasks
from spwn.server.service import Service
from spwn.server.uvicorn_server import Uvicorn, listen_on_loopback
from spwn.store.inbox import MACHINE

_RETRY_SECONDS = 2
_TROUBLE = "webhook-port"


class WebhookPort:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._port: int | None = None
        self._unwanted = asyncio.Event()
        self._tasks = Tasks()

    @property
    def is_wanted(self) -> bool:
        return self._port is not None

    def start(self) -> None:
        self._service.settings.listeners.append(self._follow_settings)
        self._switch_to(self._service.settings.current.webhooks.port)

    async def close(self) -> None:
        self._service.settings.listeners.remove(self._follow_settings)
        self._unwanted.set()
        await self._tasks.finish()

    def _follow_settings(self) -> None:
        if (port := self._service.settings.current.webhooks.port) != self._port:
            self._switch_to(port)

    def _switch_to(self, port: int | None) -> None:
        self._unwanted.set()
        self._port, self._unwanted = port, asyncio.Event()
        self._tasks.start(self._keep_open(port, self._unwanted))

    async def _keep_open(self, port: int | None, unwanted: asyncio.Event) -> None:
        listener = await self._once_free(port, unwanted) if port else None
        if listener or not port:
            with contextlib.suppress(SpwnError):  # a full disk must not keep the port shut
                await self._service.store.inbox.end_trouble(MACHINE, _TROUBLE)
        if listener:
            from spwn.server import webhooks

            routes = [Mount(webhooks.PATH, webhooks.Webhooks(self._service).routes)]
            app = Router(routes, redirect_slashes=False, default=webhooks.no_webhook)
            await Uvicorn(app, unwanted.wait).serve([listener])

    async def _once_free(self, port: int, unwanted: asyncio.Event) -> socket.socket | None:
        while not unwanted.is_set():
            try:
                return listen_on_loopback(port)
            except SpwnError as error:
                said = f"no webhook is being taken: spwn {error.message}. Free it, or change [webhooks] port"
                with contextlib.suppress(SpwnError):
                    await self._service.store.inbox.report_trouble(MACHINE, _TROUBLE, said)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(unwanted.wait(), _RETRY_SECONDS)
        return None
