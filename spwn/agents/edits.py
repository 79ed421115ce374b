"""Writes out the edits that an agent asks to make as a unified diff, for the person who is to allow them."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Any

_MOST_LINES_COMPARED = 1000
"""Comparing takes quadratic time. A longer stretch of changed lines is shown as removed, and then added."""
_CONTEXT = 3


def diff_of(content: Sequence[Any]) -> str | None:
    """`content` is that of an ACP tool call. Gives None if none of it is an edit."""
    edits = [each for each in content if isinstance(each, dict) and each.get("type") == "diff"]
    return "".join(f"{line}\n" for edit in edits for line in _lines_of(edit)) or None


def _lines_of(edit: dict[str, Any]) -> Iterator[str]:
    path = str(edit.get("path")).replace("\n", "\\n")
    old, new = (_split(edit.get(side)) for side in ("oldText", "newText"))
    yield from (f"diff --git a/{path} b/{path}", f"--- a/{path}", f"+++ b/{path}")
    start = max(_common_start(old, new) - _CONTEXT, 0)
    end = max(_common_start(old[start:][::-1], new[start:][::-1]) - _CONTEXT, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) <= _MOST_LINES_COMPARED:
        changes = difflib.SequenceMatcher(None, old, new).get_opcodes()
    else:
        changes = [("replace", 0, len(old), 0, len(new))]
    yield f"@@ -{start + 1},{len(old)} +{start + 1},{len(new)} @@"
    for kind, old_start, old_end, new_start, new_end in changes:
        yield from ((" " if kind == "equal" else "-") + line for line in old[old_start:old_end])
        yield from (f"+{line}" for line in new[new_start:new_end] if kind != "equal")


def _split(text: object) -> list[str]:
    return str(text).removesuffix("\n").split("\n") if text else []


def _common_start(old: list[str], new: list[str]) -> int:
    differing = (place for place, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))
