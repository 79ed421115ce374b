"""Checks the clauses of a contract that are about one file.

Each check returns the details for the report, or raises `Unmet`. The checks block, so they are run on a thread.
"""

import json
import re
from pathlib import Path
from typing import Any

from spwn.checks import contract, patterns, yaml_text
from spwn.checks.report import Fault, Unmet
from spwn.core import limits

_MISSING = object()


def exists(path: Path, entry: contract.PathEntry) -> str:
    if not path.exists():
        raise Unmet("it does not exist")
    return "it exists"


def is_absent(path: Path, entry: contract.PathEntry) -> str:
    if path.exists() or path.is_symlink():
        raise Unmet("it exists, and should not")
    return "it is absent"


def contains(path: Path, entry: contract.Contains) -> str:
    if entry.text.replace("\r\n", "\n") not in _read(path):
        raise Unmet(f"it does not contain: {entry.text}")
    return "it contains the text"


def matches(path: Path, entry: contract.Matches) -> str:
    if not patterns.is_found(patterns.compiled(entry.pattern), _read(path)):
        raise Unmet(f"it does not match /{entry.pattern}/")
    return "it matches"


def is_finished_doc(path: Path, entry: contract.Doc) -> str:
    """Checks that a document is not empty, has its required sections, and has no line that starts with a marker.

    Having fewer than `min_lines` is mentioned in the details, and does not fail the check.
    """
    text = _read(path)
    lines = text.split("\n")
    count = sum(bool(line.strip()) for line in lines)
    problems = [] if count else ["it is empty"]
    problems += [f"it lacks the section: {section}" for section in entry.requires_sections if section not in text]
    if entry.forbids_markers:
        marker = re.compile(rf"\s*+([-*+]\s+|#+\s*)?({'|'.join(map(re.escape, entry.forbids_markers))})(\b|\s|$)")
        problems += [f"line {n} is unfinished: {line[:200]}" for n, line in enumerate(lines, 1) if marker.match(line)]
    _require_none(problems)
    return f"{count} lines" + (f", where {entry.min_lines} were hoped for" if count < (entry.min_lines or 0) else "")


def is_yaml(path: Path, entry: contract.Yaml) -> str:
    try:
        found = yaml_text.documents(_read(path))
    except ValueError as error:
        raise Unmet(f"it is not YAML: {error}") from None
    _require_none([problem for document in found or [None] for problem in _wrong_root(document, entry.root)])
    return "it is YAML"


def is_json(path: Path, entry: contract.JsonEntry) -> str:
    try:
        value = json.loads(_read(path), parse_constant=refuse_constant)
    except (ValueError, RecursionError) as error:
        raise Unmet(f"it is not JSON: {error}") from None
    problems = _wrong_root(value, entry.root)
    problems += [f"{at} is missing" for at in entry.required_paths if _at(value, at) is _MISSING]
    empty = (_MISSING, None, "", [], {})  # type: ignore[var-annotated]
    problems += [f"{at} is missing or empty" for at in entry.non_empty_paths if _at(value, at) in empty]
    for at, keys in entry.array_items_require.items():
        if not isinstance(items := _at(value, at), list):
            problems.append(f"{at or 'the top level'} is not an array")
            continue
        for n, item in enumerate(items):
            problems += [f"{at}[{n}] lacks {key}" for key in keys if not (isinstance(item, dict) and key in item)]
    for rule in entry.array_none_match:
        items = _at(value, rule.path)
        for n, item in enumerate(items if isinstance(items, list) else []):
            found = _at(item, rule.field)
            if found == rule.equals and isinstance(found, bool) == isinstance(rule.equals, bool):
                problems.append(f"{rule.path}[{n}].{rule.field} is {json.dumps(rule.equals)}")
    _require_none(problems)
    return "it is JSON"


def refuse_constant(word: str) -> None:
    """Rejects `NaN` and `Infinity`, which Python's JSON parser would otherwise accept."""
    raise ValueError(f"{word} is not a JSON value")


def as_text(data: bytes) -> str:
    """Decodes bytes as UTF-8, dropping a byte order mark, replacing invalid bytes, and turning CRLF into LF."""
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _read(path: Path) -> str:
    if not path.is_file():
        raise Unmet("it is not a file" if path.exists() else "it does not exist")
    if path.stat().st_size > limits.PAYLOAD:
        raise Fault(limits.too_large("it", limits.PAYLOAD).message)
    return as_text(path.read_bytes())


def _wrong_root(value: object, wanted: str | None) -> list[str]:
    found = "map" if isinstance(value, dict) else "list" if isinstance(value, list) else "scalar"
    return [f"its top level is a {found}, not a {wanted}"] if wanted not in (None, found) else []


def _at(value: Any, dotted: str) -> Any:
    """Returns the value at a dotted path, such as `a.b`, or `_MISSING` if there is none."""
    for key in dotted.split(".") if dotted else []:
        value = value.get(key, _MISSING) if isinstance(value, dict) else _MISSING
    return value


def _require_none(problems: list[str]) -> None:
    if problems:
        raise Unmet("\n".join(problems[:100]))
