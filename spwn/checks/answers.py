"""Typed answers: asking for JSON that fits a schema, and finding it in what the agent says."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from spwn.checks.files import refuse_constant
from spwn.core import schemas

_FENCED = re.compile(r"```+[ \t]*(\w*)[ \t]*\r?\n(.*?)```", re.DOTALL)
_OPENING = re.compile(r'\{\s*(?:"[^"\n]*"\s*:|})|\[\s*(?:[\[\]{"\d-]|true|false|null)')
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"|[\[\]{}]')
_COMMON_IN_PROSE = re.compile(r"\[\s*\d*\s*]|\{\s*}")
_MOST_CANDIDATES = 50


class Answer(NamedTuple):
    value: Any
    mismatch: str | None


def request_for(schema: object) -> str:
    shown = json.dumps(schema, indent=2, ensure_ascii=False)
    return f"\n\nEnd your reply with your answer, as JSON in a code fence. It must fit this JSON Schema:\n\n{shown}"


def find(reply: str, schema: dict[str, Any]) -> Answer | None:
    """The last thing that is meant as the answer, whether it fits or not: a draft before it is no answer.

    None if the reply holds no JSON.
    """
    reply = reply.strip().removeprefix("\ufeff")
    if whole := _read(reply, schema, leniently=False):
        return whole
    others = []
    for text in _candidates(reply)[::-1][:_MOST_CANDIDATES]:
        if answer := _read(text, schema, leniently=True):
            if _is_meant(text, answer, schema):
                return answer
            others.append(answer)
    # A bare value counts only as the reply's last word: `[]` and `[1]` are also types, tick boxes and footnotes.
    last_word = re.search(r"(?:^|[\s:])[`*]*(\[\d*]|\{})[`*.]*$", reply[-40:])
    ending = _read(last_word[1] if last_word else reply.rpartition("\n")[2].strip("`"), schema, leniently=False)
    return min(filter(None, [*others, ending]), key=lambda answer: answer.mismatch is not None, default=None)


def _read(text: str, schema: object, *, leniently: bool) -> Answer | None:
    try:
        value = json.loads(text, parse_constant=refuse_constant)
        json.dumps(value, allow_nan=False)  # 1e999
        return None if value and value == schema else Answer(value, schemas.mismatch(value, schema))
    except (ValueError, RecursionError) as error:
        return Answer(None, f"it is not valid JSON: {error}") if leniently else None


def _is_meant(text: str, answer: Answer, schema: dict[str, Any]) -> bool:
    if text.startswith("{") and (keys := [*schema.get("properties", {}), *schema.get("required", [])]):
        return any(json.dumps(key, ensure_ascii=False) in text for key in keys)
    return answer.mismatch is None or {"{": "object", "[": "array"}.get(text[:1]) == schema.get("type")


def _candidates(reply: str) -> list[str]:
    found: list[str] = []
    position = 0
    for fence in _FENCED.finditer(reply):
        found += _bracketed(reply[position : fence.start()])
        if fence[1].lower() in ("", "json", "jsonc", "json5") or _OPENING.match(fence[2].strip()):
            found += [fence[2].strip()] if fence[1] or re.match(r'\s*([\[{"\d-]|true|false|null)', fence[2]) else []
        position = fence.end()
    return [*found, *_bracketed(reply[position:])]


def _bracketed(text: str) -> Iterator[str]:
    """Only the outermost, so that a part of a broken or cut-off answer is never taken for the whole."""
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
            if not opening[0][-1].isdigit():  # which "[0, 1)" is
                yield text[opening.start() :]
                return
            unclosed += 1
