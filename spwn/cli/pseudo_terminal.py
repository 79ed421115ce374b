"""Runs a confined command on a pseudo-terminal of its own, for `spwn session attach`.

If it had the user's real terminal, it could inject input into their shell, or keep reading their keys after they had
detached.
"""

import contextlib
import os
import select
import signal
import subprocess
import termios
import tty
from collections.abc import Mapping, Sequence

_CHUNK = 1 << 16


def run_on_pty(command: Sequence[str], env: Mapping[str, str]) -> int:
    ours, theirs = os.openpty()
    saved = termios.tcgetattr(0) if os.isatty(0) else None

    def resize(*_: object) -> None:
        with contextlib.suppress(termios.error):
            termios.tcsetwinsize(ours, termios.tcgetwinsize(0))

    resize()
    process = subprocess.Popen(command, cwd="/", env=env, preexec_fn=lambda: os.login_tty(theirs), pass_fds=[theirs])
    os.close(theirs)
    before = signal.signal(signal.SIGWINCH, resize)
    try:
        if saved:
            tty.setraw(0)
        _relay(ours, process)
    finally:
        if saved:
            termios.tcsetattr(0, termios.TCSAFLUSH, saved)
        signal.signal(signal.SIGWINCH, before)
        os.close(ours)
    return process.wait()


def _relay(terminal: int, process: subprocess.Popen[bytes]) -> None:
    sources = [terminal, 0]
    # A pseudo-terminal raises an OSError once its other side has been closed.
    with contextlib.suppress(OSError):
        while (ready := select.select(sources, [], [], 0.1)[0]) or process.poll() is None:
            if terminal in ready:
                os.write(1, os.read(terminal, _CHUNK))
            if 0 in ready:
                if not (typed := os.read(0, _CHUNK)):
                    sources.remove(0)
                os.write(terminal, typed or b"\x04")
