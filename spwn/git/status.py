"""Runs `git status` and parses its output."""

from typing import NamedTuple

from spwn.git.command import Git, object_id, path_within

UNBORN = "(initial)"
"""What `Status.head` is on a branch that has no commit yet."""
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


class Change(NamedTuple):
    path: str
    state: str
    """Git's two-letter code, for the index and then the file, such as ".M" or "UU". It is "??" if untracked."""
    unmerged: bool = False
    blob_before: str | None = None
    is_dirty_submodule: bool = False
    is_submodule: bool = False

    @property
    def is_new(self) -> bool:
        return not self.unmerged and (self.state == "??" or "A" in self.state)


class Status(NamedTuple):
    head: str
    branch: str | None
    changes: list[Change]
    ignored: list[str]
    """The ignored paths, if they were asked for. A folder that is ignored as a whole ends in a slash."""


async def status(git: Git, *, with_ignored: bool = False) -> Status:
    output = await git(
        *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind"),
        *("--untracked-files=all", "--no-renames", "--ignore-submodules=none"),
        *["--ignored=matching"] * with_ignored,
    )
    headers, changes, left_alone = {}, [], []
    for entry in filter(None, output.split("\0")):
        kind = entry[0]
        if kind == "#":
            _, name, headers[name] = entry.split(" ", 2)
        elif kind == "!":
            left_alone.append(path_within(entry[2:]))
        else:
            fields = entry.split(" ", _FIELDS_BEFORE_PATH[kind])
            if kind == "?":
                changes.append(Change(path_within(fields[-1]), "??"))
            else:
                is_submodule, before = fields[2][0] == "S", fields[6] if kind == "1" else None
                is_dirty = is_submodule and fields[2][2:] != ".."
                changes.append(Change(path_within(fields[-1]), fields[1], kind == "u", before, is_dirty, is_submodule))
    branch, head = headers["branch.head"], headers["branch.oid"]
    return Status(
        head if head == UNBORN else object_id(head), None if branch == "(detached)" else branch, changes, left_alone
    )
