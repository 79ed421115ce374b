"""Copies a hook to where a confined process can read it, since it sees neither `$SPWN_HOME` nor the project."""

import contextlib
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spwn.hooks.scripts import EVENTS

_SIGNS_OF_REACHING = (b"$0", b"${0", b"BASH_SOURCE", b"SPWN_PROJECT_DIR", b"__file__", b"__dirname", b"import.meta")


class Staging(NamedTuple):
    folder: Path
    """The sandbox can read this one, and cannot write to it."""
    port: int
    """Where `spwn prompt` is taken."""
    project: Path | None = None
    """A copy of the project as its base has it, if one has been made under `folder`."""

    @contextlib.contextmanager
    def copy_of(self, script: Path, event: str) -> Iterator[Path]:
        """The files beside the script go with it, apart from other events' hooks, which may hold a secret."""
        hooks = script.parent.parent if script.parent.suffix == ".d" else script.parent
        others = shutil.ignore_patterns(*(f"{each}*" for each in EVENTS if each != event))
        own = (self.project or self.folder / secrets.token_hex(4)) / ".spwn"
        _remove(own if own.is_symlink() else own / "hooks")
        try:
            with contextlib.suppress(shutil.Error):  # a link that leads nowhere fails only what needs it
                shutil.copytree(hooks, own / "hooks", ignore=others)
            yield own / "hooks" / script.relative_to(hooks)
        finally:
            _remove(own / "hooks" if self.project else own.parent)


def may_reach_the_project(script: Path) -> bool:
    """Tells whether a script may look for files by its own path. A copy of the whole base is made only for those."""
    content = script.read_bytes()
    return any(sign in content for sign in _SIGNS_OF_REACHING)


def _remove(path: Path) -> None:
    if path.is_symlink():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
