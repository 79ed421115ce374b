"""Finds the git checkout that a folder is in, and the identity by which spwn knows it wherever it is moved to.

Every request asks, so this reads git's files and starts no process.
"""

import contextlib
import os
import secrets
from pathlib import Path
from typing import NamedTuple

from spwn.core.files import write_atomically

_ID_FILE = "spwn-id"


class Checkout(NamedTuple):
    top: Path
    git_dir: Path

    @classmethod
    def around(cls, folder: Path) -> "Checkout | None":
        for top in (folder, *folder.parents):
            if is_checkout(top):
                return cls(top, git_dir_of(top))
        return None

    @property
    def inode(self) -> int:
        """A rename keeps this number, and a copy has another."""
        return self.git_dir.stat().st_ino

    def read_id(self) -> str | None:
        with contextlib.suppress(OSError):
            return (self.git_dir / _ID_FILE).read_text(errors="replace").strip() or None
        return None

    def write_new_id(self) -> None:
        """Does nothing to a repository that cannot be written to, which is then known by its path."""
        with contextlib.suppress(OSError):
            if self.git_dir.is_dir():
                write_atomically(self.git_dir / _ID_FILE, f"{secrets.token_hex(16)}\n".encode())

    def erase_id(self) -> None:
        with contextlib.suppress(OSError):
            (self.git_dir / _ID_FILE).unlink()


def is_checkout(folder: Path) -> bool:
    """A `.git` folder with no HEAD is no repository to git. Codex's sandbox leaves such a one in /tmp."""
    return (folder / ".git").is_file() or (folder / ".git" / "HEAD").exists()


def git_dir_of(top: Path) -> Path:
    """Gives a work tree's own git folder, which for a linked worktree or a submodule is named by the file `.git`."""
    try:
        return top / os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir: ").strip()
    except OSError:
        return top / ".git"


def identity_of(folder: Path, *, create: bool = False) -> str | None:
    """Gives the checkout's random id, joined to the path of `folder` within it. Outside a repository there is none."""
    if (checkout := Checkout.around(folder)) is None:
        return None
    if create and not checkout.read_id():
        checkout.write_new_id()
    found = checkout.read_id()
    return found and f"{found}/{os.fsencode(folder.relative_to(checkout.top)).decode(errors='replace')}"
