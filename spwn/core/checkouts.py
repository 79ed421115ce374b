"""Finds the git checkout that a folder is in, and the identity by which spwn knows it wherever it is moved to.

Every request asks, so this reads git's files and starts no process. It joins paths as text, since making a `Path`
takes several times as long as looking at the file does.
"""
# ruff: noqa: PTH110, PTH113, PTH123

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spwn.core.files import write_atomically

_ID_FILE = "spwn-id"


class Checkout(NamedTuple):
    top: Path
    git_dir: Path

    @classmethod
    def around(cls, folder: Path) -> "Checkout | None":
        top = next(filter(is_checkout, upwards_from(folder)), None)
        return None if top is None else cls(top, git_dir_of(top))

    @property
    def inode(self) -> int:
        """The inode of the git folder. It tells a moved checkout, which keeps it, from a copy, which does not."""
        return self.git_dir.stat().st_ino

    def read_id(self) -> str | None:
        with contextlib.suppress(OSError), open(f"{self.git_dir}/{_ID_FILE}", "rb", buffering=0) as file:
            return file.read().decode(errors="replace").strip() or None
        return None

    def write_new_id(self) -> None:
        """Gives the checkout a new random id.

        A read-only repository gets none, and is identified by its path instead.
        """
        with contextlib.suppress(OSError):
            if self.git_dir.is_dir():
                write_atomically(self.git_dir / _ID_FILE, f"{secrets.token_hex(16)}\n".encode())

    def erase_id(self) -> None:
        with contextlib.suppress(OSError):
            (self.git_dir / _ID_FILE).unlink()


def upwards_from(folder: Path) -> Iterator[Path]:
    yield folder
    yield from folder.parents


def is_checkout(folder: Path) -> bool:
    """Tells whether `folder` is the top of a git checkout.

    Like git, this ignores a `.git` folder with no HEAD. Codex's sandbox leaves one of those in /tmp.
    """
    return os.path.exists(f"{folder}/.git/HEAD") or os.path.isfile(f"{folder}/.git")


def git_dir_of(top: Path) -> Path:
    """Gives a work tree's own git folder, which for a linked worktree or a submodule is named by the file `.git`."""
    try:
        with open(f"{top}/.git", "rb", buffering=0) as file:
            return top / os.fsdecode(file.read()).removeprefix("gitdir: ").strip()
    except OSError:
        return top / ".git"


def identity_of(folder: Path, *, create: bool = False) -> str | None:
    """Gives the checkout's random id, joined to the path of `folder` within it. Outside a repository there is none."""
    if (checkout := Checkout.around(folder)) is None:
        return None
    if not (found := checkout.read_id()) and create:
        checkout.write_new_id()
        found = checkout.read_id()
    within = "/".join(folder.parts[len(checkout.top.parts) :]) or "."
    return found and f"{found}/{os.fsencode(within).decode(errors='replace')}"
