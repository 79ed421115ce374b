"""How an operation is declared.

An operation is an async function under `@operation`. Its annotations say what it takes and gives:

- The parameter `params` is an `InputModel`, which validates what the caller sent.
- Every other parameter is filled in by its type. That is the `Caller` or its `Project`, `Environment`, `Principal` or
  `Attempt`, the `Session` that the call names, or one of the parts that `spwn/server/service.py` provides. So a
  signature lists all that the operation can touch.
- The result is JSON, typed by a `TypedDict`. Over HTTP it can also be `Lines`.

The docstring of an operation with a route is written for users: it goes into `docs/http.md` and the OpenAPI document.
"""

import functools
import importlib
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar, get_type_hints

from pydantic import Field

from spwn.api.permit import Permit
from spwn.core.models import InputModel
from spwn.sessions.session import Session

Line = TypeVar("Line")
Result = TypeVar("Result")

Channel = Literal["workflow", "socket", "port", "mcp"]
Needs = Callable[[Permit, Any], None]
"""A permission check. It gets a workflow's permit and the call's parameters, and raises `denied` to refuse."""
Lines = AsyncGenerator[list[Line], None]
"""A streamed answer, in batches. HTTP sends each value as one line of JSON."""
LINES_TYPE = "application/x-ndjson"


@dataclass(frozen=True)
class Followed(Generic[Result, Line]):
    """The answer of an operation that can be followed: a workflow gets `result`, and an HTTP caller `lines`."""

    result: Result
    lines: Lines[Line]


class Only:
    """In `Annotated`, this marks a parameter that only callers on these channels may give."""

    def __init__(self, *channels: Channel) -> None:
        self.channels = channels


WORKFLOWS_ONLY, HTTP_ONLY = Only("workflow"), Only("socket", "port")


class SessionRef(InputModel):
    """The base of the parameters of every operation that takes a `Session`."""

    session: str = Field(min_length=1)
    """The session's id, or the start of it."""


class AnySessionRef(SessionRef):
    """This may also name a session of a repository that was in the project's folder before it."""


class InRepo(InputModel):
    """The base of the parameters of every operation that can be done in another project."""

    repo: Annotated[str | None, WORKFLOWS_ONLY] = None
    """The path of another allowed project, to work in."""


class Route(NamedTuple):
    method: str
    path: str
    """In Starlette's form, under `/api`."""


@dataclass(frozen=True)
class Operation:
    function: Callable[..., Awaitable[Any]]
    workflow: str | None
    route: Route | None
    channels: frozenset[Channel]
    needs: Needs | None
    has_effects: Callable[[Any], bool]
    waiting: Callable[[Any], str] | None
    ends_on_hang_up: bool
    for_newer_clients: bool
    mcp: str | None

    @functools.cached_property
    def parameters(self) -> dict[str, type]:
        """The type of each of the function's parameters, by name."""
        return {name: kind for name, kind in get_type_hints(self.function).items() if name != "return"}

    @functools.cached_property
    def params(self) -> type[InputModel] | None:
        """The model of what a caller sends, or None if the operation takes nothing."""
        return self.parameters.get("params", SessionRef if Session in self.parameters.values() else None)

    @property
    def result(self) -> Any:
        """The function's return annotation."""
        return get_type_hints(self.function, include_extras=True)["return"]


def operation(
    *,
    workflow: str | None = None,
    http: str | None = None,
    socket_only: bool = False,
    needs: Needs | None = None,
    effects: bool | Callable[[Any], bool] = False,
    waiting: Callable[[Any], str] | None = None,
    ends_on_hang_up: bool = False,
    for_newer_clients: bool = False,
    mcp: str | None = None,
) -> Callable[[Callable[..., Awaitable[Any]]], Operation]:
    """Declares an operation.

    Args:
        workflow: The name that a workflow calls it by, as errors show it. Without one, workflows cannot call it.
        http: Its method and path, as in "GET /runs". Without one, it has no route.
        socket_only: Its route is kept off the port of `spwn serve`.
        needs: Its check against `meta.permissions`. Whatever a workflow can call must have one, if only `anyone`.
        effects: Calling it again would do something twice, so an event workflow must call it in a step.
        waiting: Says, from the parameters, what a run that has called it is waiting for.
        ends_on_hang_up: It is cancelled if its HTTP caller goes away. Any other operation is finished regardless.
        for_newer_clients: A command from a newer release may call it without replacing this server.
        mcp: Its name as a tool of `spwn mcp`. Without one, a person's own agent cannot call it.
    """
    if workflow and not needs:
        raise TypeError(f"{workflow} must say what permission it needs")
    offered: dict[Channel, object] = {
        "workflow": workflow,
        "socket": http,
        "port": http and not socket_only,
        "mcp": mcp,
    }
    return lambda function: Operation(
        function=function,
        workflow=workflow,
        route=Route(*http.split()) if http else None,
        channels=frozenset(channel for channel, is_offered in offered.items() if is_offered),
        needs=needs,
        has_effects=effects if callable(effects) else lambda params: effects,
        waiting=waiting,
        ends_on_hang_up=ends_on_hang_up,
        for_newer_clients=for_newer_clients,
        mcp=mcp,
    )


def anyone(permit: Permit, params: object) -> None:
    """The `needs` of an operation that every workflow may call."""


def sessions_permission(permit: Permit, params: object) -> None:
    permit.sessions()


def operations_in(module: str) -> list[Operation]:
    return [each for each in vars(importlib.import_module(module)).values() if isinstance(each, Operation)]


@functools.cache
def withheld_from(channel: Channel, model: type[InputModel]) -> dict[str, str]:
    """Gives the parameters that callers on `channel` may not give: each field's name, with its name in JSON."""
    return {
        name: field.alias or name
        for name, field in model.model_fields.items()
        if any(isinstance(mark, Only) and channel not in mark.channels for mark in field.metadata)
    }
