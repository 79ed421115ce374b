"""This module describes the files that a sandbox may import, and has the rules for resolving an import among them.

It never reads the disk: it is given the files' texts.
"""

import posixpath
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from unicodedata import normalize

from spwn.core.errors import SpwnError

FOLDER = ".spwn/workflows"
SCRIPTS = (".ts", ".mts", ".js", ".mjs")

_INSTEAD = {
    "child_process": "spwn.exec or spwn.sh",
    "fs": "spwn.fs",
    "fs/promises": "spwn.fs",
    "http": "spwn.fetch",
    "https": "spwn.fetch",
    "timers/promises": "spwn.sleep",
}


class Source(NamedTuple):
    """A source is the text of one file or, in `problem`, the error code and message for why it cannot be imported."""

    text: str = ""
    problem: tuple[str, str] | None = None
    link: str | None = None
    """If the file is a symbolic link, this is the path that it leads to."""


Sources = Mapping[str, Source]
"""Sources are keyed by their paths within the workflows folder."""


def resolve(sources: Sources, importer: str, specifier: str, folder: str = FOLDER) -> str:
    """Returns the path of the source that `specifier` names, or raises an error that says why there is none."""
    if not (specifier in (".", "..") or specifier.startswith(("./", "../"))):
        raise SpwnError("invalid", f"cannot import '{specifier}': {_why_not_bare(specifier, folder)}")
    path = posixpath.normpath(posixpath.join(folder, posixpath.dirname(importer), normalize("NFC", specifier)))
    if not f"{path}/".startswith(f"{folder}/"):
        raise SpwnError("denied", f"cannot import '{specifier}': it is outside {folder}/")
    candidates = list(_candidates(posixpath.relpath(f"/{path}", f"/{folder}"), specifier.endswith(("/", "."))))
    for candidate in candidates:
        if source := sources.get(candidate):
            return source.link or candidate
    raise _missing(sources, specifier, candidates, folder)


def _candidates(path: str, is_folder: bool) -> Iterator[str]:
    """Yields the files that an import of `path` could mean, in the order in which they are tried."""
    if not is_folder:
        yield path
        stem, extension = posixpath.splitext(path)
        if extension in (".js", ".mjs"):
            yield stem + extension.replace("js", "ts")
        yield from (path + extension for extension in SCRIPTS)
    yield from (posixpath.normpath(f"{path}/index{extension}") for extension in SCRIPTS)


def _why_not_bare(specifier: str, folder: str) -> str:
    if instead := _INSTEAD.get(specifier.removeprefix("node:")):
        return f"workflows do not run in Node; use {instead}"
    return f"workflows have no npm packages or Node built-ins; import a file in {folder}/ by a path that starts with ./"


def _missing(sources: Sources, specifier: str, candidates: list[str], folder: str) -> SpwnError:
    if any(candidates[0].startswith(path) for path in sources if path.endswith("/")):
        return SpwnError("denied", f"cannot import '{specifier}': it is behind a link that leads outside {folder}/")
    why = f"there is no such module in {folder}/"
    folded = {candidate.casefold() for candidate in candidates}
    if other_case := next((path for path in sources if path.casefold() in folded), None):
        why += f" (the letter case of {other_case} differs)"
    elif candidates[0] in ("spwn", "spwn.js"):
        why = "it holds only types, so use `import type`; the API is main's first argument"
    return SpwnError("not-found", f"cannot import '{specifier}': {why}")
