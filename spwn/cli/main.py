"""The command line's grammar. A command's code is imported only when it is the one that was asked for."""

import argparse
import importlib
import os
import sys
from collections.abc import Callable

from spwn import __version__
from spwn.errors import SpwnError

_RUN = "WORKFLOW/ID, or a workflow's name for its latest run"
_NOT_THE_CALLERS_FAULT = ("internal", "store")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="spwn",
        description="Runs JavaScript and TypeScript workflows that put coding agents to work.",
        epilog="To begin, in a git repository: spwn new hello && spwn run hello --allow",
    )
    parser.add_argument("--version", action="version", version=f"spwn {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(
        name: str, handler: str, about: str, group: "argparse._SubParsersAction[argparse.ArgumentParser]" = commands
    ) -> Callable[..., object]:
        subparser = group.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.")
        subparser.set_defaults(handler=handler)
        subparser.add_argument("--json", action="store_true", help="answer in JSON")
        return subparser.add_argument

    def group(name: str, about: str) -> "argparse._SubParsersAction[argparse.ArgumentParser]":
        return commands.add_parser(name, help=about).add_subparsers(metavar="ACTION", required=True)

    add = command("new", "workflows.new", "write a starter workflow, or an example")
    add("name", metavar="NAME")
    add("--js", action="store_true", help="in JavaScript, not TypeScript")
    add("--example", help="start from this example")
    command("allow", "workflows.allow", "let this project's workflows, hooks and agent definitions run")
    command("disallow", "workflows.disallow", "stop this project's runs, and let no more start")
    command("list", "workflows.listed", "list this project's workflows")

    add = command("run", "runs.run", "run a workflow and follow it; Ctrl-C stops it")
    add("name", metavar="NAME")
    add("-i", "--input", action="append", default=[], metavar="KEY=VALUE", help="give an input")
    add("--id", help="the run's id; if that run exists with the same inputs, it is followed and not run again")
    add("--detach", "-d", action="store_true", help="start it and return")
    add("--allow", action="store_true", help="allow this project first")
    command("stop", "runs.stop", "stop a run")("run", metavar="RUN", help=_RUN)
    add = command("runs", "runs.listed", "list runs, newest first")
    add("name", metavar="NAME", nargs="?", help="only this workflow's")
    add("-n", "--limit", type=int, help="at most this many (on a terminal, 30 unless given)")
    add = command("logs", "runs.logs", "show a run's log")
    add("run", metavar="RUN", help=_RUN)
    add("-f", "--follow", action="store_true", help="keep showing it until the run ends")
    command("state", "workflows.state", "show a workflow's state")("name", metavar="NAME")
    add = command("autostart", "workflows.autostart", "start a workflow now, and whenever the server starts")
    add("name", metavar="NAME")
    add("--off", action="store_true", help="no longer start it with the server")

    command("sessions", "sessions.listed", "list this project's agent sessions")

    token = group("token", "save or forget the GitHub token")
    command("set", "machine.set_token", "save the GitHub token from standard input", token)
    command("clear", "machine.clear_token", "forget the saved GitHub token", token)
    command("status", "machine.status", "show whether the server is up, and what it is doing")
    command("shutdown", "machine.shutdown", "end the server")
    command("doctor", "machine.doctor", "check git, agents, logins and the GitHub token")
    return parser


def _run(arguments: argparse.Namespace) -> int:
    if os.name == "nt":
        raise SpwnError("invalid", "spwn runs on Linux and macOS; on Windows, use it inside WSL (`wsl --install`)")
    from spwn.client.transport import Transport

    module, _, function = arguments.handler.partition(".")
    return getattr(importlib.import_module(f"spwn.cli.{module}"), function)(Transport(), arguments) or 0


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    if "handler" not in arguments:
        parser.print_help()
        sys.exit(2)
    from spwn.cli.terminal import err, out

    try:
        code = _run(arguments)
        sys.stdout.flush()
    except SpwnError as error:
        err.line(("red", "spwn: "), error.message)
        if arguments.json:
            out.json({"error": error.to_json()})
        code = 1 if error.code in _NOT_THE_CALLERS_FAULT else 2
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:  # `| head`
        os._exit(141)
    except OSError as error:
        err.line(("red", "spwn: "), str(error))
        code = 1
    sys.exit(code)
