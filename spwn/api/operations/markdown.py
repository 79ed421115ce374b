"""Parses agents' Markdown for the panel, which builds elements from the result and so never parses markup itself."""

import functools
from typing import Annotated

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.operation import operation
from spwn.core.models import InputModel
from spwn.core.threads import in_thread

_LONGEST_TEXT = 50_000


class ParseMarkdown(InputModel):
    texts: list[Annotated[str, Field(max_length=_LONGEST_TEXT)]] = Field(max_length=100)


class MarkdownToken(TypedDict):
    type: str
    """As markdown-it names it: "paragraph_open", "text", "fence" and so on."""
    tag: str
    content: str
    attrs: dict[str, str | int | float]


@operation(http="POST /markdown")
async def parse(params: ParseMarkdown) -> list[list[MarkdownToken]]:
    """Gives the tokens of each text, in order. HTML in a text stays text."""
    return await in_thread(_parser(), lambda: [_flattened(_parser().parse(text)) for text in params.texts])


@functools.cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _flattened(tokens: list[Token]) -> list[MarkdownToken]:
    """Puts each inline token's children in its place. Hidden tokens, as a tight list's paragraphs are, are left out."""
    return [
        {"type": each.type, "tag": each.tag, "content": each.content, "attrs": each.attrs}
        for token in tokens
        for each in ((token.children or []) if token.type == "inline" else [token])
        if not each.hidden
    ]
