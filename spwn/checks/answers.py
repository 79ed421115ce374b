"""Asks an agent for JSON that fits a schema, and finds that answer in the agent's reply."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from spwn.checks.files import refuse_constant
from spwn.checks.markdown import Document
from spwn.core import schemas

_ONE_MARKER = re.compile(r"(?P<before>(?:[^`]++|``?(?!`))*+)(?P<marker>```++)(?P<after>(?:[^`]++|``?(?!`))*+)")
_LANGUAGE = re.compile(r"\w*")
_JSON_LANGUAGES = ("json", "jsonc", "json5")
_VALUE_START = re.compile(r'[\[{"\d-]|true|false|null')
_VALUE_ENDINGS = (*'}]"0123456789', "true", "false", "null")
_OPENING = re.compile(r'\{\s*(?:"[^"\n]*"\s*:|})|\[\s*(?:[\[\]{"\d-]|true|false|null)')
# No string starts at an escaped quote. If one could, a string that is never closed would be read again from each.
_TOKEN = re.compile(r'(?<!\\)"(?:[^"\\\n]|\\.)*+"|[\[\]{}]')
_COMMON_IN_PROSE = re.compile(r"\[\s*\d*\s*]|\{\s*}")
_MOST_CANDIDATES = 50


class Answer(NamedTuple):
    """A JSON value from a reply, with the reason that it does not fit its schema, or None if it fits."""

    value: Any
    mismatch: str | None


def request_for(schema: object) -> str:
    shown = json.dumps(schema, indent=2, ensure_ascii=False)
    return f"\n\nEnd your reply with your answer, as JSON in a code fence. It must fit this JSON Schema:\n\n{shown}"


def find(reply: str, schema: dict[str, Any]) -> Answer | None:
    """Returns the last value in `reply` that is meant as the answer, or None if the reply holds no JSON.

    The value is returned even if it does not fit `schema`, because an earlier draft that fits is not the answer.
    """
    with schemas.one_time_limit():
        return _find(reply.strip().removeprefix("\ufeff"), schema)


def _find(reply: str, schema: dict[str, Any]) -> Answer | None:
    if whole := _read(reply, schema, leniently=False):
        return whole
    others: list[Answer] = []
    for text in _candidates(reply)[::-1][:_MOST_CANDIDATES]:
        if answer := _read(text, schema, leniently=True):
            if _is_meant(text, answer, schema):
                return answer
            others.append(answer)
    # A bare value counts only at the very end of the reply: `[]` and `[1]` are also types, tick boxes and footnotes.
    last_word = re.search(r"(?:^|[\s:])[`*]*(\[\d*]|\{})[`*.]*$", reply[-40:])
    ending = _read(last_word[1] if last_word else reply.rpartition("\n")[2].strip("`"), schema, leniently=False)
    return min(filter(None, [*others, ending]), key=lambda answer: answer.mismatch is not None, default=None)


def _read(text: str, schema: object, *, leniently: bool) -> Answer | None:
    try:
        value = json.loads(text, parse_constant=refuse_constant)
        json.dumps(value, allow_nan=False)  # rejects 1e999, which parses as infinity
        return None if value and value == schema else Answer(value, schemas.mismatch(value, schema))
    except (ValueError, RecursionError) as error:
        return Answer(None, f"it is not valid JSON: {error}") if leniently else None


def _is_meant(text: str, answer: Answer, schema: dict[str, Any]) -> bool:
    if text.startswith("{") and (keys := [*schema.get("properties", {}), *schema.get("required", [])]):
        return any(json.dumps(key, ensure_ascii=False) in text for key in keys)
    return answer.mismatch is None or {"{": "object", "[": "array"}.get(text[:1]) == schema.get("type")


def _candidates(reply: str) -> list[str]:
    """Returns, in order, the fenced blocks that may be JSON and the bracketed values in the prose around them."""
    if "```" not in reply:
        return list(_bracketed(reply))
    # Tildes are left as prose, since an agent that writes a row of them is more often drawing a line.
    document = Document("\n".join(map(_with_marker_alone, reply.split("\n"))), markers=("```",))
    found: list[str] = []
    prose_start = 0
    for fence in document.fences:
        language, code = fence.info.lower(), document.code(fence).strip()
        if not _LANGUAGE.fullmatch(language) or "```" in code:
            continue  # The answer may start on the opening line, or the markers be mispaired, so this is read as prose.
        found += _bracketed("\n".join(document.lines[prose_start : fence.start]))
        if language in _JSON_LANGUAGES or (_OPENING if language else _VALUE_START).match(code):
            found.append(code)
        prose_start = fence.end
    return [*found, *_bracketed("\n".join(document.lines[prose_start:]))]


def _with_marker_alone(line: str) -> str:
    """Returns a fence's marker a line of its own, as agents also open one after prose and close one after JSON."""
    if not (found := _ONE_MARKER.fullmatch(line)):
        return line
    before, marker, after = found["before"], found["marker"], found["after"].rstrip()
    is_in_a_string = before.replace("\\\\", "").replace('\\"', "").count('"') % 2 == 1
    if before.endswith(_VALUE_ENDINGS) and not is_in_a_string and not after[:1].isalnum():
        return f"{before}\n{marker}\n{after}"
    if after.strip().lower() in _JSON_LANGUAGES:
        return f"{before}\n```{after}"  # The shortest marker is closed by one of any length.
    if _LANGUAGE.fullmatch(after):
        return f"{before}\n{marker}{after}"
    if _LANGUAGE.fullmatch(after.lstrip()):
        return f"{before}\n{marker}"  # The word is a language or a sign-off. A bare marker can both open and close.
    if not before.strip() and not after[0].isalnum() and not _VALUE_START.match(after.lstrip()):
        return f"{marker}\n{after}"
    return line


def _bracketed(text: str) -> Iterator[str]:
    """Yields only the outermost objects and arrays, so that part of a broken answer is not taken for the whole."""
    position, unclosed = 0, 0
    while (opening := _OPENING.search(text, position)) and unclosed < _MOST_CANDIDATES:
        depth, position = 0, opening.start() + 1
        for token in _TOKEN.finditer(text, opening.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth == 0:
                value, position = text[opening.start() : token.end()], token.end()
                yield from [] if _COMMON_IN_PROSE.fullmatch(value) else [value]
                break
        else:
            if not opening[0][-1].isdigit():  # a digit may begin an interval such as "[0, 1)", which is not broken JSON
                yield text[opening.start() :]
                return
            unclosed += 1
