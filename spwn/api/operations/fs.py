"""`spwn.fs`: text files inside the project."""

import contextlib
import functools
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import Field

from spwn.api.allowance import allowance_of
from spwn.api.caller import Caller
from spwn.api.operation import operation
from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.files import confined, write_atomically
from spwn.core.globs import matching
from spwn.core.home import Home
from spwn.core.models import InputModel
from spwn.core.project import Project
from spwn.core.threads import in_thread
from spwn.runs.attempt import Attempt

T = TypeVar("T")


class FilePath(InputModel):
    path: str = Field(min_length=1)


class Pattern(InputModel):
    pattern: str = Field(min_length=1)


class FileText(FilePath):
    text: str


@operation(workflow="spwn.fs.read", needs=lambda permit, params: permit.read(params.path))
async def read(params: FilePath, attempt: Attempt, home: Home) -> str:
    def read_text(path: Path) -> str:
        if path.stat().st_size > limits.PAYLOAD:
            raise limits.too_large(params.path, limits.PAYLOAD)
        if not path.is_file():  # reading a pipe would never end
            raise SpwnError("invalid", f"cannot read {params.path}: it is not a file")
        return path.read_bytes().decode("utf-8-sig")

    allowance = allowance_of(attempt, home)
    async with allowance.reads:
        text = await _in_a_thread("read", attempt, params.path, read_text)
        await allowance.backlog.make_room(len(text))
    return text


@operation(workflow="spwn.fs.write", needs=lambda permit, params: permit.write(params.path), effects=True)
async def write(params: FileText, attempt: Attempt) -> None:
    def write_text(path: Path) -> None:
        if path.is_dir() or params.path.endswith("/"):
            raise SpwnError("invalid", f"cannot write {params.path}: it is a folder")
        write_atomically(path, params.text.encode())

    await _in_a_thread("write", attempt, params.path, write_text)


@operation(workflow="spwn.fs.exists", needs=lambda permit, params: permit.look_for(params.path))
async def exists(params: FilePath, attempt: Attempt) -> bool:
    return await _in_a_thread("look for", attempt, params.path, Path.exists)


@operation(workflow="spwn.fs.glob", needs=lambda permit, params: permit.list_files())
async def glob(params: Pattern, caller: Caller, attempt: Attempt, home: Home) -> list[str]:
    root, permit = caller.project.dir, caller.permit
    pattern = params.pattern.removeprefix(f"{root}/")
    if pattern.startswith("/") or ".." in pattern.split("/"):
        raise SpwnError("denied", f"{params.pattern} is outside the project")

    @functools.cache
    def look_at(folder: str) -> tuple[str, set[str]]:
        """Gives where a folder really is, and the names of the links in it."""
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            return os.path.realpath(folder), {entry.name for entry in entries if entry.is_symlink()}
        return "", set()  # it has just gone

    def is_visible(path: str) -> bool:
        """Works on plain strings, since a `Path` for each of 50,000 files takes ten times as long as the search."""
        folder, _, name = f"{root}/{path}".rpartition("/")
        real_folder, links = look_at(folder)
        real = os.path.realpath(f"{folder}/{name}") if name in links else f"{real_folder}/{name}"
        inside = real.removeprefix(f"{root}/")
        return inside != real and (not permit or permit.matches("read", inside))

    def files() -> list[str]:
        return sorted(path.removeprefix("./") for path in matching(pattern, root, folders=False) if is_visible(path))

    allowance = allowance_of(attempt, home)
    async with allowance.reads:
        found = await in_thread(attempt, files)
        await allowance.backlog.make_room(sum(map(len, found)))
    return found


@operation(workflow="spwn.fs.remove", needs=lambda permit, params: permit.remove(params.path), effects=True)
async def remove(params: FilePath, project: Project, attempt: Attempt) -> None:
    """A link is removed itself, so it is the folder that holds it that must be inside."""
    folder, name = os.path.split(params.path.rstrip("/"))

    def remove_from(parent: Path) -> None:
        path = parent / name
        if name in ("", ".", "..") or ".git" in path.relative_to(project.dir).parts:
            raise SpwnError("denied", f"will not remove {params.path}")
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    await _in_a_thread("remove from", attempt, folder or ".", remove_from)


async def _in_a_thread(verb: str, attempt: Attempt, path: str, action: Callable[[Path], T]) -> T:
    try:
        return await in_thread(attempt, lambda: action(confined(attempt.principal.project.dir, path)))
    except FileNotFoundError:
        raise SpwnError("not-found", f"cannot {verb} {path}: there is no such file") from None
    except (FileExistsError, NotADirectoryError):
        raise SpwnError("invalid", f"cannot {verb} {path}: a folder in that path is a file") from None
    except UnicodeDecodeError:
        raise SpwnError("invalid", f"cannot {verb} {path}: it is not UTF-8 text") from None
    except (OSError, ValueError) as error:
        code = "denied" if isinstance(error, PermissionError) else "invalid"
        raise SpwnError(code, f"cannot {verb} {path}: {getattr(error, 'strerror', error)}") from None
