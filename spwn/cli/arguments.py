"""Helpers for declaring commands as plain data.

The tables in `grammar.py` are data, and not argparse calls, so that shell completion and the suggestions for a mistyped
command can read them too.
"""

import os

Argument = tuple[tuple[str, ...], dict[str, object]]
"""An argument's flags or name, and its options for argparse. The extra option `names` says what a shell completes."""
Command = tuple[str, str, list[Argument]]
"""A command's handler (`MODULE.FUNCTION` in this package), its help text and its arguments."""


def positional(name: str, about: str | None = None, **more: object) -> Argument:
    return (name.lower(),), {"metavar": name, "help": about, **more}


def option(flags: str, about: str, **more: object) -> Argument:
    return tuple(flags.split()), {"help": about, **more}


def switch(flags: str, about: str) -> Argument:
    return option(flags, about, action="store_true")


def absolute_path(typed: str) -> str:
    """Resolves a path that the user typed, since the server has a working folder and a home of its own."""
    return os.path.abspath(os.path.expanduser(typed))  # noqa: PTH100, PTH111 (pathlib's raises for an unknown user)
