"""This module describes the files that a sandbox may import, and has the rules for resolving an import among them.

It never reads the disk: it is given the files' texts.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from unicodedata import normalize

from spwn.core.errors import SpwnError
from spwn.engine.specifiers import is_relative, split_bare

FOLDER = ".spwn/workflows"
TYPESCRIPT = (".ts", ".mts")
SCRIPTS = (*TYPESCRIPT, ".js", ".mjs")
DECLARATIONS = (".d.ts", ".d.mts")
DATA = (".json", ".md", ".txt")
PACKAGES = "/"
"""The key of a package's file is this prefix, which no path in the folder has, and then its path in the project."""
_RELATIVE_IMPORT = re.compile(r"""(?:from|import) ?["'](\.[^"'\n]{0,300})["']""")

Target = str | tuple[str, str]
"""An import leads to the key of a source, or to the code and message of an error."""


class Source(NamedTuple):
    """A source is the text of one file or, in `problem`, the error code and message for why it cannot be imported."""

    text: str = ""
    problem: tuple[str, str] | None = None
    link: str | None = None
    """If the file is a symbolic link, this is the path that it leads to."""
    imports: Mapping[str, Target] = {}
    """This says where the file's imports lead: all of them in a package, and otherwise those that name a package."""
    requires: Mapping[str, Target] = {}
    names: list[str] | None = None
    """If the file is CommonJS, these are its named exports."""


Sources = Mapping[str, Source]
"""Sources are keyed by their paths within the workflows folder, or as `PACKAGES` says."""


def workflow_name(path: str) -> str | None:
    """Returns the name of the workflow at `path` in the folder, or None if that is some other file."""
    is_script = path.lower().endswith(SCRIPTS) and not path.lower().endswith(DECLARATIONS)
    return path.rpartition(".")[0] if is_script and "/" not in path and not path.startswith(("_", ".")) else None


def resolve(sources: Sources, importer: str, specifier: str, folder: str = FOLDER) -> str:
    """Returns the path of the source that `specifier` names, or raises an error that says why there is none."""
    if importer.startswith(PACKAGES) or not is_relative(specifier):
        return follow(sources.get(importer, Source()).imports, specifier)
    if not (candidates := list(_candidates(importer, specifier, folder))):
        raise SpwnError("denied", f"cannot import '{specifier}': it is outside {folder}/")
    if found := _first_of(candidates, sources):
        return found
    raise _missing(sources, specifier, candidates, folder)


def typescript_reached(sources: Sources, paths: Iterable[str], folder: str = FOLDER) -> Iterator[str]:
    """Yields the text of each TypeScript file that is among `paths`, or that they seem to import, at any depth.

    It is a quick guess, which is good enough to choose what to compile ahead.
    """
    unread = list(paths)[::-1]
    seen = set(unread)
    while unread:
        text = sources[path := unread.pop()].text
        if path.lower().endswith(TYPESCRIPT):
            yield text
        for specifier in reversed(_RELATIVE_IMPORT.findall(text) if path.lower().endswith(SCRIPTS) else []):
            if (found := _first_of(_candidates(path, specifier, folder), sources)) and found not in seen:
                seen.add(found)
                unread.append(found)


def follow(targets: Mapping[str, Target], specifier: str) -> str:
    """Returns the key that `specifier` resolved to when the folder was scanned, or raises the error recorded then."""
    target = targets.get(specifier) or _why_not_found(specifier)
    if isinstance(target, str):
        return target
    raise SpwnError(target[0], f"cannot import '{specifier}': {target[1]}")


def _why_not_found(specifier: str) -> tuple[str, str]:
    try:
        if not is_relative(specifier):
            split_bare(specifier)
    except SpwnError as error:
        return error.code, error.message
    return "invalid", "it was not kept with the run, since its name is computed; write the whole name as a string"


def _first_of(candidates: Iterable[str], sources: Sources) -> str | None:
    return next((sources[path].link or path for path in candidates if path in sources), None)


def _candidates(importer: str, specifier: str, folder: str) -> Iterator[str]:
    """Yields the files within `folder` that a relative import could mean, in the order in which they are tried."""
    path = posixpath.normpath(posixpath.join(folder, posixpath.dirname(importer), normalize("NFC", specifier)))
    if not f"{path}/".startswith(f"{folder}/"):
        return
    path = posixpath.relpath(f"/{path}", f"/{folder}")
    if not specifier.endswith(("/", ".")):
        yield path
        stem, extension = posixpath.splitext(path)
        if extension in (".js", ".mjs"):
            yield stem + extension.replace("js", "ts")
        yield from (path + extension for extension in SCRIPTS)
    yield from (posixpath.normpath(f"{path}/index{extension}") for extension in SCRIPTS)


def _missing(sources: Sources, specifier: str, candidates: list[str], folder: str) -> SpwnError:
    if any(candidates[0].startswith(path) for path in sources if path.endswith("/")):
        return SpwnError("denied", f"cannot import '{specifier}': it is behind a link that leads outside {folder}/")
    why = f"there is no such module in {folder}/"
    folded = {candidate.casefold() for candidate in candidates}
    if other_case := next((path for path in sources if path.casefold() in folded), None):
        why += f" (the letter case of {other_case} differs)"
    elif candidates[0] in ("spwn", "spwn.js"):
        why = "it holds only types, so use `import type`; the API is main's first argument"
    elif extension := next((each for each in DATA if candidates[0] + each in sources), None):
        why += f" (to import {candidates[0]}{extension}, write its extension)"
    elif posixpath.splitext(candidates[0])[1].lower() not in ("", *SCRIPTS, *DATA):
        why += f" (only {', '.join((*SCRIPTS, *DATA))} files can be imported: read any other with spwn.fs)"
    return SpwnError("not-found", f"cannot import '{specifier}': {why}")
