"""This module finds the file that an import or a `require` names, as Node does, but only within installed packages.

It differs from Node in two ways. The condition `node` is a last resort, since the build that it selects tends to need
Node. And an import may leave out a file's extension, as a `require` may.
"""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from spwn.core.errors import SpwnError
from spwn.engine.packages import exports
from spwn.engine.packages.disk import Disk
from spwn.engine.specifiers import is_relative, split_bare

Syntax = Literal["import", "require"]

_MODULES = "node_modules"


class PackageFile(NamedTuple):
    """This holds the real paths of a file, and of the folder of the package that it was found in."""

    path: Path
    package: Path


class Resolver:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk

    def from_workflow(self, folder: Path, specifier: str) -> PackageFile:
        """Resolves a bare import in a file of `folder`, which is no part of a package."""
        return self._in_node_modules(folder, specifier, "import")

    def from_package(self, importer: PackageFile, specifier: str, syntax: Syntax) -> PackageFile:
        if is_relative(specifier):
            path = Path(os.path.normpath(importer.path.parent / specifier))
            package = self._package_holding(path, importer.package)
            return self._within(package, self._file_or_folder(path, is_folder=specifier.endswith(("/", "."))))
        scope = self.scope_of(importer)
        manifest = self._disk.manifest(scope) or {}
        if specifier.startswith("#"):
            target = _by_conditions(exports.imported, manifest.get("imports"), specifier, syntax)
            if target is None:
                raise SpwnError("not-found", f"it is not in the `imports` of {self._disk.shown(scope)}/package.json")
            if target.startswith("./"):
                return self._within(importer.package, self._exact(scope / target))
            specifier = target
        name, subpath = split_bare(specifier)
        if manifest.get("name") == name and manifest.get("exports") is not None:
            return self._within(importer.package, self._entry(scope, subpath, syntax))
        return self._in_node_modules(importer.path.parent, specifier, syntax)

    def scope_of(self, file: PackageFile) -> Path:
        """Returns the folder of the nearest `package.json` above a file, within its package."""
        inside = (folder for folder in file.path.parents if folder.is_relative_to(file.package))
        return next((folder for folder in inside if self._disk.manifest(folder) is not None), file.package)

    def _in_node_modules(self, start: Path, specifier: str, syntax: Syntax) -> PackageFile:
        name, subpath = split_bare(specifier)
        for folder in self._searched_from(start):
            if self._disk.is_folder(installed := folder / _MODULES / name):
                package = self._disk.real(installed)
                if not self._is_package(package):
                    shown = self._disk.shown(installed)
                    raise SpwnError("denied", f"{shown} is a link that leads outside the project's packages")
                return self._within(package, self._entry(package, subpath, syntax))
        if name == "spwn":
            raise SpwnError(
                "not-found", 'the API is main\'s first argument, and `import type` finds its types in "./spwn"'
            )
        cure = f"run `npm install {name}` in {self._disk.top}, or start with ./ to import a file of your own"
        raise SpwnError("not-found", f"the package {name} is not installed; {cure}")

    def _searched_from(self, start: Path) -> Iterator[Path]:
        """Yields the folders whose `node_modules` are searched, from `start` up to the top folder.

        A package that a link has led to elsewhere finds its dependencies in the tree that it was installed in.
        """
        for folder in (start, *start.parents):
            if folder.name != _MODULES:
                yield folder
            is_last = folder == self._disk.top if start.is_relative_to(self._disk.top) else _MODULES not in folder.parts
            if is_last:
                return

    def _is_package(self, real: Path) -> bool:
        """Tells whether a folder was installed in a `node_modules`, or is a workspace's package in the project."""
        if _installed_in(real):
            return True
        return self._disk.top in real.parents and self._disk.manifest(real) is not None

    def _package_holding(self, path: Path, package: Path) -> Path:
        """Returns the package that a relative path from `package` leads into: itself, or one installed beside it."""
        if path.is_relative_to(package):
            return package
        if modules := _installed_in(package):
            beside = next((folder for folder in (path, *path.parents) if _installed_in(folder) == modules), None)
            if beside and self._is_package(real := self._disk.real(beside)):
                return real
        raise SpwnError("denied", f"it is outside {self._disk.shown(package)}/")

    def _entry(self, package: Path, subpath: str, syntax: Syntax) -> Path:
        """Returns the file for `.` or `./a` in a package."""
        table = (self._disk.manifest(package) or {}).get("exports")
        if table is None:
            if not (path := Path(os.path.normpath(package / subpath))).is_relative_to(package):
                raise SpwnError("denied", f"it is outside {self._disk.shown(package)}/")
            return self._file_or_folder(path, is_folder=subpath.endswith(("/", ".")))
        if (target := _by_conditions(exports.exported, table, subpath, syntax)) is None:
            shown = self._disk.shown(package)
            raise SpwnError("not-found", f"the `exports` of {shown}/package.json has no '{subpath}' for {syntax}")
        return self._exact(package / target)

    def _exact(self, path: Path) -> Path:
        return self._first_file([path], path)

    def _file_or_folder(self, path: Path, *, is_folder: bool) -> Path:
        return self._first_file(self._candidates(path, is_folder), path)

    def _candidates(self, path: Path, is_folder: bool) -> Iterator[Path]:
        if not is_folder:
            yield from _with_extensions(path)
        if isinstance(main := (self._disk.manifest(path) or {}).get("main"), str) and main:
            start = Path(os.path.normpath(path / main))
            yield from (*_with_extensions(start), start / "index.js", start / "index.json")
        yield from (path / "index.js", path / "index.json")

    def _first_file(self, candidates: Iterator[Path] | list[Path], asked: Path) -> Path:
        if found := next(filter(self._disk.is_file, candidates), None):
            return found
        raise SpwnError("not-found", f"there is no module at {self._disk.shown(asked)}")

    def _within(self, package: Path, path: Path) -> PackageFile:
        if not (real := self._disk.real(path)).is_relative_to(package):
            raise SpwnError("denied", f"it leads outside {self._disk.shown(package)}/")
        return PackageFile(real, package)


def _installed_in(package: Path) -> Path | None:
    """Returns the `node_modules` that has this folder as `name` or `@scope/name`, if there is one."""
    above = package.parent.parent if package.parent.name.startswith("@") else package.parent
    return above if above.name == _MODULES and not package.name.startswith("@") else None


def _with_extensions(path: Path) -> Iterator[Path]:
    return (Path(f"{path}{extension}") for extension in ("", ".js", ".json", ".node"))


def _by_conditions(
    look_up: Callable[[object, str, Collection[str]], str | None], table: object, name: str, syntax: Syntax
) -> str | None:
    return look_up(table, name, (syntax, "module-sync")) or look_up(table, name, (syntax, "module-sync", "node"))
