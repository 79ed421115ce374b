"""The checks that the dispatcher makes against the permissions that a workflow declares."""

import functools
import os
import re
import shutil
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from spwn.core import hosts
from spwn.core.errors import SpwnError
from spwn.core.files import is_folder, real_path
from spwn.runs.permissions import EVERYTHING, Grant, Permissions

_OWN_FOLDERS = (".spwn", ".git")
# These variables could make a listed program run other code.
_CODE_LOADING_VARIABLE = re.compile(r"PATH|ENV|BASH_ENV|BASH_FUNC_.*|LD_.*|DYLD_.*|GCONV_PATH|.*=.*", re.DOTALL)


@dataclass(frozen=True)
class Permit:
    """A run's permissions. Each check raises `denied`, saying what to add. Those on files and programs block."""

    grants: Sequence[Grant]
    """A call must be permitted by every grant. All their patterns and programs' paths are relative to `project`."""
    project: Path
    search_path: str

    def sessions(self) -> None:
        self._require(lambda granted: granted.sessions, "use sessions or agents", "sessions: true")

    def github(self, *, writes: bool) -> None:
        enough = ["write"] if writes else ["read", "write"]
        what = f"{'write to' if writes else 'read'} GitHub"
        self._require(lambda granted: granted.github in enough, what, f'github: "{enough[0]}"')

    def other_project(self, folder: Path, typed: str) -> None:
        for grant in self.grants:
            if not grant.lists_project(folder):
                entry = typed if grant.project == self.project else folder
                raise _denied(grant, f"work in {folder}", f'"{entry}" to projects')

    def host(self, name: str, port: int) -> None:
        for grant in self.grants:
            if not hosts.is_listed(grant.permissions.fetch, name, port):
                shown = hosts.entry_for(hosts.canonical(name), port)
                raise _denied(grant, f"fetch from {shown}", f'"{shown}" to fetch')

    def url(self, text: str) -> None:
        try:
            url = urlsplit(text)
            if not url.hostname:
                raise ValueError("its URL has no host")
            self.host(url.hostname, url.port or (443 if url.scheme == "https" else 80))
        except ValueError as error:
            raise SpwnError("invalid", f"cannot make this request: {error}") from None

    def program(self, name: str, cwd: str | Path, env: dict[str, str]) -> None:
        """Checks that a program may be run.

        A path in a session's worktree is judged as the same path in the project.
        """
        for grant in self.grants:
            if EVERYTHING not in grant.permissions.exec:
                self._require_listed(grant, name, cwd, env)

    def _require_listed(self, grant: Grant, name: str, cwd: str | Path, env: dict[str, str]) -> None:
        listed = {"sh" if entry == "/bin/sh" else entry for entry in grant.permissions.exec}
        root = self.project
        if "/" not in name or name == "/bin/sh":
            is_listed = name.removeprefix("/bin/") in listed or self._on_the_path(name) in listed
            # A relative folder on the PATH would find whatever has that name in `cwd`.
            elsewhere = [each for each in self.search_path.split(os.pathsep) if not each.startswith("/")]
            for folder in [each for each in elsewhere if "/" not in name and (root / cwd / each / name).exists()]:
                self._require_listed(grant, f"{folder or '.'}/{name}", cwd, env)
        else:
            is_listed = real_path(root / cwd / name) in {real_path(root / entry) for entry in listed if "/" in entry}
            is_listed = is_listed or name in [self._on_the_path(entry) for entry in listed if "/" not in entry]
        if not is_listed:
            raise _denied(grant, f"run {name}", f'"{"sh" if name == "/bin/sh" else name}" to exec')
        for variable in filter(_CODE_LOADING_VARIABLE.fullmatch, env):
            raise _denied(grant, f"set {variable}, which could change what is run", "exec: true")

    def matches(self, access: Literal["read", "write"], name: str) -> bool:
        """Tells whether the patterns grant `name`, which is a path within the project with its links resolved."""
        return all(_grants_path(grant, access, name) for grant in self.grants)

    def may(self, access: Literal["read", "write"], real: Path) -> bool:
        return real.is_relative_to(self.project) and self.matches(access, real.relative_to(self.project).as_posix())

    def may_read(self, path: str) -> bool:
        return self.may("read", real_path(Path(path)))

    def read(self, path: str | Path) -> None:
        if not self.may("read", real := real_path(self.project / path)):
            raise self._denied_path("read", real)

    def read_tree(self, path: Path) -> None:
        """Checks a folder as a whole. Its files are checked again as they are found."""
        self.read(path if os.path.isfile(path) else path / "**/**/**/**")  # noqa: PTH113 - a name can be too long

    def look_for(self, path: str) -> None:
        real = real_path(self.project / path)
        if not any(self.may(access, each) for access in ("read", "write") for each in (real, real / "**")):
            raise self._denied_path("read", real)

    def list_files(self) -> None:
        self._require(lambda granted: granted.fs.read, "list files", "a pattern to fs.read")

    def write(self, path: str | Path) -> None:
        self._require_writable(real_path(self.project / path), self._protected())

    def remove(self, path: str) -> None:
        folder, name = os.path.split(path.rstrip("/"))
        target, protected = Path(os.path.normpath(real_path(self.project / folder) / name)), self._protected()
        is_tree = is_folder(target) and not target.is_symlink()
        self._require_writable(target / "**" if is_tree and not self.may("write", target) else target, protected)
        for above, folders, files in os.walk(target) if is_tree else ():
            for inside in (*folders, *files):
                self._require_writable(Path(above, inside), protected)

    def _require(self, is_enough: Callable[[Permissions], object], what: str, addition: str) -> None:
        for grant in self.grants:
            if not is_enough(grant.permissions):
                raise _denied(grant, what, addition)

    def _on_the_path(self, name: str) -> str | None:
        return found if (found := shutil.which(name, path=self.search_path)) and found.startswith("/") else None

    def _protected(self) -> list[Path]:
        """Gives where spwn's and git's own folders really are, since they can be links."""
        own, git = (self.project / name for name in _OWN_FOLDERS)
        inside = (*own.glob("*"), *own.glob("*/*"), *own.glob("hooks/*/*"), git / "hooks")
        return [_folded(real_path(path)) for path in (own, git, *filter(Path.is_symlink, inside))]

    def _require_writable(self, real: Path, protected: list[Path]) -> None:
        inside = real.relative_to(self.project) if real.is_relative_to(self.project) else Path()
        if {*_folded(inside).parts} & {*_OWN_FOLDERS} or any(map(_folded(real).is_relative_to, protected)):
            why = f"a workflow with meta.permissions cannot change .spwn/ or .git/, as {inside} would"
            raise SpwnError("denied", why)
        if not self.may("write", real):
            raise self._denied_path("write", real)

    def _denied_path(self, access: str, real: Path) -> SpwnError:
        if not real.is_relative_to(self.project):
            return SpwnError("denied", "that path leads outside the project")
        name = re.sub(r"(/\*\*)+$", "/**", real.relative_to(self.project).as_posix())
        pattern = re.sub(r"[\[{?]", r"[\g<0>]", name)
        inside = real.relative_to(self.project).as_posix()
        lacking = next(grant for grant in self.grants if not _grants_path(grant, access, inside))
        return _denied(lacking, f"{access} {name}", f'"{pattern}" to fs.{access}')


def _grants_path(grant: Grant, access: str, name: str) -> bool:
    granted, taken_away = _matchers(*getattr(grant.permissions.fs, access))
    return bool(granted.match(name)) and not taken_away.match(_caseless(name))


@functools.lru_cache(maxsize=64)
def _matchers(*written: str) -> tuple[Any, Any]:
    """Compiles the granting patterns and the `!` patterns.

    The latter ignore letter case and Unicode form, since on macOS `Secrets/key` opens `secrets/key`.
    """
    from wcmatch import glob

    patterns = [re.sub(r"^(!?)\./", r"\1", each) + "**" * each.endswith("/") for each in written]
    granted = [each for each in patterns if not each.startswith("!")]
    taken_away = [_caseless(each[1:]) for each in patterns if each.startswith("!")]
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB
    return glob.compile(granted, flags=flags), glob.compile(taken_away, flags=flags)


def _caseless(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def _folded(path: Path) -> Path:
    return Path(str(path).casefold())


def _denied(grant: Grant, what: str, addition: str) -> SpwnError:
    whose = f" of {grant.ancestor}, which it runs under" if grant.ancestor else ""
    return SpwnError("denied", f"this workflow may not {what}: add {addition} in meta.permissions{whose}")
