"""`spwn.fs`: text files inside the project."""

import asyncio
import contextlib
import functools
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import Field

from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.files import confined, matching, write_atomically
from spwn.core.models import InputModel
from spwn.host.calls import host_call
from spwn.host.context import Context

T = TypeVar("T")


class Place(InputModel):
    path: str = Field(min_length=1)


class Pattern(InputModel):
    pattern: str = Field(min_length=1)


class Content(Place):
    text: str


@host_call("spwn.fs.read", needs=lambda permit, given: permit.read(given.path))
async def read(context: Context, given: Place) -> str:
    def read_text(path: Path) -> str:
        if path.stat().st_size > limits.PAYLOAD:
            raise limits.too_large(given.path, limits.PAYLOAD)
        if not path.is_file():  # reading a pipe would never end
            raise SpwnError("invalid", f"cannot read {given.path}: it is not a file")
        return path.read_bytes().decode("utf-8-sig")

    return await _off_the_loop("read", context, given, read_text)


@host_call("spwn.fs.write", needs=lambda permit, given: permit.write(given.path), effects=True)
async def write(context: Context, given: Content) -> None:
    def write_text(path: Path) -> None:
        if path.is_dir() or given.path.endswith("/"):
            raise SpwnError("invalid", f"cannot write {given.path}: it is a folder")
        write_atomically(path, given.text.encode())

    await _off_the_loop("write", context, given, write_text)


@host_call("spwn.fs.exists", needs=lambda permit, given: permit.look_for(given.path))
async def exists(context: Context, given: Place) -> bool:
    return await _off_the_loop("look for", context, given, Path.exists)


@host_call("spwn.fs.glob", needs=lambda permit, given: permit.list_files())
async def glob(context: Context, given: Pattern) -> list[str]:
    root, pattern = context.folder, given.pattern.removeprefix(f"{context.folder}/")
    if pattern.startswith("/") or ".." in pattern.split("/"):
        raise SpwnError("denied", f"{given.pattern} is outside the project")

    @functools.cache
    def look_at(folder: str) -> tuple[str, set[str]]:
        """Where it really is, and the links in it."""
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            return os.path.realpath(folder), {entry.name for entry in entries if entry.is_symlink()}
        return "", set()  # it has just gone

    def is_visible(path: str) -> bool:
        """In plain strings, since a `Path` for each of 50,000 files takes ten times as long as finding them."""
        folder, _, name = f"{root}/{path}".rpartition("/")
        real_folder, links = look_at(folder)
        real = os.path.realpath(f"{folder}/{name}") if name in links else f"{real_folder}/{name}"
        inside = real.removeprefix(f"{root}/")
        return inside != real and (not context.permit or context.permit.matches("read", inside))

    def files() -> list[str]:
        return sorted(path.removeprefix("./") for path in matching(pattern, root, folders=False) if is_visible(path))

    return await asyncio.to_thread(files)


@host_call("spwn.fs.remove", needs=lambda permit, given: permit.remove(given.path), effects=True)
async def remove(context: Context, given: Place) -> None:
    """A link is removed itself, so it is the folder that holds it that must be inside."""
    folder, name = os.path.split(given.path.rstrip("/"))

    def remove_from(parent: Path) -> None:
        path = parent / name
        if name in ("", ".", "..") or ".git" in path.relative_to(context.folder).parts:
            raise SpwnError("denied", f"will not remove {given.path}")
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    await _off_the_loop("remove from", context, Place(path=folder or "."), remove_from)


async def _off_the_loop(verb: str, context: Context, given: Place, action: Callable[[Path], T]) -> T:
    try:
        return await asyncio.to_thread(lambda: action(confined(context.folder, given.path)))
    except FileNotFoundError:
        raise SpwnError("not-found", f"cannot {verb} {given.path}: there is no such file") from None
    except (FileExistsError, NotADirectoryError):
        raise SpwnError("invalid", f"cannot {verb} {given.path}: a folder in that path is a file") from None
    except UnicodeDecodeError:
        raise SpwnError("invalid", f"cannot {verb} {given.path}: it is not UTF-8 text") from None
    except (OSError, ValueError) as error:
        code = "denied" if isinstance(error, PermissionError) else "invalid"
        raise SpwnError(code, f"cannot {verb} {given.path}: {getattr(error, 'strerror', error)}") from None
