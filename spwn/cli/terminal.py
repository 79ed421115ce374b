"""This module writes the commands' output, which is coloured on a terminal and plain in a pipe.

Text from workflows and agents never acts as control codes on a terminal.
"""

import io
import json
import os
import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import TextIO

from spwn.core.control_codes import escape_control_codes

Piece = str | tuple[str, str]
"""A piece of a line is plain text, or a style's name and text."""

_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_STATUS_STYLES = {
    **dict.fromkeys(("finished", "completed", "done", "ok"), "green"),
    **dict.fromkeys(("running", "thinking"), "cyan"),
    **dict.fromkeys(("failed", "error", "fail", "interrupted", "stuck"), "red"),
    **dict.fromkeys(("verification_failed", "verifier_fault", "commit_failed", "blocked_by_dependency"), "red"),
    **dict.fromkeys(("stopping", "restarting", "parked", "blockedPermission", "blockedQuestion", "warn"), "yellow"),
}


def status(word: str | None) -> Piece:
    """Returns a status word with the colour for its meaning."""
    return _STATUS_STYLES.get(word or "", "dim"), word or "-"


def duration(seconds: float) -> str:
    """Returns a duration in the unit that suits it, such as `40 ms` or `3 min`."""
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def ago(at_ms: int) -> str:
    seconds = time.time() - at_ms / 1000
    return "just now" if seconds < 10 else f"{duration(seconds)} ago"


class Output:
    """An output is stdout or stderr, with the formatting that suits where it leads."""

    def __init__(self, stream: TextIO) -> None:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
        self.is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._coloured = self.is_terminal and not os.environ.get("NO_COLOR")
        self._stream = stream

    def paint(self, *pieces: Piece) -> str:
        """Joins pieces into text that is safe to print, with their colours if the stream takes them."""
        return "".join(
            f"\x1b[{_STYLES[style]}m{escape_control_codes(text)}\x1b[0m"
            if style and self._coloured
            else escape_control_codes(text)
            for style, text in map(_styled, pieces)
        )

    def write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()

    def line(self, *pieces: Piece) -> None:
        self.write(f"{self.paint(*pieces)}\n")

    def json(self, value: object) -> None:
        self.write(f"{json.dumps(value, indent=2 if self.is_terminal else None)}\n")

    def value(self, value: object) -> None:
        """Prints text as it is and anything else as JSON. Control codes are escaped only on a terminal."""
        text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
        self.write((escape_control_codes(text) if self.is_terminal else text).removesuffix("\n") + "\n")

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[Piece]]) -> None:
        """Prints rows as aligned columns on a terminal, and as tab-separated lines with no headings in a pipe."""
        cells = [
            [(style, " ".join(escape_control_codes(text).split())) for style, text in map(_styled, row)] for row in rows
        ]
        if not self.is_terminal:
            self.write("".join("\t".join(text for _, text in row) + "\n" for row in cells))
        else:
            self._draw_table(headings, cells)

    def _draw_table(self, headings: Sequence[str], cells: list[list[tuple[str, str]]]) -> None:
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        table = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headings))
        for number, heading in enumerate(headings, start=1):
            table.add_column(
                heading.upper(),
                no_wrap=number < len(headings) and all(len(row[number - 1][1]) < 32 for row in cells),
                overflow="fold",
            )
        for row in cells:
            table.add_row(*(Text(text, style=style) for style, text in row))
        Console(file=self._stream).print(table)


def report(arguments: Namespace, answer: object, *said: Piece) -> None:
    """Prints `answer` under `--json`, and otherwise the line `said`."""
    if arguments.json:
        out.json(answer)
    else:
        out.line(*said)


def read_input() -> str:
    """Returns all of stdin as text, without a byte order mark."""
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace")


def read_secret(label: str) -> str:
    """Reads a secret from a pipe, or asks for it on a terminal without echoing it. Ctrl-D gives an empty one."""
    import getpass

    try:
        return getpass.getpass(f"{label}: ") if sys.stdin.isatty() else read_input()
    except EOFError:
        return ""


def _styled(piece: Piece) -> tuple[str, str]:
    return ("", piece) if isinstance(piece, str) else piece


out, err = Output(sys.stdout), Output(sys.stderr)
