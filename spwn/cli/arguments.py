"""The words that the tables of commands are written in."""

Argument = tuple[tuple[str, ...], dict[str, object]]
"""Its flags or its name, and its settings for argparse. One more, `names`, says which names a shell completes."""
Command = tuple[str, str, list[Argument]]
"""Its handler, as `MODULE.FUNCTION` in this package, what it does, and its arguments."""


def word(name: str, about: str | None = None, **more: object) -> Argument:
    return (name.lower(),), {"metavar": name, "help": about, **more}


def option(flags: str, about: str, **more: object) -> Argument:
    return tuple(flags.split()), {"help": about, **more}


def switch(flags: str, about: str) -> Argument:
    return option(flags, about, action="store_true")
