"""A project's own settings, in `.spwn/config.toml`."""

import posixpath
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from spwn.core.config import Confine
from spwn.core.errors import SpwnError
from spwn.core.globs import require_bounded
from spwn.core.models import TomlFile, parse_toml


def _usable(patterns: list[str]) -> list[str]:
    if not all(pattern.strip(" ./") for pattern in patterns):
        raise ValueError("a pattern is empty")
    try:
        require_bounded(patterns)
    except SpwnError as error:
        raise ValueError(error.message) from None
    return patterns


Patterns = Annotated[list[str], AfterValidator(_usable)]


class ProjectConfig(TomlFile):
    protect: Patterns = Field(default_factory=list)
    unprotect: Patterns = Field(default_factory=list)
    never_hold_back: Patterns = Field(default_factory=list)
    confine: Confine = Field(default_factory=Confine)

    @classmethod
    def read(cls, folder: Path) -> "ProjectConfig":
        """Reads the file in `folder`, which is a project's `.spwn` or a copy of it. Its name may be in any case."""
        for path in folder.glob("*"):
            if path.name.lower() == "config.toml":
                try:
                    return parse_toml(cls, path)
                except SpwnError as error:
                    raise SpwnError("invalid", error.message.replace(str(folder), ".spwn")) from None
        return cls()


def matching(paths: Iterable[str], patterns: Iterable[str], subfolder: str = "") -> list[str]:
    """Returns those of a repository's `paths` that match any of `patterns`, ignoring letter case.

    As in `.gitignore`, a pattern with no inner slash matches at any depth, and a folder matches everything in it. Any
    other pattern is tried both from the project, which is in `subfolder`, and from the top of the repository.
    """
    from wcmatch import glob

    globs = []
    for pattern in (_folded(each).strip().rstrip("/") for each in patterns):
        is_anywhere = "/" not in pattern or pattern.startswith("**/")
        for start in {"**"} if is_anywhere else {"", glob.escape(_folded(subfolder))}:
            whole = posixpath.normpath(posixpath.join(start, pattern.lstrip("/")))
            globs += [whole.removesuffix("/**"), f"{whole}/**"]
    if not globs:
        return []
    matcher = glob.compile(globs, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE, limit=0)
    return [path for path in paths if matcher.match(_folded(path).rstrip("/"))]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
