"""Records which of this machine's paths a sandbox shows, and turns that into the fewest bubblewrap mounts.

Everything is mounted at its real path, and the symlinks that lead there are made again inside. So a path means the same
on both sides. Paths are strings here, since one PATH can hold thousands of links and `Path` is ten times slower.
"""

import errno
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from posixpath import dirname, isdir, join, lexists, normpath, split
from typing import NamedTuple

_MOST_LINKS = 40  # Linux's limit on the symlinks in one path


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def entries_of(folder: str) -> list[os.DirEntry[str]]:
    """Lists a folder. One that is missing or cannot be read counts as empty."""
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


class Link(NamedTuple):
    path: str
    target: str


class ResolvedPath(NamedTuple):
    """A path's real location, and the symlinks that lead there."""

    real: str
    links: tuple[Link, ...] = ()


class PathResolver:
    """Resolves symlinks, with a cache. It never enters the `closed` folders, whose links an agent may have made."""

    def __init__(self, closed: Iterable[str] = ()) -> None:
        self._closed = frozenset(closed)
        self._known: dict[str, ResolvedPath | None] = {"/": ResolvedPath("/")}

    def follow(self, path: str, depth: int = 0) -> ResolvedPath | None:
        """Resolves `path`. Returns None if it is missing, relative, in a closed folder, or a loop."""
        if not path.startswith("/") or "\0" in path or depth > _MOST_LINKS:
            return None
        path = path.rstrip("/") or "/"
        if path not in self._known:
            self._known[path] = self._follow_last_name(path, depth)
        return self._known[path]

    def _follow_last_name(self, path: str, depth: int) -> ResolvedPath | None:
        parent, name = split(path)
        if not (folder := self.follow(parent, depth)):
            return None
        if (here := normpath(join(folder.real, name))) in self._closed:
            return None
        try:
            target = os.readlink(here)  # noqa: PTH115
        except OSError as error:
            return ResolvedPath(here, folder.links) if error.errno == errno.EINVAL else None
        rest = self.follow(join(folder.real, target), depth + 1)
        return rest and ResolvedPath(rest.real, (*folder.links, Link(here, target), *rest.links))


@dataclass
class Layout:
    rules: dict[str, bool] = field(default_factory=dict)
    """Maps a real path to True if it is shown, or False if it is covered. A path follows its nearest rule."""
    links: dict[str, str] = field(default_factory=dict)
    generated: dict[str, str] = field(default_factory=dict)
    """Maps a path in the sandbox to the file that spwn has generated to mount there."""

    def copy(self) -> "Layout":
        return Layout({**self.rules}, {**self.links}, {**self.generated})

    def show(self, resolved: ResolvedPath | None) -> None:
        """Shows a path and the symlinks to it.

        A path that has been covered stays covered, though its children can be shown.
        """
        if resolved:
            self.rules.setdefault(resolved.real, True)
            self.add_links(resolved.links)

    def add_links(self, links: Iterable[Link]) -> None:
        self.links.update(link for link in links if not self.has(link.path))

    def cover(self, real: str) -> None:
        self.rules[real] = False

    def has(self, real: str) -> bool:
        while real not in self.rules and real != "/":
            real = real.rpartition("/")[0] or "/"
        return self.rules.get(real, False)

    def reaches(self, resolved: ResolvedPath) -> bool:
        has_links = all(link.path in self.links or self.has(link.path) for link in resolved.links)
        return has_links and self.has(resolved.real) and resolved.real not in self.generated

    def mounts(self) -> Iterator[tuple[str, ...]]:
        """Yields bubblewrap's arguments for each mount, with every folder before its contents."""
        for path in sorted({*self.rules, *self.links, *self.generated}):
            is_there_already = self.has(dirname(path))
            if path in self.generated:
                yield ("--ro-bind", self.generated[path], path)
            elif path in self.links:
                if not is_there_already:
                    yield ("--symlink", self.links[path], path)
            elif self.rules[path]:
                if not is_there_already:
                    yield ("--ro-bind-try", path, path)
            elif is_there_already and lexists(path):
                # The empty folder stays writable, since the session's own folders may have to be mounted in it.
                yield ("--tmpfs", path) if isdir(path) else ("--ro-bind", "/dev/null", path)
