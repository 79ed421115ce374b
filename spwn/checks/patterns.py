"""This module compiles and runs the regular expressions in a contract.

It uses the `regex` package, which reads PCRE's syntax and, unlike `re`, can be timed out and releases the GIL.
"""

import regex

from spwn.checks.report import Fault

Pattern = regex.Pattern[str]
_SECONDS = 10


def compiled(pattern: str, flags: int = 0) -> Pattern:
    try:
        return regex.compile(pattern, flags)
    except regex.error as error:
        raise ValueError(f"/{pattern}/ is not a regular expression: {error}") from None


def is_found(pattern: Pattern, text: str) -> bool:
    try:
        return pattern.search(text, concurrent=True, timeout=_SECONDS) is not None
    except TimeoutError:
        raise Fault(f"/{pattern.pattern}/ did not finish within {_SECONDS} s") from None
