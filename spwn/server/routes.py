"""Builds the routes under `/api` from the operations' declarations."""

import functools
from collections.abc import Callable, Sequence

from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from spwn.api.operation import Channel, Operation, operations_in
from spwn.api.operations import MODULES_WITH_ROUTES
from spwn.core.errors import SpwnError
from spwn.server.responses import error_response


def api_router(channel: Channel, endpoint: Callable[[Operation], ASGIApp], more: Sequence[str] = ()) -> ASGIApp:
    """Gives the routes that `channel` offers, from `spwn.api.operations` and then from the modules in `more`."""
    app: ASGIApp = _no_route
    for module in reversed((*MODULES_WITH_ROUTES, *more)):
        app = _ModuleRouter(module, channel, endpoint, app)
    return app


class _ModuleRouter:
    """Serves one module's routes. It imports the module when a request first gets this far, to keep the start short."""

    def __init__(self, module: str, channel: Channel, endpoint: Callable[[Operation], ASGIApp], rest: ASGIApp) -> None:
        self._module = module
        self._channel = channel
        self._endpoint = endpoint
        self._rest = rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    @functools.cached_property
    def _router(self) -> Router:
        routes = [
            Route(each.route.path, self._endpoint(each), methods=[each.route.method])
            for each in operations_in(self._module)
            if each.route and self._channel in each.channels
        ]
        return Router(routes, redirect_slashes=False, default=self._rest)


async def _no_route(scope: Scope, receive: Receive, send: Send) -> None:
    error = SpwnError("not-found", f"there is no route {scope['method']} {scope['path']}")
    await error_response(error)(scope, receive, send)
