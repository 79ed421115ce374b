"""Serves the panel's files, from `panel/`. They hold no data: the page gets all of that from the API."""

from starlette.requests import Request
from starlette.responses import Response

from spwn.core import bundled
from spwn.server.guard import Guard

_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class Panel:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._files = {
            path.relative_to(bundled.PANEL).as_posix(): (path.read_bytes(), _TYPES[path.suffix])
            for path in bundled.PANEL.rglob("*")
            if path.suffix in _TYPES
        }

    async def page(self, request: Request) -> Response:
        """Serves the panel to a browser that has signed in or is doing so, and the sign-in form to any other."""
        if self._guard.sign_in(request):
            return self._response("index.html", headers={"set-cookie": self._guard.cookie})
        if self._guard.is_authenticated(request):
            return self._response("index.html")
        page = self._files["sign-in.html"][0]
        if "token" in request.query_params:  # a wrong one, so the form shows its error
            page = page.replace(b'role="alert" hidden', b'role="alert"')
        return Response(page, 401, media_type="text/html")

    async def file(self, request: Request) -> Response:
        return self._response(request.path_params["name"])

    def _response(self, name: str, headers: dict[str, str] | None = None) -> Response:
        if name not in self._files:
            return Response("There is no such file.", 404, media_type="text/plain")
        content, media_type = self._files[name]
        return Response(content, 200, headers, media_type)
