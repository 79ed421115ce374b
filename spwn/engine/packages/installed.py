"""This module adds to a folder's sources the packages that they import, and keeps those up to date with the disk."""

import os
import posixpath
import re
from pathlib import Path

from spwn.engine.packages.disk import Disk
from spwn.engine.packages.graph import Graph
from spwn.engine.sources import SCRIPTS, Source, Target

_GAP = r"(?:\s|/\*.{0,200}?\*/|//[^\n]{0,200}\n){0,200}+"
_BARE = r"""["'`]([\w@#][^\s"'`$]{0,300})["'`]"""
_IMPORT = re.compile(rf"(?:from|import){_GAP}(?:\({_GAP})?{_BARE}")
_COMPUTED_IMPORT = re.compile(rf"import\s*\((?!{_GAP}[\"'`][^\"'`$]*[\"'`]\s*[,)])")
_STRING = re.compile(_BARE)
_TYPES = r"""(?:import|export) type (?:\{[^{}]{0,2000}+\}|[\w$* ]{1,100}?) from ["'][^"'\n]*["']"""
_NEVER_RUN = re.compile(rf"^[ \t]*+(?://.*|{_TYPES})", re.MULTILINE)


def bare_imports(text: str) -> list[str]:
    """Returns the packages that a workflow's JavaScript or TypeScript may import. It errs on the side of too many.

    If the file computes a name for `import()`, every string in it counts.
    """
    code = _NEVER_RUN.sub("", text)
    return sorted(set((_STRING if _COMPUTED_IMPORT.search(code) else _IMPORT).findall(code)))


class Packages:
    """This finds the packages for the files in `folder`, in each `node_modules` from there up to the folder `top`."""

    def __init__(self, folder: Path, top: Path, cache: Path) -> None:
        self._cache = cache
        self._within_top = folder.relative_to(top)
        self._top = top
        self._imports: dict[str, tuple[Source, list[str]]] = {}
        self._followed: dict[str, list[str]] = {}
        self._disk = Disk(top)
        self._targets: dict[str, dict[str, Target]] = {}
        self._files: dict[str, Source] = {}

    def added_to(self, own: dict[str, Source]) -> dict[str, Source]:
        """Returns a folder's own sources, with their bare imports resolved, and those packages' files. It blocks."""
        self._imports = {name: self._imports_of(name, source) for name, source in own.items()}
        wanted = {name: specifiers for name, (_, specifiers) in self._imports.items() if specifiers}
        if wanted != self._followed or self._disk.has_changed():
            self._follow(wanted)
        importers = {name: own[name]._replace(imports=targets) for name, targets in self._targets.items()}
        return {**own, **importers, **self._files}

    def _imports_of(self, name: str, source: Source) -> tuple[Source, list[str]]:
        if (known := self._imports.get(name)) and known[0] == source:
            return known
        return source, bare_imports(source.text) if name.lower().endswith(SCRIPTS) else []

    def _follow(self, wanted: dict[str, list[str]]) -> None:
        disk = Disk(Path(os.path.realpath(self._top)))
        graph, folder = Graph(disk, self._cache), disk.top / self._within_top
        targets = {name: graph.follow(folder / posixpath.dirname(name), wanted[name]) for name in sorted(wanted)}
        self._followed, self._disk, self._targets, self._files = wanted, disk, targets, graph.sources
