"""This module maps a position in compiled JavaScript back to the TypeScript that the user wrote, for stack traces."""

import bisect
import string
from collections.abc import Iterator
from functools import cached_property

_DIGITS = {char: n for n, char in enumerate(string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/")}


class SourceMap:
    """This class reads the `mappings` of a version 3 source map with one source. Lines and columns count from 1."""

    def __init__(self, mappings: str) -> None:
        self._mappings = mappings

    def original(self, line: int, column: int) -> tuple[int, int]:
        """Returns the line and column in the source for a position in the compiled code."""
        after = bisect.bisect_right(self._segments, (line, column), key=lambda segment: segment[:2])
        # A position in a line's indentation belongs to that line's first segment, not to the line before.
        starts_the_line = after == 0 or self._segments[after - 1][0] != line
        if starts_the_line and after < len(self._segments) and self._segments[after][0] == line:
            after += 1
        return self._segments[after - 1][2:] if after else (1, 1)

    @cached_property
    def _segments(self) -> list[tuple[int, int, int, int]]:
        segments = []
        source_line = source_column = 1
        for line, group in enumerate(self._mappings.split(";"), start=1):
            column = 1
            for deltas in (list(_numbers(segment)) for segment in group.split(",") if segment):
                column += deltas[0]
                if len(deltas) > 1:
                    source_line += deltas[2]
                    source_column += deltas[3]
                    segments.append((line, column, source_line, source_column))
        return segments


def _numbers(segment: str) -> Iterator[int]:
    """Decodes one segment of the mappings, whose numbers are in base64 VLQ."""
    value = shift = 0
    for digit in map(_DIGITS.__getitem__, segment):
        value |= (digit & 31) << shift
        shift += 5
        if not digit & 32:
            yield -(value >> 1) if value & 1 else value >> 1
            value = shift = 0
