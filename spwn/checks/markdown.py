"""Finds the code fences, headings and bullets in Markdown, with the block rules of markdown-it-py.

The parser is slow for each line that it reads, so it is given only the lines that could open or close a block.
Unlike in CommonMark, a fence that is never closed is ordinary text: it must not hide the rest of a prompt.
"""

import functools
import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# A list item's marker counts as indentation, so that a fence which opens beside it is paired with its closing line.
_BLOCK_START = re.compile(r"(?P<indent>[-*+] |\d[.)] | {0,3})(?P<fence>```|~~~)|#")


class Fence(NamedTuple):
    """A fenced code block, which opens at line `start` and ends before line `end`. Lines count from 0."""

    info: str
    start: int
    end: int


class Heading(NamedTuple):
    """A line outside any fence that starts with as many `#` as its level."""

    level: int
    title: str
    line: int


class Document:
    """A text's lines, with the fences and headings among them that start with one of `markers`."""

    def __init__(self, text: str, markers: tuple[str, ...] = ("#", "```", "~~~")) -> None:
        self.lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        self.fences: list[Fence] = []
        self.headings: list[Heading] = []
        starts = _block_starts(self.lines, markers)
        while unclosed := self._read_blocks(starts):
            marker, first = unclosed
            starts = {number: line for number, line in starts.items() if number < first or not line.startswith(marker)}

    @property
    def title(self) -> str | None:
        """The text of the first heading of level 1."""
        return next((heading.title for heading in self.headings if heading.level == 1), None)

    def section(self, title: str) -> list[str]:
        """Returns the stripped, non-blank lines under the first `## title`, with those of its subsections."""
        headings = (heading for heading in self.headings if heading.level <= 2)
        for heading in headings:
            if heading.level == 2 and heading.title.lower() == title.lower():
                end = next((following.line for following in headings), len(self.lines))
                lines = (_with_plain_spaces(line).strip() for line in self.lines[heading.line + 1 : end])
                return [line for line in lines if line]
        return []

    def bullets(self, title: str) -> list[str]:
        """Returns the first line of each `-` or `*` item in the section `title`, however deeply it is nested."""
        lines = [line for line in self.section(title) if line.startswith(("-", "*"))]
        tokens = _parser("list", "hr").parse("\n".join(lines))
        items = (token.map[0] for token in tokens if token.map and token.type == "list_item_open" and token.level == 1)
        return [text for number in items if (text := lines[number][1:].strip())]

    def code(self, fence: Fence) -> str:
        """Returns the text between a fence's opening and closing lines."""
        return "\n".join(self.lines[fence.start + 1 : fence.end - 1])

    def without_fences(self) -> str:
        """Returns the text with an empty line in place of each line of a fence."""
        lines = list(self.lines)
        for fence in self.fences:
            lines[fence.start : fence.end] = [""] * (fence.end - fence.start)
        return "\n".join(lines)

    def _read_blocks(self, starts: dict[int, str]) -> tuple[str, int] | None:
        """Sets `fences` and `headings`.

        Returns the marker and line of a fence that is never closed, if there is one.
        """
        numbers = list(starts)
        tokens = _parser("fence", "heading").parse("\n".join([*starts.values(), "end"]))
        self.fences, self.headings = [], []
        for index, token in enumerate(tokens):
            first, after = token.map or (0, 0)
            if token.type == "fence":
                if after > len(numbers):  # the fence ran on into the sentinel line "end"
                    return token.markup[:3], numbers[first]
                self.fences.append(Fence(token.info.strip(), numbers[first], numbers[after - 1] + 1))
            elif token.type == "heading_open" and (title := tokens[index + 1].content):
                self.headings.append(Heading(len(token.markup), title, numbers[first]))
        return None


def _block_starts(lines: list[str], markers: tuple[str, ...]) -> dict[int, str]:
    """Returns, by line number, each line that could be a heading or one end of a fence, from its marker on."""
    starts = {}
    for number, line in enumerate(map(_with_plain_spaces, lines)):
        if (found := _BLOCK_START.match(line)) and (found["fence"] or "#") in markers:
            starts[number] = line[len(found["indent"] or "") :]
    return starts


def _with_plain_spaces(text: str) -> str:
    """Replaces non-breaking spaces, which text from a web page often has and Markdown does not treat as spaces."""
    return text.replace("\xa0", " ")


@functools.cache
def _parser(*block_rules: str) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("zero", {"maxNesting": 100}).enable(block_rules).disable(["inline", "text_join"])
