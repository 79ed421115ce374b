"""Makes the programs on a PATH runnable in a sandbox, without showing unrelated files that lie beside them."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from glob import glob
from pathlib import Path
from posixpath import basename, dirname, isfile, join, lexists

from spwn.confinement import installations
from spwn.confinement.layout import Layout, PathResolver, ResolvedPath, entries_of, is_within
from spwn.confinement.user_env import UserEnv, text_of

_WINDOWS_DRIVE = re.compile(r"/mnt/[a-z]/")  # a Windows drive under WSL, where every file is executable
_PACKAGED = re.compile(r"/usr/(?!local/)|/(nix|gnu)/store/")  # system packages need only the system's folders
_INTERPRETER = re.compile(rb"""#!\s*(/\S+)(?:\n'''exec' ["']?(/[^"'\n]+?)["']? "\$0")?""")  # pip writes both forms
_VENV_BASE = re.compile(r"^home\s*=\s*(.+?)\s*$", re.MULTILINE)
_MANY_PROGRAMS = 100


class Toolchains:
    """Adds toolchains to a layout."""

    def __init__(self, layout: Layout, resolver: PathResolver, user: UserEnv) -> None:
        self._layout = layout
        self._resolver = resolver
        self._person = user
        self._seen: set[str] = set()
        self.variables: dict[str, str] = {}
        self.consulted: set[str] = set()
        """The folders that were looked at. If one changes, the layout must be worked out again."""

    def show_path(self) -> None:
        folders = [folder for folder in self._person.path if not _WINDOWS_DRIVE.match(folder)]
        for manager in installations.MANAGERS:
            self._show_manager(manager, folders)
        for folder in folders:
            self._show_programs_in(folder)
        if java_home := self._person.variables.get("JAVA_HOME"):
            self.show_program(f"{java_home}/bin/java")
        if go_root := self._person.variables.get("GOROOT"):
            self.show_program(f"{go_root}/bin/go")

    def show_program(self, path: str) -> None:
        if not (resolved := self._resolver.follow(path)):
            return
        is_packaged = _PACKAGED.match(resolved.real) and self._layout.has(resolved.real)
        if not is_packaged and not _is_program(resolved.real):
            return
        self._layout.add_links(resolved.links)
        for link in resolved.links:  # only the location of its `python` symlink identifies a virtual environment
            self._show_installation(dirname(link.path))
        if not is_packaged and self._is_new(resolved.real):
            self._show_installation(dirname(resolved.real))
            self._layout.show(resolved)
            for interpreter in _interpreters_of(resolved.real):
                self.show_program(interpreter)

    def _is_new(self, path: str) -> bool:
        is_new = path not in self._seen
        self._seen.add(path)
        return is_new

    def _show_manager(self, manager: installations.Manager, folders: list[str]) -> None:
        root = str(self._person.place(manager.variable, manager.default_root))
        self.consulted.add(root)
        is_used = any(is_within(folder, root) or lexists(join(folder, manager.program)) for folder in folders)
        if not is_used or not (resolved := self._resolver.follow(root)) or self._person.is_shared(resolved.real):
            return
        self.variables[manager.variable] = root
        self._layout.add_links(resolved.links)
        self._show_parts(resolved.real, manager.parts)
        for program in _matches(resolved.real, [manager.linked_programs] if manager.linked_programs else []):
            self.show_program(program)

    def _show_programs_in(self, folder: str) -> None:
        self.consulted.add(folder)
        if not (resolved := self._resolver.follow(folder)):
            return
        self._layout.add_links(resolved.links)
        self._show_installation(resolved.real)
        entries = entries_of(resolved.real)
        if entries and not self._layout.has(resolved.real) and not self._person.is_shared(resolved.real):
            self._show_whole_if_mostly_programs(resolved, entries)
        is_packaged = _PACKAGED.match(resolved.real) and self._layout.has(resolved.real)
        for entry in entries:
            if entry.is_symlink() or not is_packaged:
                self.show_program(entry.path)

    def _show_whole_if_mostly_programs(self, folder: ResolvedPath, entries: list[os.DirEntry[str]]) -> None:
        """Mounts a folder of programs whole. That is quicker, and bubblewrap takes at most 9,000 arguments."""
        others = [entry.path for entry in entries if not entry.is_symlink() and not _is_program(entry.path)]
        if not others or len(entries) - len(others) > max(len(others), _MANY_PROGRAMS):
            self._layout.show(folder)
            for other in others:
                self._layout.cover(other)

    def _show_installation(self, folder: str) -> None:
        """Shows the installation that a program belongs to, given the real `folder` of the program or of a
        link to it.
        """
        if not self._is_new(folder):
            return
        above, in_node_modules, _ = f"{folder}/".partition("/node_modules/")
        if in_node_modules:  # a package's dependencies may be anywhere in the tree
            self._layout.show(ResolvedPath(f"{above}/node_modules"))
        elif basename(folder) in ("bin", "sbin", "condabin"):
            self._show_prefix(dirname(folder))

    def _show_prefix(self, prefix: str) -> None:
        if self._person.is_shared(prefix):
            self._show_parts(prefix, installations.PARTS_IN_A_SHARED_FOLDER)
        else:
            found = [parts for mark, parts in installations.MORE_PARTS_BY_MARK.items() if _matches(prefix, [mark])]
            if found or is_within(prefix, "/opt"):
                self._show_parts(prefix, [*installations.COMMON_PARTS, *(part for parts in found for part in parts)])
        if self._resolver.follow(f"{prefix}/pyvenv.cfg"):
            self.show_program(f"{prefix}/bin/python")
            for base in _VENV_BASE.findall(text_of(Path(prefix, "pyvenv.cfg"))):
                self.show_program(f"{base}/python3")

    def _show_parts(self, folder: str, patterns: Iterable[str]) -> None:
        self.consulted.add(folder)
        parts = _matches(folder, patterns)
        others = [entry.name for entry in entries_of(folder) if entry.path not in parts]
        is_all_harmless = all(any(fnmatchcase(name, each) for each in installations.HARMLESS) for name in others)
        if is_all_harmless and not self._person.is_shared(folder):
            self._layout.show(ResolvedPath(folder))
        for part in parts:
            if (resolved := self._resolver.follow(part)) and not self._person.is_shared(resolved.real):
                self._layout.show(resolved)


def _matches(folder: str, patterns: Iterable[str]) -> list[str]:
    return [join(folder, name) for pattern in patterns for name in glob(pattern, root_dir=folder)]  # noqa: PTH207


def _is_program(real: str) -> bool:
    return isfile(real) and os.access(real, os.X_OK)


def _interpreters_of(program: str) -> list[str]:
    """Returns the programs in a script's shebang.

    Whatever `#!/usr/bin/env` finds is on the PATH, and so shown anyway.
    """
    try:
        with Path(program).open("rb") as file:
            found = _INTERPRETER.match(file.read(1024))
    except OSError:
        return []
    return [os.fsdecode(path) for path in found.groups() if path] if found else []
