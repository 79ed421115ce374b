"""Runs the regular expressions in a contract, each with a time limit."""

from spwn.checks.report import Fault
from spwn.core.patterns import Pattern, compiled

__all__ = ["Pattern", "compiled", "is_found"]

_SECONDS = 10


def is_found(pattern: Pattern, text: str) -> bool:
    try:
        return pattern.search(text, concurrent=True, timeout=_SECONDS) is not None
    except TimeoutError:
        raise Fault(f"/{pattern.pattern}/ did not finish within {_SECONDS} s") from None
