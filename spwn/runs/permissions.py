"""This module validates `meta.permissions`, which says what a workflow needs. `spwn/api/permit.py` enforces it."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, StrictBool, field_validator

from spwn.core import globs
from spwn.core.errors import SpwnError
from spwn.core.files import real_path
from spwn.core.models import AlsoAccepts, InputModel

EVERYTHING = "*"
_OR_ALL = AlsoAccepts("boolean")


def _boolean_as_list(everything: str) -> BeforeValidator:
    """Returns a validator that takes `true` as `[everything]`, and `false` as an empty list."""
    return BeforeValidator(lambda given: [everything] if given is True else [] if given is False else given)


def _port_of(host: str) -> int:
    port = host.rpartition(":")[2]
    return int(port) if ":" in host and port.isdecimal() else 0


class Files(InputModel):
    read: Annotated[list[str], _boolean_as_list("**"), _OR_ALL] = Field(default_factory=list)
    write: Annotated[list[str], _boolean_as_list("**"), _OR_ALL] = Field(default_factory=list)

    @field_validator("read", "write")
    @classmethod
    def _are_inside(cls, given: list[str]) -> list[str]:
        for pattern in given:
            if pattern.removeprefix("!").startswith(("/", "~/", "../")):
                raise ValueError(f"'{pattern}' can match nothing: patterns are relative to the project, and inside it")
        return given

    @field_validator("read", "write")
    @classmethod
    def _are_bounded(cls, given: list[str]) -> list[str]:
        try:
            globs.require_bounded(given)
        except SpwnError as error:
            raise ValueError(error.message) from None
        return given


class Permissions(InputModel):
    """A program or an agent that the workflow starts is not confined by these."""

    exec: Annotated[list[str], _boolean_as_list(EVERYTHING), _OR_ALL] = Field(default_factory=list)
    """Programs, by name or by path. `spwn.sh` needs "sh", which is as good as `true`."""
    fetch: Annotated[list[str], _boolean_as_list(EVERYTHING), _OR_ALL] = Field(default_factory=list)
    """Hosts, as in "example.com", "*.example.com" or "localhost:3000". Each redirect is checked too."""
    fs: Annotated[Files, _OR_ALL] = Field(default_factory=Files)
    """Patterns for `spwn.fs`, with links resolved. `.spwn/` and `.git/` are never writable."""
    github: Literal["read", "write", False] | None = None
    """`session.push` needs "write"."""
    sessions: StrictBool = False
    """`spwn.sessions`, `spwn.agents` and `spwn.on`."""
    projects: Annotated[list[str], _boolean_as_list(EVERYTHING), _OR_ALL] = Field(default_factory=list)
    """The other projects that it may work in, by their paths, as in "../api". Each must be allowed too."""

    @field_validator("fs", mode="before")
    @classmethod
    def _all_or_nothing(cls, given: Any) -> Any:
        return {"read": given, "write": given} if isinstance(given, bool) else given

    @field_validator("fetch")
    @classmethod
    def _are_hosts(cls, given: list[str]) -> list[str]:
        for host in given:
            if not re.fullmatch(r"\*|((\*\.)?[\w.-]+|\[[\da-fA-F:]+])(:\d{1,5})?", host) or _port_of(host) > 65535:
                raise ValueError(f"'{host}' is not a host, such as example.com, *.example.com or localhost:3000")
        return given

    def in_words(self) -> list[str]:
        """Returns a phrase for each thing that is permitted, such as "runs git", to show to a person."""

        def names(listed: list[str], everything: str) -> str:
            return everything if EVERYTHING in listed else ", ".join(listed)

        said = [
            self.exec and f"runs {names(self.exec, 'any program')}",
            self.fetch and f"fetches from {names(self.fetch, 'any host')}",
            self.fs.read and f"reads {', '.join(self.fs.read)}",
            self.fs.write and f"writes {', '.join(self.fs.write)}",
            self.github and ("reads GitHub" if self.github == "read" else "writes to GitHub"),
            self.sessions and "starts agents",
            self.projects and f"works in {names(self.projects, 'any allowed project')}",
        ]
        return [str(each) for each in said if each]


class Grant(NamedTuple):
    """A grant is the permissions that one workflow declares. A child run is held to its ancestors' as well."""

    permissions: Permissions
    project: Path
    """The folder of that workflow's project, which the paths in `projects` start from."""
    ancestor: str | None = None
    """That workflow's name, unless it is the run's own."""

    def lists_project(self, folder: Path) -> bool:
        listed = self.permissions.projects
        return EVERYTHING in listed or folder in (folder_named(each, self.project) for each in (".", *listed))


def folder_named(path: str, start: Path) -> Path:
    """Gives where a path really leads. It may begin with `~/`, or be relative to `start`."""
    return real_path(Path(path).expanduser() if path.startswith("~/") else start / path)
