"""This module parses the command line and runs one command. It imports only that command's code, to start quickly."""

import argparse
import contextlib
import gc
import importlib
import os
import sys

from spwn.cli.grammar import GROUPS, parser_for, path_in
from spwn.core.errors import SpwnError

_FAILURES = ("internal", "store", "verify")  # these exit with 1; any other error is a refusal, and exits with 2


def main() -> None:
    gc.set_threshold(100_000)  # most commands are over before a collection could pay for itself
    code = _exit_code(_parse_arguments(sys.argv[1:]))
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    # Skip the interpreter's teardown, which would add a tenth to the command's run time.
    os._exit(code)


def _parse_arguments(words: list[str]) -> argparse.Namespace:
    """Returns the command line's arguments, or exits with a message if they name no valid command."""
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    parser, after_group = parser_for(words), words[1:] if words[:1] and words[0] in GROUPS else words
    if not after_group:
        with contextlib.suppress(SystemExit):
            parser.parse_args([*words, "--help"])
        sys.exit(2)
    if not path_in(words) and after_group[0] not in ("-h", "--help") and words[0] != "--version":
        _refuse(words)
    if words[0] in ("stop", "resume") and words[1:] == ["--all"]:
        parser.exit(2, f"spwn: --all is for the runs of one workflow, so name it: spwn {words[0]} NAME --all\n")
    try:
        arguments, stray = parser.parse_known_args(words)
        if "prompts" in arguments and all(each.isdigit() for each in stray):  # ids that came after a flag
            arguments.prompts, stray = [*arguments.prompts, *stray], []
        if "text" in arguments and vars(arguments).get("folder", "") is None and stray and stray[0][:2] != "--":
            arguments.folder, arguments.text = arguments.text, stray.pop(0)  # a flag came between the two
        if stray:
            _refuse(words, stray[0])
    # A hook reads exit code 2 from `spwn prompt` as "declined", so a usage error there exits with 3.
    except SystemExit as leaving:
        sys.exit(3 if leaving.code and words[0] == "prompt" else leaving.code)
    return arguments


def _refuse(words: list[str], stray: str | None = None) -> None:
    from spwn.cli import suggestions
    from spwn.cli.terminal import err

    said = suggestions.about_unknown_command(words) if stray is None else suggestions.about_stray_argument(words, stray)
    err.line(("red", "spwn: "), said)
    sys.exit(2)


def _exit_code(arguments: argparse.Namespace) -> int:
    """Runs the command and returns its exit code. An expected error is printed as a message, with no traceback."""
    from spwn.cli.terminal import err, out

    try:
        return _run(arguments)
    except SpwnError as error:
        # The user typed a command, and knows nothing of the request that it made.
        err.line(("red", "spwn: "), error.message.removeprefix("the request: "))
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
