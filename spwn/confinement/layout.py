"""Which of this machine's paths a sandbox has, and the fewest bubblewrap mounts that bring that about.

Everything is mounted at its real path, and the links that lead there are made again inside. So a path means the same
on both sides. Paths are strings here, since one PATH can hold thousands of links and `Path` is ten times slower.
"""

import errno
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from posixpath import dirname, isdir, join, lexists, normpath, split
from typing import NamedTuple

_MOST_LINKS = 40  # as in Linux


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def entries_of(folder: str) -> list[os.DirEntry[str]]:
    """A folder that is missing or cannot be read counts as empty."""
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


class Link(NamedTuple):
    path: str
    target: str


class Trail(NamedTuple):
    """Where a path really leads, and the links on the way."""

    real: str
    links: tuple[Link, ...] = ()


class Tracer:
    """Follows paths, but never into the `closed` folders, whose links an agent may have made."""

    def __init__(self, closed: Iterable[str] = ()) -> None:
        self._closed = frozenset(closed)
        self._known: dict[str, Trail | None] = {"/": Trail("/")}

    def follow(self, path: str, depth: int = 0) -> Trail | None:
        """Returns None for a path that is missing, relative, closed or a loop."""
        if not path.startswith("/") or "\0" in path or depth > _MOST_LINKS:
            return None
        path = path.rstrip("/") or "/"
        if path not in self._known:
            self._known[path] = self._follow_last_name(path, depth)
        return self._known[path]

    def _follow_last_name(self, path: str, depth: int) -> Trail | None:
        parent, name = split(path)
        if not (folder := self.follow(parent, depth)):
            return None
        if (here := normpath(join(folder.real, name))) in self._closed:
            return None
        try:
            target = os.readlink(here)  # noqa: PTH115
        except OSError as error:
            return Trail(here, folder.links) if error.errno == errno.EINVAL else None
        rest = self.follow(join(folder.real, target), depth + 1)
        return rest and Trail(rest.real, (*folder.links, Link(here, target), *rest.links))


@dataclass
class Layout:
    rules: dict[str, bool] = field(default_factory=dict)
    """Whether each real path is shown or covered. The rule that is nearest above a path decides for it."""
    links: dict[str, str] = field(default_factory=dict)
    stand_ins: dict[str, str] = field(default_factory=dict)
    """Paths inside, each with the file of spwn's own that is mounted there."""

    def copy(self) -> "Layout":
        return Layout({**self.rules}, {**self.links}, {**self.stand_ins})

    def show(self, trail: Trail | None) -> None:
        """What has been covered stays so, though something inside it can be shown."""
        if trail:
            self.rules.setdefault(trail.real, True)
            self.add_links(trail.links)

    def add_links(self, links: Iterable[Link]) -> None:
        self.links.update(link for link in links if not self.has(link.path))

    def cover(self, real: str) -> None:
        self.rules[real] = False

    def has(self, real: str) -> bool:
        while real not in self.rules and real != "/":
            real = real.rpartition("/")[0] or "/"
        return self.rules.get(real, False)

    def reaches(self, trail: Trail) -> bool:
        has_links = all(link.path in self.links or self.has(link.path) for link in trail.links)
        return has_links and self.has(trail.real) and trail.real not in self.stand_ins

    def mounts(self) -> Iterator[tuple[str, ...]]:
        """A folder sorts before what is in it, which is the order that they must be mounted in."""
        for path in sorted({*self.rules, *self.links, *self.stand_ins}):
            is_there_already = self.has(dirname(path))
            if path in self.stand_ins:
                yield ("--ro-bind", self.stand_ins[path], path)
            elif path in self.links:
                if not is_there_already:
                    yield ("--symlink", self.links[path], path)
            elif self.rules[path]:
                if not is_there_already:
                    yield ("--ro-bind-try", path, path)
            elif is_there_already and lexists(path):
                # The empty folder stays writable, since the session's own folders may have to be mounted in it.
                yield ("--tmpfs", path) if isdir(path) else ("--ro-bind", "/dev/null", path)
