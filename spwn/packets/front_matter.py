"""Reads and writes Markdown files that start with front matter: YAML between two lines of `---`."""

import difflib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from spwn.checks import yaml_text
from spwn.checks.markdown import Document
from spwn.core.errors import SpwnError
from spwn.core.files import read_text_file

_OPENS = re.compile(r"\s*---[ \t]*(\n|$)")
_CLOSES = re.compile(r"^---[ \t]*(\n|\Z)", re.MULTILINE)
# Catches front matter that lacks its `---` lines. Ignoring it would drop a contract, or start a real agent.
_MISPLACED_KEY = re.compile(r"^(verify|provider|profile|repos|simulate):", re.MULTILINE)
_MISPLACED_CONTRACT = re.compile(r"^verify:[\s{]*[a-z_]+:", re.MULTILINE)


class Page(NamedTuple):
    """The fields of a file's front matter, and the Markdown that follows them."""

    fields: dict[str, Any]
    body: str


def read(path: Path, prepare: Callable[[str], str] = str) -> Page:
    """Reads a file's fields, without any that are null, and its body. `prepare` edits the YAML first."""
    before, matter, after = _split(path)
    try:
        fields = next(iter(yaml_text.documents(prepare(matter), before.count("\n") + 1)), None) or {}
    except ValueError as error:
        raise SpwnError("invalid", f"{path}: its front matter is not YAML: {error}") from None
    if not isinstance(fields, dict):
        raise SpwnError("invalid", f"{path}: its front matter should be a mapping, with lines such as `name: ...`")
    body = _CLOSES.sub("", after, 1) if before else after
    return Page({str(key): value for key, value in fields.items() if value is not None}, body)


def refuse_near_misses(fields: dict[str, Any], important: tuple[str, ...], path: Path) -> None:
    """Refuses a key that looks like a typo for one of `important`. Other unknown keys are ignored.

    Ignoring `Provider: simulated`, for example, would start a real agent.
    """
    absent = [name for name in important if name not in fields]
    for key in fields.keys() - {*important}:
        for meant in difflib.get_close_matches(key.strip().lower().replace("-", "_"), absent, 1, 0.93):
            raise SpwnError("invalid", f"{path}: unknown key '{key}': did you mean '{meant}'?")


def text_of(fields: dict[str, Any], body: str = "") -> str:
    """Returns the text of a file with `fields` as its front matter."""
    return f"---\n{_dump(fields)}---\n{body}"


def with_field(path: Path, key: str, value: object) -> str:
    """Returns the file's text with one key replaced or added, and with the comments around that key kept."""
    before, matter, after = _split(path)
    if not before:
        return text_of({key: value}, after)
    start = end = len(matter)
    for name, old in node.value if (node := yaml.compose(matter, yaml_text.Loader)) else []:
        if name.value == key:
            while isinstance(old, yaml.CollectionNode) and old.value and not old.flow_style:
                old = old.value[-1][1] if isinstance(old, yaml.MappingNode) else old.value[-1]
            start, end = name.start_mark.index, matter.find("\n", old.end_mark.index - 1) + 1
    return f"{before}{matter[:start]}{_dump({key: value})}{matter[end:]}{after}"


def _split(path: Path) -> tuple[str, str, str]:
    """Returns a file's text in three parts: through the opening `---`, the YAML, and from the closing `---`."""
    text = read_text_file(path)
    if not (opening := _OPENS.match(text)):
        if misplaced := _outside_fences(_MISPLACED_KEY, text):
            raise SpwnError(
                "invalid", f"{path}: `{misplaced[0]}` belongs in front matter, at the top and between two lines of ---"
            )
        return "", "", text
    if not (closing := _CLOSES.search(text, opening.end())):
        raise SpwnError("invalid", f"{path}: its front matter is never closed by a line of ---")
    if _outside_fences(_MISPLACED_CONTRACT, text[closing.end() :]):
        raise SpwnError("invalid", f"{path}: `verify:` comes after the line of --- that ends the front matter")
    return text[: opening.end()], text[opening.end() : closing.start()], text[closing.start() :]


def _outside_fences(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """Finds `pattern` outside code fences. The Markdown is parsed only if the pattern occurs at all."""
    return pattern.search(text) and pattern.search(Document(text).without_fences())


def _dump(fields: dict[str, Any]) -> str:
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=1000) if fields else ""
