"""`spwn.fs`: text files inside the project."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import Field

from spwn import limits
from spwn.errors import SpwnError
from spwn.files import write_atomically
from spwn.host.calls import host_call
from spwn.host.context import Context
from spwn.models import Written

T = TypeVar("T")


class Place(Written):
    path: str = Field(min_length=1)


class Content(Place):
    text: str


@host_call("spwn.fs.read")
async def read(context: Context, given: Place) -> str:
    def read_text(path: Path) -> str:
        if path.stat().st_size > limits.PAYLOAD:
            raise limits.too_large(given.path, limits.PAYLOAD)
        if not path.is_file():  # reading a pipe would never end
            raise SpwnError("invalid", f"cannot read {given.path}: it is not a file")
        return path.read_bytes().decode("utf-8-sig")

    return await _off_the_loop("read", context, given, read_text)


@host_call("spwn.fs.write")
async def write(context: Context, given: Content) -> None:
    def write_text(path: Path) -> None:
        if path.is_dir():
            raise SpwnError("invalid", f"cannot write {given.path}: it is a folder")
        write_atomically(path, given.text.encode())

    await _off_the_loop("write", context, given, write_text)


@host_call("spwn.fs.exists")
async def exists(context: Context, given: Place) -> bool:
    return await _off_the_loop("look for", context, given, Path.exists)


def confined(root: Path, path: str) -> Path:
    """Where `path` really leads, which must be inside `root`."""
    real = Path(os.path.realpath(root / path))
    if not real.is_relative_to(root):
        raise SpwnError("denied", f"{path} is outside the project: it leads to {real}")
    return real


async def _off_the_loop(verb: str, context: Context, given: Place, action: Callable[[Path], T]) -> T:
    try:
        return await asyncio.to_thread(lambda: action(confined(context.folder, given.path)))
    except FileNotFoundError:
        raise SpwnError("not-found", f"cannot {verb} {given.path}: there is no such file") from None
    except UnicodeDecodeError:
        raise SpwnError("invalid", f"cannot {verb} {given.path}: it is not UTF-8 text") from None
    except (OSError, ValueError) as error:
        code = "denied" if isinstance(error, PermissionError) else "invalid"
        raise SpwnError(code, f"cannot {verb} {given.path}: {getattr(error, 'strerror', error)}") from None
