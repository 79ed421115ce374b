"""This module looks a name up in the `exports` or `imports` of a `package.json`, by Node's rules.

They are at https://nodejs.org/api/esm.html#resolution-algorithm-specification.
"""

import re
from collections.abc import Collection
from urllib.parse import unquote

from spwn.core.errors import SpwnError

_EXCLUDED = ""
"""This stands for a target of `null`, which ends the search, where a condition that does not match lets it go on."""


def exported(exports: object, subpath: str, conditions: Collection[str]) -> str | None:
    """Returns the path, such as `./dist/a.js`, that `exports` gives for `.` or `./a`, or None if it gives none."""
    if not isinstance(exports, dict) or not any(key.startswith(".") for key in exports):
        exports = {".": exports}
    if not all(key.startswith(".") for key in exports):
        raise SpwnError("invalid", "the `exports` of its package.json mixes paths with conditions")
    return _look_up(exports, subpath, conditions)


def imported(imports: object, name: str, conditions: Collection[str]) -> str | None:
    """Returns the path, or the other package, that `imports` gives for a name such as `#a`."""
    return _look_up(imports, name, conditions) if isinstance(imports, dict) else None


def _look_up(table: dict[str, object], name: str, conditions: Collection[str]) -> str | None:
    if name in table and "*" not in name:
        return _choose(table[name], conditions, name.startswith("#")) or None
    patterns = sorted((key for key in table if key.count("*") == 1), key=lambda key: (-key.index("*"), -len(key)))
    for pattern in patterns:
        before, after = pattern.split("*")
        if name.startswith(before) and name.endswith(after) and len(name) >= len(pattern):
            target = _choose(table[pattern], conditions, name.startswith("#"))
            matched = name[len(before) : len(name) - len(after)]
            if target and _has_forbidden_part(matched):
                raise SpwnError("invalid", "a path within a package cannot hold `.`, `..` or `node_modules`")
            return target.replace("*", matched) if target else None
    return None


def _choose(target: object, conditions: Collection[str], may_be_package: bool) -> str | None:
    if target is None or target == []:
        return _EXCLUDED
    if isinstance(target, list):
        return _first_valid(target, conditions, may_be_package)
    if isinstance(target, dict):
        matching = (value for key, value in target.items() if key == "default" or key in conditions)
        chosen = (_choose(value, conditions, may_be_package) for value in matching)
        return next((each for each in chosen if each is not None), None)
    if isinstance(target, str):
        is_path = target.startswith("./") and not _has_forbidden_part(target[2:])
        if is_path or (may_be_package and target and not target.startswith((".", "/", "#"))):
            return target
    raise SpwnError("invalid", f"its package.json leads to {str(target)[:100]!r}, which is not a path in the package")


def _first_valid(targets: list[object], conditions: Collection[str], may_be_package: bool) -> str | None:
    last: SpwnError | str | None = None
    for target in targets:
        try:
            chosen = _choose(target, conditions, may_be_package)
        except SpwnError as error:
            last = error
            continue
        if chosen:
            return chosen
        last = last if chosen is None else chosen
    if isinstance(last, SpwnError):
        raise last
    return last


def _has_forbidden_part(path: str) -> bool:
    return not {".", "..", "node_modules"}.isdisjoint(re.split(r"[/\\]", unquote(path).lower()))
