"""Finds out which workflow was running when native code crashed the process.

Python's fault handler writes the crashing thread's stack to a file. Each sandbox's code runs inside a function that is
named after its workflow, so that stack names the suspect, and nothing has to be written while all is well. A process
that is killed from outside writes nothing.
"""

import ctypes
import faulthandler
import mmap
import os
import re
import sys
import types
from collections.abc import Callable
from pathlib import Path

_SIGNAL_STACK = 256 << 10
_SIGNAL_STACK_OFF = 4 if sys.platform == "darwin" else 2
_SUSPECT_FRAME = re.compile(r" in suspect (.+)$", re.MULTILINE)


class _SignalStack(ctypes.Structure):
    """This is C's `stack_t`, whose last two fields are the other way round on macOS."""

    _size, _flags = ("size", ctypes.c_size_t), ("flags", ctypes.c_int)
    _fields_ = (("start", ctypes.c_void_p), *((_size, _flags) if sys.platform == "darwin" else (_flags, _size)))


_set_signal_stack = ctypes.PyDLL(None).sigaltstack


def report_to(path: Path) -> None:
    """Makes a crash of this process append its stack to the file at `path`."""
    faulthandler.enable(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), all_threads=False)


def suspects_in(report: str) -> list[str]:
    return _SUSPECT_FRAME.findall(report)


def as_suspect(suspect: str) -> Callable[..., None]:
    """Returns a function that calls its first argument with the rest, and has a crash in there blamed on `suspect`.

    The report shows only ASCII as it is, and only 500 characters of a name.
    """
    return types.FunctionType(_call.__code__.replace(co_name=f"suspect {suspect}"), {}) if suspect else _call


def run_with_signal_stack(work: Callable[[], None]) -> None:
    """Runs `work` with an alternate signal stack, so that even a stack overflow on this thread can be reported."""
    with mmap.mmap(-1, _SIGNAL_STACK, mmap.MAP_PRIVATE) as memory:
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        _set_signal_stack(ctypes.byref(_SignalStack(start=start, size=_SIGNAL_STACK)), None)
        try:
            work()
        finally:
            _set_signal_stack(ctypes.byref(_SignalStack(size=_SIGNAL_STACK, flags=_SIGNAL_STACK_OFF)), None)


def _call(work: Callable[..., object], *arguments: object) -> None:
    work(*arguments)
