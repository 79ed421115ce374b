"""Puts the person's instructions, skills and harmless settings in a confined agent's own home."""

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
"""What package managers and compilers keep in a home, and fetch or build again if it is gone."""


def caches_in(home: Path) -> list[Path]:
    return [home / each for each in CACHES if (home / each).is_dir() and not is_behind_a_link(home, f"{each}/file")]


def links_to(persons_home: Path, read: Sequence[Path]) -> dict[str, Path]:
    """Gives the links to what is shown of the person's home, by their paths in the agent's."""
    return {
        str(each.relative_to(persons_home)): each for each in read if persons_home in each.parents and each.exists()
    }


def furnish(home: Path, entries: Mapping[str, bytes | Path]) -> None:
    """Writes files, and makes links.

    Nothing runs in the sandbox meanwhile, but the agent may have left links that lead anywhere. None is followed.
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
    """Copies the regular files in one home's `folder` to a home that is not yet in use. It follows no link."""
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
