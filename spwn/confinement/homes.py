"""Fills a confined agent's own home folder with the user's instructions, skills and harmless settings."""

import contextlib
import os
import shutil
from collections.abc import Mapping, Sequence
from io import BufferedReader
from pathlib import Path

from spwn.core.files import is_behind_a_link, open_within

CACHES = (
    *(".cache", ".npm", ".yarn/berry/cache", ".local/share/pnpm/store", ".bun/install/cache"),
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", ".gradle/caches"),
)
"""Folders in a home that are safe to delete, since package managers and compilers fetch or build them again."""


def caches_in(home: Path) -> list[Path]:
    return [home / each for each in CACHES if (home / each).is_dir() and not is_behind_a_link(home, f"{each}/file")]


def links_to(user_home: Path, read: Sequence[Path]) -> dict[str, Path]:
    """Returns symlinks for the sandbox's home, by relative path, to each of `read` that is in the user's home."""
    return {str(each.relative_to(user_home)): each for each in read if user_home in each.parents and each.exists()}


def populate(home: Path, entries: Mapping[str, bytes | Path]) -> None:
    """Writes files and symlinks in a sandbox's home. No process may be running in the sandbox.

    The agent may have left symlinks that lead anywhere, so none is followed.
    """
    for name, content in entries.items():
        if is_behind_a_link(home, name):
            continue
        with contextlib.suppress(OSError):  # the agent has put something of its own there
            (path := home / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_bytes(content)


def copy_files(source: Path, target: Path, folder: str) -> None:
    """Copies the regular files in one home's `folder` to a home that is not yet in use. It follows no symlink."""
    if is_behind_a_link(source, f"{folder}/file"):
        return
    for above, _, names in os.walk(source / folder):
        for path in (Path(above, name).relative_to(source) for name in names):
            with contextlib.suppress(FileNotFoundError, FileExistsError), _if_regular(source, path) as file:
                if file and not is_behind_a_link(target, str(path)):
                    (target / path).parent.mkdir(parents=True, exist_ok=True)
                    with (target / path).open("xb") as copy:
                        shutil.copyfileobj(file, copy)


def _if_regular(top: Path, path: Path) -> contextlib.AbstractContextManager[BufferedReader | None]:
    try:
        return open_within(top, str(path))
    except OSError:
        return contextlib.nullcontext()
