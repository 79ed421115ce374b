"""This module compiles the regular expressions that users write, in schemas and in contracts.

It uses the `regex` package, which reads PCRE's syntax and, unlike `re`, can be timed out and releases the GIL.
"""

import re

import regex

from spwn.core.ecmascript_patterns import translated

Pattern = regex.Pattern[str]

_LARGEST = 100_000
_LONGEST = 20_000
_TOKEN = re.compile(r"\\[pPNx]\{[\w =-]*+}|\\.|\[\^?]?(?:\\.|[^]\\])*+]?|\{(?P<least>\d++)(?:,\d*+)?}|.", re.DOTALL)


def compiled(pattern: str, flags: int = 0, *, is_ecmascript: bool = False) -> Pattern:
    """Compiles `pattern`. Raises `ValueError` if it is invalid, or too large to compile quickly."""
    source = translated(pattern) if is_ecmascript and len(pattern) <= _LONGEST else pattern
    if len(pattern) > _LONGEST or len(source) > _LARGEST or _is_too_large_unrolled(source):
        raise ValueError(f"/{pattern[:100]}/ is too large a regular expression: shorten it, or lower its counts")
    try:
        return regex.compile(source, flags)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"/{pattern}/ is not a regular expression: {error}") from None


def _is_too_large_unrolled(pattern: str) -> bool:
    """Estimates the compiled size. `regex` copies what must repeat, so `(a{9999}){9999}` would take gigabytes."""
    size, last, outer = 0, 0, []
    for token in _TOKEN.finditer(pattern):
        if token["least"] or token[0] == "+":
            copies = last * int(token["least"] or 1)
            size, last = size + copies, last + copies
        elif token[0] == "(":
            outer.append(size)
            last = 0
        elif token[0] == ")" and outer:
            last = size - outer.pop()
        elif not token[0].isspace():  # in verbose mode, a count can stand apart from what it repeats
            size, last = size + 1, 1
        if size > _LARGEST:
            return True
    return False
