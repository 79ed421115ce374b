"""Finds the scripts in a hooks folder, and works out how to run each."""

import codecs
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from spwn.core.errors import SpwnError

EVENTS = (
    *("session-created", "session-ready", "session-turn", "session-deleted", "session-integrate"),
    *("workflow-started", "workflow-stopped", "inbox-item"),
)
_LARGEST_SCRIPT = 100 << 10  # the most that can be passed to a shell as one argument
_SWITCHED_OFF = (".off", ".disabled", ".sample", ".example", ".bak", ".orig", "~")
_SCRIPT_SUFFIXES = ("", ".bash", ".zsh", ".py", ".js", ".mjs", ".ts", ".rb", ".pl")


def runnable(folders: Sequence[Path], event: str) -> list[Path]:
    """Returns an event's scripts, in the order in which they run."""
    return [path for path in _candidates(folders, event) if _can_run(path)]


def unrunnable(folders: Sequence[Path], event: str) -> dict[Path, str]:
    """Returns the files that are named as an event's scripts but cannot run, each with the reason."""
    found = {}
    links = [each for each in (*folders, *_named(_inside(folders), f"{event}.d")) if each.is_symlink()]
    for path in (each for each in (*links, *_candidates(folders, event)) if not _can_run(each)):
        if not path.exists():
            found[path] = "it is a link that leads nowhere"
        elif path.is_file() and _looks_like_a_script(path):
            found[path] = "it is not executable, and its name does not end in .sh"
    return found


def misnamed(folders: Sequence[Path], events: Sequence[str]) -> dict[Path, str]:
    """Returns the files whose names are close to that of a script for one of `events`, each with that name."""
    import difflib

    found = {}
    for path in _inside(folders):
        name = _plain(path.name)
        if not name.startswith(_names(EVENTS)) and (near := difflib.get_close_matches(name, _names(events), 1, 0.8)):
            found[path] = near[0]
    return found


def command_for(script: Path) -> list[str]:
    """Returns the command that runs a script, even one saved with a BOM or CRLF, which the kernel and shell reject."""
    with script.open("rb") as file:
        saved = file.read(_LARGEST_SCRIPT)
    text = saved.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    if b"\r" in text.partition(b"\n")[0]:
        text = text.replace(b"\r", b"\n")
    names_interpreter = text.startswith(b"#!")
    if not names_interpreter and not _is_shell(script):
        return [str(script)]
    if b"\0" in text.partition(b"\n")[0]:
        raise SpwnError("invalid", "it is not saved as UTF-8")
    interpreter = shlex.split(os.fsdecode(text[2:].partition(b"\n")[0])) if names_interpreter else ["/bin/sh"]
    if text == saved:
        return [str(script)] if names_interpreter and os.access(script, os.X_OK) else [*interpreter, str(script)]
    is_shell = any(word.endswith("sh") for word in interpreter)
    if is_shell and len(saved) == _LARGEST_SCRIPT:
        raise SpwnError("too-large", "a script of this size must be saved with LF as its line ends, and no BOM")
    return [*interpreter, *(["-c", os.fsdecode(text)] if is_shell else []), str(script)]


def _candidates(folders: Sequence[Path], event: str) -> list[Path]:
    found: list[Path] = []
    for folder in folders:
        listed = _inside([folder])
        found += _named(listed, f"{event}.sh") + _inside(_named(listed, f"{event}.d"))
    return found


def _looks_like_a_script(path: Path) -> bool:
    if _plain(path.name).startswith("readme") or _plain(path.name).endswith(_SWITCHED_OFF):
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in _SCRIPT_SUFFIXES or file.read(5).removeprefix(codecs.BOM_UTF8).startswith(b"#!")


def _can_run(path: Path) -> bool:
    return path.is_file() and (_is_shell(path) or os.access(path, os.X_OK))


def _plain(name: str) -> str:
    return "".join(name.split()).lower()


def _names(events: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{event}{ending}" for event in events for ending in (".sh", ".d"))


def _is_shell(path: Path) -> bool:
    return _plain(path.suffix) == ".sh"


def _inside(folders: Sequence[Path]) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.glob("[!.]*"))]


def _named(paths: list[Path], name: str) -> list[Path]:
    """Matches `name` in any letter case, as macOS does, and with any stray spaces."""
    return [path for path in paths if _plain(path.name) == name]
