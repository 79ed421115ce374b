"""This module draws the line at the foot of a terminal that says what a command is waiting for."""

import itertools
import threading
import time

from spwn.cli.terminal import Output, duration

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.12
_ERASE = "\r\x1b[K"


class StatusLine:
    """A status line shows a spinner and some text during a `with` block, if `output` is a terminal.

    Anything else that is printed meanwhile must go through `write`.
    """

    def __init__(self, output: Output, text: str = "") -> None:
        self._output = output
        self._text, self._since = text, time.monotonic()
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._shown = False

    def __enter__(self) -> "StatusLine":
        if self._output.is_terminal:
            threading.Thread(target=self._spin, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self.write(self._output, "")

    def show(self, text: str) -> None:
        """Replaces the line's text, and restarts its timer."""
        self._text, self._since = " ".join(text.split()), time.monotonic()

    def write(self, output: Output, text: str) -> None:
        """Erases the status line and writes `text` to `output`. The next frame draws the line again."""
        with self._lock:
            if self._shown:
                self._output.write(_ERASE)
            self._shown = False
            output.write(text)

    def _spin(self) -> None:
        for frame in itertools.cycle(_SPINNER):
            self._stopped.wait(_FRAME_SECONDS)
            waited = time.monotonic() - self._since
            line = self._output.paint(
                ("cyan", frame), " ", ("dim", self._text + (f" · {duration(waited)}" if waited > 2 else ""))
            )
            with self._lock:
                if self._stopped.is_set():
                    return
                self._output.write(f"{_ERASE}\x1b[?7l{line}\x1b[?7h")  # with wrapping off, it stays one line
                self._shown = True
