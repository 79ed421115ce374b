"""How the Python client makes a request, and turns its JSON into dataclasses and its errors into `ClientError`."""

import contextlib
import dataclasses
import functools
import types
from collections.abc import Iterator
from typing import Any, Literal, Protocol, TypeVar, Union, get_args, get_origin, overload

from spwn.core.errors import SpwnError

T = TypeVar("T")


class ClientError(Exception):
    """A call was refused or has failed. `docs/client.md` lists the codes."""

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.details = details
        """The error's other fields, such as a conflict's `files` or a checked turn's `report`, as JSON."""


class Server(Protocol):
    def request(self, method: str, path: str, /, **given: object) -> Any: ...

    def stream(self, method: str, path: str, /, **given: object) -> Iterator[dict[str, Any]]: ...


def call(server: Server, method: str, path: str, /, **given: object) -> Any:
    with translated_errors():
        return server.request(method, path, **given)


@contextlib.contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except SpwnError as error:
        details = dict(error.details)
        raise ClientError(str(details.pop("reason", error.code)), error.message, **details) from None
    except TypeError as error:  # from json.dumps
        raise ClientError("invalid", str(error)) from None


@overload
def from_json(kind: type[T], value: Any) -> T: ...
@overload
def from_json(kind: object, value: Any) -> Any: ...
def from_json(kind: Any, value: Any) -> Any:
    """Gives `value` as a `kind`: a dataclass, or a list or a union of them. Any other value stays as it is."""
    if value is not None and get_origin(kind) in (Union, types.UnionType):
        return from_json(next((each for each in get_args(kind) if _fits(each, value)), Any), value)
    if value is not None and get_origin(kind) is list:
        return [from_json(get_args(kind)[0], each) for each in value]
    if value is not None and isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: from_json(inner, value[key]) for name, key, inner in _fields(kind) if key in value})
    return value


def to_json(value: Any) -> Any:
    """Undoes `from_json`, for an answer that is passed back to the server."""
    if dataclasses.is_dataclass(value):
        return {key: to_json(getattr(value, name)) for name, key, _ in _fields(type(value))}
    return list(map(to_json, value)) if isinstance(value, list) else value


@functools.cache
def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def _fields(kind: Any) -> list[tuple[str, str, Any]]:
    """Gives each field of a dataclass: its name, its name in JSON and its type."""
    return [(field.name, camel_case(field.name), field.type) for field in dataclasses.fields(kind)]


def _fits(kind: Any, value: Any) -> bool:
    """Tells whether `value` is of `kind`, one member of a union. Dataclasses are told apart by their literal fields."""
    if not dataclasses.is_dataclass(kind):
        return get_origin(kind) is list
    return all(value.get(key) in get_args(inner) for _, key, inner in _fields(kind) if get_origin(inner) is Literal)
