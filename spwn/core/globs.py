"""This module bounds the cost of the globs that users write, and finds the paths that match one."""

import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from spwn.core.errors import SpwnError

_MOST_PATTERNS = 1000
_MOST_CHARACTERS = 32_000
_SEARCH_SECONDS = 30


def require_bounded(patterns: Iterable[str]) -> None:
    """Raises `too-large` if the patterns are too many or too long to compile, once their braces are expanded."""
    import bracex

    count = characters = 0
    for pattern in patterns:
        advice = f"a glob can make {_MOST_PATTERNS} patterns, of {_MOST_CHARACTERS} characters in all"
        refusal = SpwnError("too-large", f"{pattern[:200]} is too large with its braces expanded: {advice}")
        if len(pattern) > _MOST_CHARACTERS:
            raise refusal
        try:
            for expanded in bracex.iexpand(pattern, keep_escapes=True, limit=_MOST_PATTERNS):
                count, characters = count + 1, characters + len(expanded)
                if count > _MOST_PATTERNS or characters > _MOST_CHARACTERS:
                    raise refusal
        except (bracex.ExpansionLimitException, RecursionError, ValueError):
            raise refusal from None


def matching(pattern: str, root: Path, *, folders: bool) -> list[str]:
    """Gives the paths under `root` that match. This blocks, and raises `timeout` if the search goes on too long."""
    from wcmatch import glob

    require_bounded([pattern])
    if "\0" in pattern:
        raise SpwnError("invalid", "a glob cannot hold a NUL")
    give_up = time.thread_time() + _SEARCH_SECONDS

    class TimedGlob(glob.Glob[str]):
        """Links that form a loop can make a search endless, so the time is checked before each folder is listed."""

        def _iter(self, *arguments: Any, **options: Any) -> Any:
            if time.thread_time() > give_up:
                raise SpwnError("timeout", f"the search for {pattern[:200]} did not finish within {_SEARCH_SECONDS} s")
            return super()._iter(*arguments, **options)

    flags = glob.GLOBSTAR | glob.BRACE | (0 if folders else glob.NODIR)
    return list(TimedGlob(pattern, root_dir=root, flags=flags).glob())


def before_any_wildcard(pattern: str) -> str:
    """Gives the folder that holds all that a pattern can match, with its last `/`. A plain path is given as it is."""
    return re.sub(r"[^/]*[*?[{].*", "", pattern, flags=re.DOTALL)
