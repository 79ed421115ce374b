"""Tells an operation who is calling, so that one function can serve both people and workflows.

`Person` is the `Caller` of an HTTP request. A workflow's is in `bridge.py`.
"""

import contextlib
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Protocol

from spwn.api.operation import Channel, Operation
from spwn.api.permit import Permit
from spwn.core.environment import OWNER, Environment
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.core.project import Project
from spwn.runs.attempt import Attempt
from spwn.runs.environments import Environments
from spwn.runs.projects import Projects
from spwn.sessions.principal import Principal


class Caller(Protocol):
    channel: Channel
    permit: Permit | None
    """None for a caller that may do everything: a person, or a workflow that declares no permissions."""
    attempt: Attempt | None
    """The attempt that is calling, or None for a person."""
    notes: list[str]
    """What the work has logged, for a caller that has no run's log to find it in."""

    @property
    def project(self) -> Project: ...

    @property
    def env(self) -> Environment: ...

    @property
    def principal(self) -> Principal: ...

    def tracking(self, operation: Operation, params: InputModel | None) -> AbstractContextManager[None]:
        """Returns a context that the dispatcher holds open while one of the caller's calls is under way."""


class Person:
    """Somebody at the CLI, in the panel or behind a client. Each request has its own `Person`.

    `cwd` and `variables` are those of the command that made the request, or on the port, those of `spwn serve`.
    `project_id` selects a project in place of the one at `cwd`.
    """

    def __init__(
        self,
        channel: Channel,
        projects: Projects,
        environments: Environments,
        cwd: str | None,
        variables: Mapping[str, str],
        project_id: str | None = None,
    ) -> None:
        self.channel = channel
        self.cwd = cwd
        self.project_at_cwd: Project | None = None
        """The server sets this if it has already found the project, which saves a second lookup."""
        self.variables = variables
        self.permit: Permit | None = None
        self.attempt: Attempt | None = None
        self.notes: list[str] = []
        self._projects = projects
        self._environments = environments
        self._project_id = project_id

    @cached_property
    def project(self) -> Project:
        if self._project_id:
            return self._projects.with_id(self._project_id)
        if self.cwd is None:
            raise SpwnError("invalid", "the request does not say which project it is about")
        return self.project_at_cwd or self._projects.around(Path(self.cwd))

    @property
    def project_id(self) -> str | None:
        """None for a command that is given outside any project."""
        try:
            return self.project.id
        except SpwnError:
            return None

    @property
    def is_in_project(self) -> bool:
        """False if the request has selected a project other than the one at `cwd`."""
        return not self._project_id or str(self.project.dir) == self.cwd

    @cached_property
    def env(self) -> Environment:
        """The environment for work that this request starts. Reloads the settings, and raises if they are invalid."""
        self._environments.reload_settings()
        if not self.is_in_project:  # the caller's variables may hold keys that are not for this project
            return self._environments.default(self.project.id)
        return self._environments.build(self.project_id, self.variables)

    @cached_property
    def principal(self) -> Principal:
        return Principal(self.project, self.env, lambda level, text: self.notes.append(self.env.mask(text)))

    def project_to_list(self, *, every: bool) -> str | None:
        """Returns the id of the project that a listing with an `--all` option covers, or None for `every` project."""
        if every:
            return None
        if self.cwd and not self._project_id and self.project_id is None:
            raise SpwnError("not-found", f"{self.cwd} is in no project: go to one, or add --all for every project")
        return self.project.id

    def as_mcp_agent(self) -> "Person":
        """Gives the caller behind `spwn mcp`. Like a process that spwn has started, it cannot give consent."""
        return Person(
            "mcp", self._projects, self._environments, self.cwd, {**self.variables, OWNER: "mcp"}, self._project_id
        )

    def tracking(self, operation: Operation, params: InputModel | None) -> AbstractContextManager[None]:
        return contextlib.nullcontext()
