"""One request: who made it, from which project, and with what."""

import json
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from starlette.requests import Request

from spwn.environment import Environment
from spwn.errors import SpwnError
from spwn.models import Written, parse
from spwn.project import Project
from spwn.server.service import Service
from spwn.sessions.sponsor import Sponsor

W = TypeVar("W", bound=Written)


class Caller:
    """The `Spwn-Caller` header is JSON: `{version, cwd, env}`."""

    def __init__(self, service: Service, request: Request, body: bytes) -> None:
        about = json.loads(request.headers.get("spwn-caller", "{}"))
        self.version: str | None = about.get("version")
        self.variables: dict[str, str] = about.get("env", {})
        self.notes: list[str] = []
        """What the work had to say, for a caller that has no run's log to find it in."""
        self._cwd: str | None = about.get("cwd")
        self._service = service
        self._given = {**request.query_params, **(json.loads(body) if body else {}), **request.path_params}

    def given(self, model: type[W]) -> W:
        """The path's parameters, the query and the body, as one."""
        return parse(model, self._given, "the request")

    @cached_property
    def project(self) -> Project:
        if self._cwd is None:
            raise SpwnError("invalid", "the request does not say which folder it is about")
        return self._service.projects.around(Path(self._cwd))

    @cached_property
    def env(self) -> Environment:
        """For work that is about to start, which is when a change to the settings is noticed."""
        self._service.settings.reload()
        return self._service.projects.environment(self.variables)

    @cached_property
    def sponsor(self) -> Sponsor:
        return Sponsor(self.project, self.env, lambda level, text: self.notes.append(self.env.mask(text)))
