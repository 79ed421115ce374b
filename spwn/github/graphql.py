"""This module tells a GraphQL mutation from a query, and a failed one from one that only lacks some fields.

GitHub answers all of them with status 200, so only the body says which it is.
"""

import re
from typing import Any

from spwn.github.responses import errors_in

# A string that is never closed takes the rest of the text, which would otherwise be read again from each quote in it.
_NOT_CODE = re.compile(r'"""(?:\\"""|[^"\\]++|(?!""").)*+(?:""")?|"(?:\\.|[^"\\]++)*+"?|#[^\n\r]*', re.DOTALL)
_MUTATION = re.compile(r"(^|})[\s,\ufeff]*mutation\b")
_CUT_SHORT = ("RESOURCE_LIMITS_EXCEEDED", "RATE_LIMITED", "RATE_LIMIT")


def is_mutation(document: str) -> bool:
    """Returns whether a GraphQL document has a mutation, ignoring its strings and comments."""
    return _MUTATION.search(_NOT_CODE.sub(" ", document)) is not None


def has_failed(answer: dict[str, Any], *, is_read: bool) -> bool:
    """Returns whether an answer's `data` would mislead.

    In a query's data, null stands for what is missing or forbidden, unless GitHub gave up part of the way through.
    """
    data, errors = answer.get("data"), errors_in(answer)
    if not isinstance(data, dict):
        return data is None
    if is_read:
        return any(error.get("type") in _CUT_SHORT for error in errors)
    return not all(_is_only_about_a_result(error, data) for error in errors)


def _is_only_about_a_result(error: dict[str, Any], data: dict[str, Any]) -> bool:
    """Returns whether a mutation was carried out, and the error is about a field that was asked of its result."""
    path = error.get("path") or []
    return len(path) > 1 and data.get(path[0]) is not None
