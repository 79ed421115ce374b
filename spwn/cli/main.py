"""This module parses the command line and runs one command. It imports only that command's code, to start quickly."""

import argparse
import contextlib
import gc
import importlib
import os
import sys

from spwn.cli.grammar import misspelling_in, parser_for
from spwn.core.errors import SpwnError

_FAILURES = ("internal", "store", "verify")  # these exit with 1; any other error is a refusal, and exits with 2


def main() -> None:
    gc.set_threshold(100_000)  # most commands are over before a collection could pay for itself
    code = _exit_code(_parse_arguments())
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os._exit(code)  # taking the interpreter apart would be another tenth of the command's time


def _parse_arguments() -> argparse.Namespace:
    """Returns the command line's arguments, or exits with a message if they name no valid command."""
    parser = parser_for(sys.argv[1:])
    if sys.argv[1:3] == ["packet", "workspace"]:
        parser.exit(2, "spwn: a workspace needs no preparing: `spwn packet run --workspace NAME` makes one\n")
    if misspelling := misspelling_in(sys.argv[1:]):
        parser.exit(2, f"spwn: {misspelling}\n")
    try:
        arguments, stray = parser.parse_known_args()
        if "prompts" in arguments and all(each.isdigit() for each in stray):  # ids that came after a flag
            arguments.prompts, stray = [*arguments.prompts, *stray], []
        if "text" in arguments and vars(arguments).get("folder", "") is None and stray and stray[0][:2] != "--":
            arguments.folder, arguments.text = arguments.text, stray.pop(0)  # a flag came between the two
        if stray:
            parser.exit(2, f"spwn: unexpected argument '{stray[0]}'{_hint(stray[0], arguments)}. See --help.\n")
    except SystemExit as leaving:  # to a hook, 2 from `spwn prompt` means that it was declined
        sys.exit(3 if leaving.code and sys.argv[1:2] == ["prompt"] else leaving.code)
    if "handler" not in arguments:
        parser.print_help()
        sys.exit(2)
    return arguments


def _hint(stray: str, arguments: argparse.Namespace) -> str:
    """Returns advice to add to the error about a stray argument, or an empty string."""
    import difflib

    if "=" not in stray and (
        near := difflib.get_close_matches(stray, [f"--{name}" for name in vars(arguments)], 1, 0.8)
    ):
        return f"; the nearest is {near[0].replace('_', '-')}"
    pair = stray.lstrip("-") if "=" in stray else "KEY=VALUE"
    return f"; an input is given as -i {pair}" if "input" in arguments else ""


def _exit_code(arguments: argparse.Namespace) -> int:
    """Runs the command and returns its exit code. An expected error is printed as a message, with no traceback."""
    from spwn.cli.terminal import err, out

    try:
        return _run(arguments)
    except SpwnError as error:
        err.line(("red", "spwn: "), error.message)
        if arguments.json:
            out.json({"error": error.to_json()})
        return 1 if error.code in _FAILURES else 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # `| head`
        return 141
    except OSError as error:
        err.line(("red", "spwn: "), str(error))
        return 1


def _run(arguments: argparse.Namespace) -> int:
    """Imports the command's handler and calls it."""
    if os.name == "nt":
        raise SpwnError("invalid", "spwn runs on Linux and macOS; on Windows, use it inside WSL (`wsl --install`)")
    from spwn.cli.terminal import err
    from spwn.client.transport import Transport

    server = Transport()
    server.warn = lambda text: err.line(("yellow", "spwn: "), text)
    module, _, function = arguments.handler.partition(".")
    return getattr(importlib.import_module(f"spwn.cli.{module}"), function)(server, arguments) or 0
