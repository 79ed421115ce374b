"""Shortens an answer to fit a model's context, as JSON that says where something has been left out."""

import json

from spwn.core.models import Json

_DEEPEST = 20
_SHORTEST_TEXT = 200  # so that no id, path or status is ever cut


def abridged(value: Json, size: int) -> str:
    """Gives `value` as JSON text of at most `size` characters. What is too long keeps its start and its end."""
    most = size
    while most:
        try:
            return _encoded(_cut(value, most, size if most == size else _DEEPEST), size)
        except (OverflowError, RecursionError):
            most = most * 3 // 4
    return json.dumps("[left out: it is too large]")


def _encoded(value: Json, size: int) -> str:
    """Raises `OverflowError` as soon as the text is over `size`. Half of a surrogate pair becomes a `?`."""
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False).iterencode(value):
        if len(text := text + piece) > size:
            raise OverflowError
    return text.encode(errors="replace").decode()


def _cut(value: Json, most: int, depth: int) -> Json:
    """Keeps `most` characters of each text, and fewer items of each list and object."""
    if isinstance(value, str):
        half = max(most, _SHORTEST_TEXT) // 2
        gap = len(value) - 2 * half
        return f"{value[:half]}[… {gap} characters left out …]{value[-half:]}" if gap > 0 else value
    if not isinstance(value, (list, dict)):
        return value
    if not depth:
        return "[left out: it is nested too deeply]"
    if isinstance(value, dict):
        keys = list(value)[: max(most // 8, 50)]
        rest = {"…": f"[{len(value) - len(keys)} keys left out]"} if len(keys) < len(value) else {}
        return {_cut(key, most, depth): _cut(value[key], most, depth - 1) for key in keys} | rest
    half = most // 16 + 1
    if (gap := len(value) - 2 * half) > 0:
        value = [*value[:half], f"[… {gap} items left out …]", *value[-half:]]
    return [_cut(each, most, depth - 1) for each in value]
