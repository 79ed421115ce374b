"""Typed answers: asking for JSON that fits a schema, and finding it in what the agent says."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from spwn import schemas
from spwn.checks.files import refuse_constant

_FENCED = re.compile(r"```+[ \t]*\w*[ \t]*\r?\n(.*?)```", re.DOTALL)
_OPENING = re.compile(r'\{\s*["}]|\[\s*(?:[\[\]{"\d-]|true|false|null)')
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"|[\[\]{}]')
_MOST_CANDIDATES = 50


class Answer(NamedTuple):
    value: Any
    misfit: str | None


def request_for(schema: object) -> str:
    shown = json.dumps(schema, indent=2, ensure_ascii=False)
    return f"\n\nEnd your reply with your answer, as JSON in a code fence. It must fit this JSON Schema:\n\n{shown}"


def find(reply: str, schema: object) -> Answer | None:
    """The likeliest value that fits, or else the longest that does not. None if the reply holds no JSON."""
    misfits = []
    for text in dict.fromkeys(_candidates(reply)):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(text, parse_constant=refuse_constant)
            json.dumps(value, allow_nan=False)  # 1e999
            if value == schema and value:  # only repeated
                continue
            if not (why := schemas.misfit(value, schema)):
                return Answer(value, None)
            misfits.append((len(text), Answer(value, why)))
    return max(misfits, key=lambda misfit: misfit[0])[1] if misfits else None


def _candidates(reply: str) -> Iterator[str]:
    """Later ones first, since an agent thinks aloud before it answers."""
    reply = reply.strip().removeprefix("\ufeff")
    yield reply
    yield from _FENCED.findall(reply)[::-1][:_MOST_CANDIDATES]
    yield from list(_bracketed(reply))[::-1][:_MOST_CANDIDATES]
    yield reply.rpartition("\n")[2].strip("`")


def _bracketed(text: str) -> Iterator[str]:
    """Only the outermost, so that a part of a broken or cut-off answer is never taken for the whole."""
    position, unclosed = 0, 0
    while (opening := _OPENING.search(text, position)) and unclosed < _MOST_CANDIDATES:
        depth, position = 0, opening.start() + 1
        for token in _TOKEN.finditer(text, opening.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth == 0:
                yield text[opening.start() : token.end()]
                position = token.end()
                break
        else:
            if not opening[0][-1].isdigit():  # which "[0, 1)" is
                return
            unclosed += 1
