"""`git status`, parsed."""

from typing import NamedTuple

from spwn.git.command import Git

_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


class Change(NamedTuple):
    path: str
    state: str
    """Git's two letters, for the index and then the file: ".M", "A.", "UU". "??" for an untracked file."""
    unmerged: bool

    @property
    def is_new(self) -> bool:
        return not self.unmerged and (self.state == "??" or "A" in self.state)


class Status(NamedTuple):
    head: str
    branch: str | None
    changes: list[Change]


async def status(git: Git) -> Status:
    output = await git(
        *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind"),
        *("--untracked-files=all", "--no-renames", "--ignore-submodules=none"),
    )
    headers, changes = {}, []
    for entry in filter(None, output.split("\0")):
        kind = entry[0]
        if kind == "#":
            _, name, headers[name] = entry.split(" ", 2)
        else:
            fields = entry.split(" ", _FIELDS_BEFORE_PATH[kind])
            changes.append(Change(fields[-1], "??" if kind == "?" else fields[1], kind == "u"))
    branch = headers["branch.head"]
    return Status(headers["branch.oid"], None if branch == "(detached)" else branch, changes)
