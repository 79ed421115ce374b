"""This module reads a whole workflows folder, so that a run can keep the code it started with, dynamic imports too."""

import os
import threading
import time
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.files import read_text_file
from spwn.engine.packages.disk import SETTLED_NS
from spwn.engine.packages.installed import Packages
from spwn.engine.sources import DATA, DECLARATIONS, FOLDER, SCRIPTS, Source, workflow_name

_IMPORTABLE = (*SCRIPTS, *DATA)
_SKIPPED = ("node_modules", ".git")

_Cache = dict[str, tuple[tuple[int, int, int, int], Source]]
"""This holds each file that has been read, by name, with the inode, size and two timestamps that it had then."""


def workflow_files(sources: dict[str, Source]) -> dict[str, list[str]]:
    """Returns the files for each workflow's name. A name with more than one file is that workflow's error."""
    files: dict[str, list[str]] = {}
    for path in sorted(sources):
        if name := workflow_name(path):
            files.setdefault(name, []).append(path)
    return files


class Folder:
    """This reads the importable files under `path`, and what they import from packages, and caches them.

    Messages call the folder `shown_as`.
    """

    def __init__(self, path: Path, packages: Packages, shown_as: str = FOLDER) -> None:
        self._packages = packages
        self._shown_as = shown_as
        self._path = path
        self._cache: _Cache = {}
        self._sources: dict[str, Source] = {}
        self._lock = threading.Lock()

    def scan(self) -> dict[str, Source]:
        """Returns the folder's sources by name, which blocks.

        Only files that have changed are read again. If none has, the result is the same object as last time.
        """
        with self._lock:
            root = Path(os.path.realpath(self._path))
            earlier, self._cache = self._cache, {}
            found = dict(self._walk(root, (root,), "", earlier))
            # A module with two names is one module, known by its real name.
            own = {
                name: source._replace(link=None) if source.link and source.link not in found else source
                for name, source in found.items()
            }
            if (sources := self._packages.added_to(own)) != self._sources:
                self._sources = sources
            return self._sources

    def _walk(self, root: Path, above: tuple[Path, ...], prefix: str, earlier: _Cache) -> Iterator[tuple[str, Source]]:
        """Yields the sources under the last folder in `above`. The rest are its parents, which a link may loop to."""
        try:
            entries = list(os.scandir(above[-1]))
        except OSError:
            return
        inside = len(str(root)) + 1
        for entry in entries:
            name = prefix + _normal(entry.name)
            if entry.name in _SKIPPED or not name.isprintable():
                continue
            real = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            is_folder = os.path.isdir(real)  # noqa: PTH112 (a Path for each of 500 files is most of a scan's time)
            if not is_folder and (not name.lower().endswith(_IMPORTABLE) or name.lower().endswith(DECLARATIONS)):
                continue
            if not f"{real}/".startswith(f"{root}/"):
                why = f"{self._shown_as}/{name} is a link that leads outside {self._shown_as}/"
                yield name + "/" * is_folder, Source(problem=("denied", why))
            elif not is_folder:
                source = self._source(real, name, earlier)
                yield name, source if _normal(real[inside:]) == name else source._replace(link=_normal(real[inside:]))
            elif Path(real) not in above:
                yield from self._walk(root, (*above, Path(real)), f"{name}/", earlier)

    def _source(self, path: str, name: str, earlier: _Cache) -> Source:
        """Returns a file's source, from `earlier` if the file has not changed, and caches it once it has settled."""
        shown = f"{self._shown_as}/{name}"
        try:
            found = os.stat(path)  # noqa: PTH116
            stamp = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
            source = earlier[name][1] if name in earlier and earlier[name][0] == stamp else _read(Path(path), shown)
        except OSError as error:
            return Source(problem=("invalid", f"cannot read {shown}: {error.strerror}"))
        if time.time_ns() - found.st_ctime_ns > SETTLED_NS:
            self._cache[name] = stamp, source
        return source


def _read(path: Path, name: str) -> Source:
    try:
        return Source(read_text_file(path, name))
    except SpwnError as error:
        return Source(problem=(error.code, error.message))


def _normal(name: str) -> str:
    """Returns a name in Unicode's composed form, since macOS tools differ in how they write an accent."""
    return unicodedata.normalize("NFC", name)
