"""Tells a session's branch, which holds an agent's work, from a person's.

Every name under `spwn/` belongs to a session. Any other name does only if it has a mark, which is an empty file in the
repository's git folder. So every project in the repository sees the marks, and reading them starts no process.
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
    """One repository's marks.

    Each names a branch and the short id of the session that made it. The mark for a pushed branch outlives the session.
    """

    common_dir: Path

    @classmethod
    def of(cls, git: Git) -> "SessionBranches":
        """Returns the marks of the repository whose checkout `git` runs in."""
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
        """Returns whether `name` is a session's branch.

        One that is left only on a remote counts, until a person makes a local branch of that name.
        """
        if name.startswith(PREFIX) or name in self.marked("local"):
            return True
        return name in self.marked("remote") and not await git.commit_of(f"refs/heads/{name}")

    @property
    def other_branches(self) -> list[str]:
        """Returns the `git rev-list` arguments that select every local branch except sessions' branches."""
        return [*(f"--exclude={name}" for name in (f"{PREFIX}*", *self.marked("local"))), "--branches"]

    @property
    def other_remote_branches(self) -> list[str]:
        """Like `other_branches`, for the remotes. It excludes local marks too: a person may have pushed that branch."""
        names = (f"{PREFIX}*", *self.marked("local"), *self.marked("remote"))
        return [*(f"--exclude=*/{name}" for name in names), "--remotes"]

    def _folder(self, place: Place) -> Path:
        return self.common_dir / "spwn-branches" / place

    def _file(self, place: Place, name: str, session: str) -> Path:
        return self._folder(place) / f"{session} {name.replace('/', '~')}"  # no ref has a space or a tilde
