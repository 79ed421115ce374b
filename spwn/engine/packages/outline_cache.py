"""This module caches outlines on disk by content, so that a new server does not parse the same packages again."""

import contextlib
import hashlib
import json
from pathlib import Path
from typing import Any

from spwn.engine.packages import outline
from spwn.engine.packages.outline import Outline

_VERSION = hashlib.sha256(Path(outline.__file__).read_bytes()).hexdigest()[:16]


def cached_outline(cache: Path, text: str) -> Outline:
    path = cache / f"outlines-{_VERSION}" / f"{hashlib.sha256(text.encode()).hexdigest()}.json"
    # An entry is not synced, since there are hundreds. One that was cut short is not JSON, and is made again.
    with contextlib.suppress(OSError, ValueError):
        return _from_json(json.loads(path.read_bytes()))
    parsed = outline.outline_of(text)
    with contextlib.suppress(OSError):  # a full disk costs a second parse, no more
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(vars(parsed), default=sorted))
    return parsed


def _from_json(fields: dict[str, Any]) -> Outline:
    sets: dict[str, Any] = {name: set(value) for name, value in fields.items() if isinstance(value, list)}
    return Outline(**fields | sets)
