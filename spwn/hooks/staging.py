"""Copies a hook to where a confined process can read it, since it sees neither `$SPWN_HOME` nor the project."""

import contextlib
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spwn.hooks.scripts import EVENTS

_SIGNS_OF_PROJECT_ACCESS = (
    b"$0",
    b"${0",
    b"BASH_SOURCE",
    b"SPWN_PROJECT_DIR",
    b"__file__",
    b"__dirname",
    b"import.meta",
)


class Staging(NamedTuple):
    folder: Path
    """A folder that the sandbox can read but not write to."""
    port: int
    """The port in the sandbox that serves `spwn prompt`."""
    project: Path | None = None
    """A copy of the project as its base has it, if one has been made under `folder`."""

    @contextlib.contextmanager
    def copy_of(self, script: Path, event: str) -> Iterator[Path]:
        """Yields a copy of `script`, with the files beside it.

        Other events' hooks are left out, as they may hold secrets.
        """
        hooks = script.parent.parent if script.parent.suffix == ".d" else script.parent
        others = shutil.ignore_patterns(*(f"{each}*" for each in EVENTS if each != event))
        own = (self.project or self.folder / secrets.token_hex(4)) / ".spwn"
        _remove(own if own.is_symlink() else own / "hooks")
        try:
            with contextlib.suppress(shutil.Error):  # a dangling symlink should fail only a script that uses it
                shutil.copytree(hooks, own / "hooks", ignore=others)
            yield own / "hooks" / script.relative_to(hooks)
        finally:
            _remove(own / "hooks" if self.project else own.parent)


def may_reach_the_project(script: Path) -> bool:
    """Guesses whether a script reads the project's files. Only then is the whole base copied for it."""
    content = script.read_bytes()
    return any(sign in content for sign in _SIGNS_OF_PROJECT_ACCESS)


def _remove(path: Path) -> None:
    if path.is_symlink():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
