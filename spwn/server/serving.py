"""The server's life: from its socket being ready to its exit, when told to or when it has long been idle."""

import asyncio
import signal
import socket

from spwn.core.home import Home
from spwn.processes.child import watch_exits_without_threads
from spwn.runs import crashes
from spwn.server.app import socket_app
from spwn.server.service import Service
from spwn.server.uvicorn_server import Uvicorn


async def serve(home: Home, listener: socket.socket, *, on_demand: bool) -> None:
    watch_exits_without_threads()
    service, loop = await Service.open(home), asyncio.get_running_loop()
    await crashes.take_over(home, service.store)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, service.lifetime.ending.set)

    async def lifetime() -> None:
        # On demand, the first request resumes the runs, so that those of its project get its variables.
        loop.call_later(2 if on_demand else 0, service.resume)
        idle = asyncio.ensure_future(_end_when_idle(service) if on_demand else asyncio.Future())
        await service.lifetime.ending.wait()
        idle.cancel()
        home.socket.unlink(missing_ok=True)
        await service.wind_down()

    await Uvicorn(socket_app(service, "spwn.server.listener"), lifetime).serve([listener])
    await service.close()


async def _end_when_idle(service: Service) -> None:
    while True:
        try:
            await asyncio.wait_for(service.activity.changed(), service.settings.current.server_idle_seconds)
        except TimeoutError:
            if not (service.busy or service.lifetime.requests or service.clock.is_set):
                return service.lifetime.ending.set()
