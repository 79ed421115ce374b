"""This module reads GitHub's responses: the value in one, the page after it, and what an error says."""

import contextlib
import json
import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from spwn.core.http import Response

_NEXT = re.compile(r'<([^>]+)>;\s*rel="next"')
# GitHub labels a file's own contents "application/vnd.github.raw+json", whatever they are.
_JSON_TYPE = re.compile(r"|application/json|application/(?!vnd\.github(\.v3)?\.(raw|html)\b).+\+json")
_TEXT_TYPE = re.compile(r"text/.+|application/vnd\.github(\.v3)?\.(diff|patch)")


def body_of(response: Response) -> Any:
    """Returns a response's body as JSON if it is JSON, and otherwise as text, or None if it is empty."""
    if _JSON_TYPE.fullmatch(_media_type(response)):
        with contextlib.suppress(ValueError):
            return json.loads(response.text)
    return response.text or None


def is_binary(response: Response) -> bool:
    """Tells whether a body is binary. A log or a diff counts as text even if some of its bytes are not UTF-8."""
    return not response.is_text and not _TEXT_TYPE.fullmatch(_media_type(response))


def next_page(response: Response) -> str | None:
    found = _NEXT.search(response.headers.get("link", ""))
    return found[1] if found else None


def query_of(url: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(url).query))


def error_message(response: Response) -> str:
    body = body_of(response)
    if not isinstance(body, dict):
        return response.text[:200] or response.status_text
    return "; ".join([str(body.get("message", "")), *(str(each["message"]) for each in errors_in(body))])


def errors_in(body: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the `errors` of a REST or GraphQL body, each with a `message`. Some are only text, and some have none."""
    errors = body["errors"] if isinstance(body.get("errors"), list) else []
    return [
        {**error, "message": error.get("message") or json.dumps(error)}
        if isinstance(error, dict)
        else {"message": error}
        for error in errors
    ]


def _media_type(response: Response) -> str:
    return response.headers.get("content-type", "").partition(";")[0].strip().lower()
