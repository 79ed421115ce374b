"""This module calls ICU's C API, which is stable from one release of ICU to the next.

`icu4py` ships ICU in its wheels, but wraps few of its functions. The rest are reached through its extension, by ctypes.

Every call keeps the GIL, so sandboxes can share an ICU object. An argument that comes from JavaScript must be passed
through `utf16`, `str.encode`, a ctypes type or a table, since ctypes would take a number for a pointer.
"""

import ctypes
import functools
import weakref
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_void_p
from typing import Any

import icu4py.messageformat

from spwn.core.errors import SpwnError

_BUFFER_OVERFLOW = 15
_USUAL_LENGTH = 128
_library = ctypes.PyDLL(icu4py.messageformat.__file__)

Field = tuple[int, int, int]
"""A field is ICU's number for a kind of part of a formatted text, and where that part starts and ends."""


@functools.cache
def function(name: str, returns: Any = c_int) -> Any:
    """Returns one of ICU's functions. It is called directly only if it reports no status."""
    found = _library[f"{name}_{icu4py.icu_version_info[0]}"]
    found.restype = returns
    return found


def call(name: str, *arguments: object, returns: Any = c_int) -> Any:
    """Calls a function whose last parameter is its status, and raises if that is an error."""
    status = c_int()
    result = function(name, returns)(*arguments, byref(status))
    _check(name, status.value)
    return result


class Handle:
    """A handle owns the object that the function `opener` makes, and closes it when it is itself collected."""

    def __init__(self, opener: str, *arguments: object, closer: str = "") -> None:
        self._as_parameter_ = c_void_p(call(opener, *arguments, returns=c_void_p))
        close = function(closer or f"{opener.partition('_')[0]}_close", None)
        # Do not close it at exit, when a sandbox's thread may still be using it.
        weakref.finalize(self, close, self._as_parameter_).atexit = False


def utf16(text: str) -> tuple[bytes, int]:
    """Returns the two arguments that ICU takes a text as."""
    data = text.encode("utf-16-le", "surrogatepass")
    return data + b"\0\0", len(data) // 2


def text_from(name: str, *arguments: object, after: tuple[object, ...] = ()) -> str:
    """Calls a function that writes UTF-16. Its buffer and that buffer's size go between `arguments` and `after`."""
    return _written_by(name, arguments, after, 2).decode("utf-16-le", "surrogatepass")


def ascii_from(name: str, *arguments: object, after: tuple[object, ...] = ()) -> str:
    """Does what `text_from` does, for a function that writes an identifier."""
    return _written_by(name, arguments, after, 1).decode()


def names_from(opener: str, *arguments: object) -> Iterator[str]:
    """Yields the members of the enumeration that a function opens."""
    names = Handle(opener, *arguments, closer="uenum_close")
    while name := call("uenum_next", names, None, returns=c_char_p):
        yield name.decode()


def fields_in(positions: Handle) -> list[Field]:
    """Reads the fields that a formatter has noted in a `ufieldpositer`."""
    fields, start, end = [], c_int(), c_int()
    while (kind := function("ufieldpositer_next")(positions, byref(start), byref(end))) >= 0:
        fields.append((kind, start.value, end.value))
    return fields


def _written_by(name: str, before: tuple[object, ...], after: tuple[object, ...], unit_bytes: int) -> bytes:
    room = _USUAL_LENGTH
    while True:
        buffer, status = ctypes.create_string_buffer(room * unit_bytes), c_int()
        length = function(name)(*before, buffer, room, *after, byref(status))
        if status.value != _BUFFER_OVERFLOW or length < room:
            _check(name, status.value)
            return buffer.raw[: length * unit_bytes]
        room = length + 1


def _check(name: str, status: int) -> None:
    if status > 0:  # those below zero are warnings
        raise SpwnError("invalid", f"{name} failed with {function('u_errorName', c_char_p)(status).decode()}")
