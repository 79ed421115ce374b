"""This module tells a session's branch, which holds an agent's work, from a person's.

A name under `spwn/` is a session's. Any other is one only by a mark, which is an empty file in the repository's git
folder. So every project in the repository sees the marks, and reading them starts no process.
"""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spwn.core.checkouts import Checkout
from spwn.core.errors import SpwnError
from spwn.git.command import Git

PREFIX = "spwn/"

Place = Literal["local", "remote"]


def default_name(session: str) -> str:
    return PREFIX + session


@dataclass(frozen=True)
class SessionBranches:
    """A mark names the branch and the short id of the session that made it. A remote's mark outlives the session."""

    common_dir: Path

    @classmethod
    def of(cls, git: Git) -> "SessionBranches":
        """Returns those of the repository whose checkout `git` runs in."""
        checkout = Checkout.around(git.folder)
        git_dir = checkout.git_dir if checkout else git.folder / ".git"
        with contextlib.suppress(OSError):
            return cls(git_dir / os.fsdecode((git_dir / "commondir").read_bytes()).strip())
        return cls(git_dir)

    def marked(self, place: Place) -> set[str]:
        return {file.name.partition(" ")[2].replace("~", "/") for file in self._folder(place).glob("* *")}

    def is_marked(self, place: Place, name: str, session: str) -> bool:
        return self._file(place, name, session).exists()

    def mark(self, place: Place, name: str, session: str) -> None:
        try:
            self._folder(place).mkdir(parents=True, exist_ok=True)
            self._file(place, name, session).touch()
        except OSError as error:
            raise SpwnError("git", f"cannot write to {self._folder(place)}: {error.strerror}") from None

    def unmark(self, place: Place, name: str, session: str) -> None:
        self._file(place, name, session).unlink(missing_ok=True)

    async def includes(self, git: Git, name: str) -> bool:
        """One that is left only on a remote counts, until a person makes a local branch of that name."""
        if name.startswith(PREFIX) or name in self.marked("local"):
            return True
        return name in self.marked("remote") and not await git.commit_of(f"refs/heads/{name}")

    @property
    def other_branches(self) -> list[str]:
        """Returns the arguments by which `git rev-list` names every local branch that is no session's."""
        return [*(f"--exclude={name}" for name in (f"{PREFIX}*", *self.marked("local"))), "--branches"]

    @property
    def other_remote_branches(self) -> list[str]:
        """Like `other_branches`, for the remotes. A person may have pushed a local one by hand."""
        names = (f"{PREFIX}*", *self.marked("local"), *self.marked("remote"))
        return [*(f"--exclude=*/{name}" for name in names), "--remotes"]

    def _folder(self, place: Place) -> Path:
        return self.common_dir / "spwn-branches" / place

    def _file(self, place: Place, name: str, session: str) -> Path:
        return self._folder(place) / f"{session} {name.replace('/', '~')}"  # no ref has a space or a tilde
