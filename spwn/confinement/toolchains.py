"""Shows the programs on a PATH with what they need to run, and nothing that merely lies beside them."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from glob import glob
from pathlib import Path
from posixpath import basename, dirname, isfile, join, lexists

from spwn.confinement import installations
from spwn.confinement.layout import Layout, Tracer, Trail, entries_of, is_within
from spwn.confinement.person import Person, text_of

_WINDOWS_DRIVE = re.compile(r"/mnt/[a-z]/")  # under WSL, where every file counts as a program
_PACKAGED = re.compile(r"/usr/(?!local/)|/(nix|gnu)/store/")  # which needs nothing from outside the system's folders
_INTERPRETER = re.compile(rb"""#!\s*(/\S+)(?:\n'''exec' ["']?(/[^"'\n]+?)["']? "\$0")?""")  # pip writes both forms
_VENV_BASE = re.compile(r"^home\s*=\s*(.+?)\s*$", re.MULTILINE)
_MANY_PROGRAMS = 100


class ToolChains:
    """Adds tool chains to a layout."""

    def __init__(self, layout: Layout, tracer: Tracer, person: Person) -> None:
        self._layout = layout
        self._tracer = tracer
        self._person = person
        self._seen: set[str] = set()
        self.variables: dict[str, str] = {}
        self.consulted: set[str] = set()
        """The folders in which a change may change the outcome."""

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
        if not (trail := self._tracer.follow(path)):
            return
        is_packaged = _PACKAGED.match(trail.real) and self._layout.has(trail.real)
        if not is_packaged and not _is_program(trail.real):
            return
        self._layout.add_links(trail.links)
        for link in trail.links:  # a virtual environment is known only by where its `python` link is
            self._show_installation(dirname(link.path))
        if not is_packaged and self._is_new(trail.real):
            self._show_installation(dirname(trail.real))
            self._layout.show(trail)
            for interpreter in _interpreters_of(trail.real):
                self.show_program(interpreter)

    def _is_new(self, path: str) -> bool:
        is_new = path not in self._seen
        self._seen.add(path)
        return is_new

    def _show_manager(self, manager: installations.Manager, folders: list[str]) -> None:
        root = str(self._person.place(manager.variable, manager.default_root))
        self.consulted.add(root)
        is_used = any(is_within(folder, root) or lexists(join(folder, manager.program)) for folder in folders)
        if not is_used or not (trail := self._tracer.follow(root)) or self._person.is_shared(trail.real):
            return
        self.variables[manager.variable] = root
        self._layout.add_links(trail.links)
        self._show_parts(trail.real, manager.parts)
        for program in _matches(trail.real, [manager.linked_programs] if manager.linked_programs else []):
            self.show_program(program)

    def _show_programs_in(self, folder: str) -> None:
        self.consulted.add(folder)
        if not (trail := self._tracer.follow(folder)):
            return
        self._layout.add_links(trail.links)
        self._show_installation(trail.real)
        entries = entries_of(trail.real)
        if entries and not self._layout.has(trail.real) and not self._person.is_shared(trail.real):
            self._show_whole_if_mostly_programs(trail, entries)
        is_packaged = _PACKAGED.match(trail.real) and self._layout.has(trail.real)
        for entry in entries:
            if entry.is_symlink() or not is_packaged:
                self.show_program(entry.path)

    def _show_whole_if_mostly_programs(self, folder: Trail, entries: list[os.DirEntry[str]]) -> None:
        """One mount is quicker than one for each program, and bubblewrap takes only 9,000 arguments."""
        others = [entry.path for entry in entries if not entry.is_symlink() and not _is_program(entry.path)]
        if not others or len(entries) - len(others) > max(len(others), _MANY_PROGRAMS):
            self._layout.show(folder)
            for other in others:
                self._layout.cover(other)

    def _show_installation(self, folder: str) -> None:
        """`folder` is the real folder of a program, or of a link to one."""
        if not self._is_new(folder):
            return
        above, in_node_modules, _ = f"{folder}/".partition("/node_modules/")
        if in_node_modules:  # a package's dependencies may be anywhere in the tree
            self._layout.show(Trail(f"{above}/node_modules"))
        elif basename(folder) in ("bin", "sbin", "condabin"):
            self._show_prefix(dirname(folder))

    def _show_prefix(self, prefix: str) -> None:
        if self._person.is_shared(prefix):
            self._show_parts(prefix, installations.PARTS_IN_A_SHARED_FOLDER)
        else:
            found = [parts for mark, parts in installations.MORE_PARTS_BY_MARK.items() if _matches(prefix, [mark])]
            if found or is_within(prefix, "/opt"):
                self._show_parts(prefix, [*installations.COMMON_PARTS, *(part for parts in found for part in parts)])
        if self._tracer.follow(f"{prefix}/pyvenv.cfg"):
            self.show_program(f"{prefix}/bin/python")
            for base in _VENV_BASE.findall(text_of(Path(prefix, "pyvenv.cfg"))):
                self.show_program(f"{base}/python3")

    def _show_parts(self, folder: str, patterns: Iterable[str]) -> None:
        self.consulted.add(folder)
        parts = _matches(folder, patterns)
        others = [entry.name for entry in entries_of(folder) if entry.path not in parts]
        is_all_harmless = all(any(fnmatchcase(name, each) for each in installations.HARMLESS) for name in others)
        if is_all_harmless and not self._person.is_shared(folder):
            self._layout.show(Trail(folder))
        for part in parts:
            if (trail := self._tracer.follow(part)) and not self._person.is_shared(trail.real):
                self._layout.show(trail)


def _matches(folder: str, patterns: Iterable[str]) -> list[str]:
    return [join(folder, name) for pattern in patterns for name in glob(pattern, root_dir=folder)]  # noqa: PTH207


def _is_program(real: str) -> bool:
    return isfile(real) and os.access(real, os.X_OK)


def _interpreters_of(program: str) -> list[str]:
    """What `#!/usr/bin/env` would find is on the PATH, and so is shown in any case."""
    try:
        with Path(program).open("rb") as file:
            found = _INTERPRETER.match(file.read(1024))
    except OSError:
        return []
    return [os.fsdecode(path) for path in found.groups() if path] if found else []
