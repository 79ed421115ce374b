"""This module follows imports from package to package, and makes a `Source` of each file that it reaches."""

import functools
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.engine.packages.disk import Disk
from spwn.engine.packages.resolution import PackageFile, Resolver, Syntax
from spwn.engine.sources import DATA, PACKAGES, Source, Target

if TYPE_CHECKING:
    from spwn.engine.packages.outline import Outline

MOST_TEXT = 64 * limits.MB
_SCRIPTS = (".js", ".mjs", ".cjs", "")


class Graph:
    """Collects in `sources` every package file that can be reached from the imports given to `follow`."""

    def __init__(self, disk: Disk, cache: Path) -> None:
        self._cache = cache
        self._disk = disk
        self._resolver = Resolver(disk)
        self._keys: dict[Path, str] = {}
        self._unread: deque[PackageFile] = deque()
        self._commonjs: dict[str, Outline] = {}
        self._size = 0
        self.sources: dict[str, Source] = {}

    def follow(self, folder: Path, specifiers: Iterable[str]) -> dict[str, Target]:
        """Returns what each bare import in a file of `folder` leads to."""
        targets = self._targets(specifiers, functools.partial(self._resolver.from_workflow, folder))
        added = []
        while self._unread:
            file = self._unread.popleft()
            added.append(key := self._keys[file.path])
            try:
                self.sources[key] = self._read(file)
            except SpwnError as error:
                self.sources[key] = Source(problem=(error.code, error.message))
        for key in filter(self._commonjs.__contains__, added):
            self.sources[key] = self.sources[key]._replace(names=self._names_of(key))
        return targets

    def _targets(self, specifiers: Iterable[str], resolve: Callable[[str], PackageFile]) -> dict[str, Target]:
        """Resolves each specifier.

        A failure is recorded and not raised, since that import may never run, or be caught.
        """
        targets: dict[str, Target] = {}
        for specifier in specifiers:
            try:
                targets[specifier] = self._key_of(resolve(specifier))
            except SpwnError as error:
                targets[specifier] = error.code, error.message
            except RecursionError:
                targets[specifier] = "invalid", "its package.json is nested too deeply"
        return targets

    def _key_of(self, file: PackageFile) -> str:
        if file.path not in self._keys:
            self._keys[file.path] = PACKAGES + self._disk.shown(file.path)
            self._unread.append(file)
        return self._keys[file.path]

    def _read(self, file: PackageFile) -> Source:
        from spwn.engine.packages.outline_cache import cached_outline

        shown, extension = self._disk.shown(file.path), file.path.suffix.lower()
        if extension not in (*_SCRIPTS, *DATA):
            raise SpwnError("invalid", f"{shown} cannot be imported: of a package, only JavaScript, JSON and text can")
        text = self._disk.text(file.path) if self._size <= MOST_TEXT else ""
        self._size += len(text)
        if self._size > MOST_TEXT:
            raise limits.too_large(f"with {shown}, what the workflows import from packages", MOST_TEXT)
        if extension in DATA:
            return Source(text)
        try:
            outline = cached_outline(self._cache, text)
        except SpwnError as error:
            raise SpwnError(error.code, f"{shown}: {error}") from None
        imports = self._targets_in(file, outline.imports, "import")
        if self._is_es_module(file, outline):
            return Source(text, imports=imports)
        self._commonjs[self._keys[file.path]] = outline
        return Source(text, imports=imports, requires=self._targets_in(file, outline.requires, "require"))

    def _targets_in(self, file: PackageFile, specifiers: set[str], syntax: Syntax) -> dict[str, Target]:
        return self._targets(sorted(specifiers), lambda specifier: self._resolver.from_package(file, specifier, syntax))

    def _is_es_module(self, file: PackageFile, outline: "Outline") -> bool:
        if file.path.suffix in (".mjs", ".cjs"):
            return file.path.suffix == ".mjs"
        declared = (self._disk.manifest(self._resolver.scope_of(file)) or {}).get("type")
        return declared == "module" or outline.has_module_syntax

    def _names_of(self, key: str) -> list[str]:
        """Returns the names that a CommonJS module exports, with those of the modules that it exports again."""
        reached = [key]
        for each in reached:
            targets = (self.sources[each].requires.get(specifier) for specifier in self._commonjs[each].reexports)
            reached += {found for found in targets if isinstance(found, str) and found in self._commonjs} - {*reached}
        return sorted({name for each in reached for name in self._commonjs[each].names} - {"default"})
