"""The server's life: from its socket being ready to its exit, when told to or when it has long been idle."""

import asyncio
import contextlib
import signal
import socket

from starlette.types import Receive, Scope, Send

from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.engine.typescript import TypeScript
from spwn.processes.child import watch_exits_without_threads
from spwn.runs import crashes
from spwn.server.allocator import return_freed_memory
from spwn.server.app import socket_app
from spwn.server.service import Service
from spwn.server.uvicorn_server import Uvicorn
from spwn.server.webhook_port import WebhookPort

_RELEASED_SECONDS = 1  # long enough for the next request of a command that makes several


async def serve(home: Home, typescript: TypeScript, listener: socket.socket, *, on_demand: bool) -> None:
    watch_exits_without_threads()
    service, loop = await Service.open(home, typescript), asyncio.get_running_loop()
    await crashes.take_over(home, service.store)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, service.lifetime.ending.set)

    app, port = socket_app(service, "spwn.server.listener"), WebhookPort(service)
    port.start()

    async def lifetime() -> None:
        # On demand, the first request resumes the runs, so that those of its project get its variables.
        loop.call_later(2 if on_demand else 0, service.resume)
        idle = asyncio.ensure_future(_end_when_idle(service, port) if on_demand else asyncio.Future())
        trimming = asyncio.create_task(return_freed_memory(service.activity))
        await service.lifetime.ending.wait()
        idle.cancel()
        trimming.cancel()
        home.socket.unlink(missing_ok=True)
        await port.close()
        await service.wind_down()

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        with contextlib.suppress(SpwnError):  # the commands that need the settings say what is wrong with them
            service.settings.reload()
        await app(scope, receive, send)

    await Uvicorn(answer, lifetime).serve([listener])
    await service.close()


async def _end_when_idle(service: Service, port: WebhookPort) -> None:
    """Shuts the server down once it has been idle for long enough.

    After `spwn run --once`, it does not wait for pending notifications, which it sends as it closes.
    """
    lifetime = service.lifetime
    lifetime.has_work = lambda: service.busy or service.clock.is_set or port.is_wanted or service.heartbeat.is_on
    while True:
        is_done = lifetime.is_released and not (lifetime.requests or lifetime.has_work())
        seconds = _RELEASED_SECONDS if is_done else service.settings.current.server_idle_seconds
        try:
            await asyncio.wait_for(service.activity.changed(), seconds)
        except TimeoutError:
            if not (lifetime.requests or lifetime.has_work()) and (is_done or not service.notifications.has_pending):
                return lifetime.ending.set()
