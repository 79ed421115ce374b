"""One request: who made it, from which project, and with what."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from starlette.requests import Request

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel, parse
from spwn.core.project import Project
from spwn.server.service import Service
from spwn.sessions.principal import Principal

W = TypeVar("W", bound=InputModel)


class Caller:
    """The `Spwn-Caller` header is JSON: `{version, cwd, env}`."""

    def __init__(self, service: Service, request: Request, body: bytes) -> None:
        """On a port, the header is ignored: `listener.py` says who the caller is."""
        header = request.headers.get("spwn-caller", "{}")
        self.about: dict[str, Any] = request.scope.get("spwn.caller") or json.loads(header)
        self.version: str | None = self.about.get("version")
        self.variables: dict[str, str] = self.about.get("env", {})
        self.request = request
        self.body = body
        self.notes: list[str] = []
        """What the work had to say, for a caller that has no run's log to find it in."""
        self._cwd: str | None = self.about.get("cwd")
        self._service = service
        self._query = dict(request.query_params)
        self._named: str | None = self._query.pop("project", None)

    def given(self, model: type[W]) -> W:
        """The path's parameters, the query and the body, as one."""
        try:
            given = {**self._query, **json.loads(self.body or "{}"), **self.request.path_params}
        except (ValueError, TypeError, RecursionError):
            raise SpwnError("invalid", "the request's body is not a JSON object") from None
        return parse(model, given, "the request")

    @cached_property
    def project(self) -> Project:
        """The one that `?project=ID` names, or else the caller's own."""
        if self._named:
            return self._service.projects.with_id(self._named)
        if self._cwd is None:
            raise SpwnError("invalid", "the request does not say which project it is about")
        return self._service.projects.around(Path(self._cwd))

    @property
    def is_in_project(self) -> bool:
        return not self._named or str(self.project.dir) == self._cwd

    @cached_property
    def env(self) -> Environment:
        """For work that is about to start, which is when a change to the settings is noticed."""
        self._service.settings.reload()
        if not self.is_in_project:  # one project's keys are not another's
            return self._service.projects.unattended_environment(self.project, {})
        return self._service.projects.environment(self.variables)

    @cached_property
    def principal(self) -> Principal:
        return Principal(self.project, self.env, lambda level, text: self.notes.append(self.env.mask(text)))
