"""This module finds the mistakes that JSON Schema lets by, since it ignores any key that it does not know."""

import difflib
import functools
from typing import Any

from jsonschema_specifications import REGISTRY

_ANNOTATIONS = ("example", "comment", "content", "cost", "form", "note")
"""These keys are in use as annotations, and only happen to be near a keyword."""


def is_library_object(part: dict[str, Any]) -> bool:
    """Tells whether `part` is what is left of a zod object, or another Standard Schema, when it is turned into JSON."""
    is_zod_4 = isinstance(part.get("def"), dict) and "type" in part["def"]
    return is_zod_4 or any(key in part for key in ("~standard", "_def", "_zod"))


@functools.lru_cache(maxsize=1024)
def intended_keyword(key: str) -> str | None:
    """Gives the keyword that `key` is a misspelling of, or None if it is a keyword itself or is near none."""
    if key in _keywords().values() or key in _ANNOTATIONS or key.startswith("x-") or len(key) > 40:
        return None
    folded = _folded(key)
    swapped = (folded[:at] + folded[at + 1] + folded[at] + folded[at + 2 :] for at in range(len(folded) - 1))
    near = [each for each in (folded, *swapped) if each in _keywords()]
    near = near or difflib.get_close_matches(folded, _keywords(), n=1, cutoff=0.82)
    return _keywords()[near[0]] if near else None


@functools.cache
def _keywords() -> dict[str, str]:
    """Gives the keywords of every dialect, each under its folded spelling."""
    names = {name for uri in REGISTRY for name in REGISTRY.contents(uri).get("properties", {})}
    return {_folded(name): name for name in names}


def _folded(key: str) -> str:
    return key.strip().casefold().replace("_", "").replace("-", "")
