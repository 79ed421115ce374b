"""Lists what a commit or the index holds, and the paths at which two trees differ."""

from typing import NamedTuple

from spwn.git.command import Git, path_within

GITLINK = "160000"
"""The mode with which git records a repository inside another."""
SYMLINK = "120000"


class Version(NamedTuple):
    """What a commit has at one path."""

    mode: str
    id: str


class IndexEntry(NamedTuple):
    path: str
    flag: str
    """The tag from `git ls-files -v`: "S" for skip-worktree, and lower case for assume-unchanged."""
    mode: str
    id: str
    stage: str
    """"0" unless the path is in conflict."""

    @property
    def is_overlooked(self) -> bool:
        """True if git has been told to ignore edits to the file."""
        return self.flag == "S" or self.flag.islower()


async def in_commit(git: Git, revision: str, *paths: str, from_top: bool = False) -> dict[str, Version]:
    """Returns the files under `paths`, or all of them. Paths start at `git`'s folder, unless `from_top` is given."""
    listed = await git("ls-tree", "-r", "-z", *["--full-tree"] * from_top, revision, "--", *paths)
    return {path: Version(mode, object_id) for (mode, _, object_id), path in _records(listed)}


async def in_index(git: Git, *paths: str) -> list[IndexEntry]:
    listed = await git("ls-files", "-z", "-v", "--stage", "--", *paths)
    return [IndexEntry(path_within(path), *fields) for fields, path in _records(listed)]


async def differing(git: Git, one: str, other: str) -> list[str]:
    options = ("-r", "-z", "--no-renames", "--name-only", "--ignore-submodules=none")
    return list(filter(None, (await git("diff-tree", *options, one, other)).split("\0")))


def _records(listed: str) -> list[tuple[list[str], str]]:
    entries = (entry.partition("\t") for entry in listed.split("\0") if entry)
    return [(fields.split(), path) for fields, _, path in entries]
