"""Declares every command and its arguments, and builds the argparse parser from those declarations."""

import argparse
import contextlib
import os
from collections.abc import Sequence

from spwn import __version__
from spwn.cli.arguments import Argument, Command, option, positional, switch
from spwn.cli.packet_grammar import PACKET_COMMANDS

_NAME = positional("NAME", "the workflow", names="workflow")
_RUN = positional("RUN", "WORKFLOW/ID, or a workflow's name for its latest run", names="run")
_INPUT = option("-i --input", "give an input; repeat it for a list", action="append", default=[], metavar="KEY=VALUE")

_SESSION = positional("SESSION", "its id, or the start of it", names="session")
_COMMAND = switch("--command", "the prompt starts with one of the agent's own commands, such as /compact")
_DETACH = switch("-d --detach", "return without waiting for the agent")

_AS_A_NODE = [
    option("--name", "for this machine; by default, its host name"),
    option("--label", "for `machine` to ask for; repeat it for more", action="append", default=[], metavar="KEY=VALUE"),
]

_SECRET = positional("NAME", "as a variable is named, such as ANTHROPIC_API_KEY")
_FOR_PROJECT = switch("--project", "for this project alone")

GROUPS = {
    "session": "start, follow, unblock, land or delete a session",
    "packet": "write, check and run a folder of prompts with contracts",
    "secret": "keep keys and passwords for workflows and agents",
    "notify": "try the notifications",
    "cluster": "spread agents and checks over several machines",
    "token": "save or forget the GitHub token",
    "service": "keep the server up across crashes and reboots",
}
COMMANDS: dict[str, Command] = {
    "new": (
        "workflows.new",
        "write a starter workflow, or an example",
        [
            positional("NAME", "the new workflow's"),
            switch("--js", "in JavaScript, not TypeScript"),
            option("--example", "start from this example", names="example"),
            switch("--global", "for every project, in $SPWN_HOME/workflows/"),
        ],
    ),
    "allow": ("workflows.allow", "let this project's workflows, hooks and agent definitions run", []),
    "disallow": ("workflows.disallow", "stop this project's runs, and let no more start", []),
    "list": ("workflows.listed", "list this project's workflows", []),
    "run": (
        "runs.run",
        "run a workflow and follow it; Ctrl-C stops it",
        [
            _NAME,
            _INPUT,
            option("--id", "the run's id; a run that has it, and the same inputs, is followed and not run again"),
            switch("-d --detach", "start it and return"),
            switch("--allow", "allow this project first"),
            switch("--once", "for CI: no keep-alive restart, and no agent or idle server left behind"),
            switch("--no-input", "fail if a workflow or an agent asks a person anything"),
            option("--timeout", "stop it and its agents after this long, and exit with 1", metavar="SECONDS"),
        ],
    ),
    "stop": ("runs.stop", "stop a run", [_RUN, switch("--all", "stop every open run of the workflow")]),
    "resume": (
        "runs.resume",
        "continue a run that did not finish, on the current code, and follow it until it ends or parks",
        [
            _RUN,
            option("--from", "do this step, and all that ended after it, again", dest="step"),
            switch("-d --detach", "resume it and return"),
            switch("--all", "resume the workflow's runs that are stuck, failed, held or stopped by --all, and return"),
            switch("--stopped", "with --all, also every run that was stopped"),
        ],
    ),
    "emit": (
        "inbox.emit",
        "send an event to a run, which it may start",
        [
            _NAME,
            positional("ID", "the run's id"),
            positional("EVENT", "one of the workflow's meta.events"),
            (("data",), {"metavar": "JSON", "nargs": "?", "help": "its data; - reads standard input"}),
            option("--event-id", "names this occurrence, so that sending it again does nothing"),
            option("--source", "who is sending it"),
        ],
    ),
    "inbox": (
        "inbox.listed",
        "list what waits for a person",
        [option("--after", "only what came after this cursor"), switch("--all", "in every project")],
    ),
    "reply": (
        "inbox.reply",
        "answer an item in the inbox",
        [
            positional("ITEM", "its id in `spwn inbox`", names="item"),
            positional("ANSWER", "an option, text, or JSON for a schema"),
        ],
    ),
    "serve": (
        "serve.serve",
        "open the panel, the HTTP API, webhooks and ATP on loopback, until Ctrl-C",
        [option("--port", "any free one unless given", type=int), switch("--no-open", "do not open a browser")],
    ),
    "runs": (
        "runs.listed",
        "list runs, newest first",
        [
            positional("NAME", "only this workflow's", nargs="?", names="workflow"),
            option("-n --limit", "at most this many (30 on a terminal, or else 1,000)", type=int),
        ],
    ),
    "logs": ("runs.logs", "show a run's log", [_RUN, switch("-f --follow", "keep showing it until the run ends")]),
    "state": ("workflows.state", "show a workflow's state", [_NAME]),
    "autostart": (
        "workflows.autostart",
        "start a workflow now, and whenever the server starts",
        [
            _NAME,
            _INPUT,
            option("--branch", "take its code and its sessions' base from this branch, not the one checked out now"),
            switch("--off", "no longer start it with the server"),
        ],
    ),
    "sessions": (
        "sessions.listed",
        "list this project's agent sessions",
        [switch("--deleted", "those that can be restored")],
    ),
    "session new": (
        "sessions.new",
        "start an agent in a new worktree",
        [
            positional("PROMPT", "its first prompt; - reads standard input", nargs="?"),
            option("--title", "the session's title, and its commits' subject"),
            option("--agent", "which agent"),
            option("--model", "which of the agent's models"),
            option(
                "--mode", "default, acceptEdits, plan or bypassPermissions (unless given, acceptEdits if not confined)"
            ),
            option("--base", "the ref to start from, instead of the checked-out branch"),
            option("--branch", "a new name for its branch, instead of one under spwn/"),
            switch("--fetch", "fetch the base first"),
            option(
                "--confine",
                "in a sandbox; unless given, wherever that can be done",
                action=argparse.BooleanOptionalAction,
            ),
            option("--machine", "local, or a label that its node must have", action="append", metavar="KEY=VALUE"),
            _COMMAND,
            _DETACH,
        ],
    ),
    "session show": (
        "sessions.show",
        "show a session and its conversation",
        [_SESSION, switch("-f --follow", "keep showing it until the turn ends or is blocked")],
    ),
    "session send": (
        "sessions.send",
        "send a prompt and follow the turn; Ctrl-C leaves it going",
        [_SESSION, positional("PROMPT", "- reads standard input"), _COMMAND, _DETACH],
    ),
    "session answer": (
        "sessions.answer",
        "answer a blocked agent and follow the turn",
        [_SESSION, positional("ANSWER", "allow, deny, a choice's number or label, or text for a question"), _DETACH],
    ),
    "session steer": (
        "sessions.steer",
        "say something to the turn under way, which goes on",
        [_SESSION, positional("TEXT", "- reads standard input")],
    ),
    "session fork": ("sessions.fork", "start a session from this one's work and conversation", [_SESSION]),
    "session interrupt": ("sessions.interrupt", "end the turn under way, keeping its work", [_SESSION]),
    "session attach": ("sessions.attach", "carry on in the agent's own command line", [_SESSION]),
    "session diff": ("landing.diff", "show what a session would bring to its base", [_SESSION]),
    "session sync": (
        "landing.sync",
        "merge its base into its worktree",
        [
            _SESSION,
            option(
                "--remote", "fetch from this remote, and merge its branch instead; origin if only --branch is given"
            ),
            option("--branch", "the remote's branch; the base's name unless given"),
        ],
    ),
    "session ready": ("landing.ready", "say that its work may land, for a merge queue to take", [_SESSION]),
    "session merge": (
        "landing.merge",
        "land its work on its base",
        [
            _SESSION,
            option(
                "--verify",
                "only if the session-integrate hooks pass on the merged result; on if there are any",
                action=argparse.BooleanOptionalAction,
            ),
            switch("--squash", "as one commit"),
            option("-m --message", "for the squash, or else for a merge commit"),
        ],
    ),
    "session push": (
        "landing.push",
        "push its commits, never by force",
        [
            _SESSION,
            option("--remote", "origin unless given"),
            option("--branch", "the remote's branch to move; the session's own name unless given"),
            option("--no-verify", "run no session-integrate hook first", action="store_false", dest="verify"),
        ],
    ),
    "session delete": ("sessions.delete", "remove the worktree and branch, saving unmerged work", [_SESSION]),
    "session restore": (
        "sessions.restore",
        "bring a deleted session's work back, as a new session",
        [
            positional("SESSION", "its id, or the start of it", names="deleted session"),
            option("--agent", "which agent, instead of the one that it had"),
        ],
    ),
    "test": (
        "tests.run",
        "run the tests in .spwn/tests/, with scripted agents and a virtual clock",
        [
            positional("FILTER", "only files or tests whose names hold this", nargs="*"),
            switch("--allow", "allow this project first"),
        ],
    ),
    **PACKET_COMMANDS,
    "prompt": (
        "sessions.prompt",
        "inside a hook: ask the session's workflow, and print its answer",
        [
            positional("QUESTION"),
            positional("OPTION", "a possible answer", nargs="*"),
            option("--header", "a short label for the question"),
            switch("--multi", "several options may be chosen; they are printed with commas between"),
        ],
    ),
    "cluster start": (
        "cluster.start",
        "start a cluster's head here, use it, and print the command that joins it",
        [
            option("--address", "where it listens; by default, this machine's address and 6479", metavar="HOST:PORT"),
            option("--slots", "how many turns and checks it runs itself; none by default", type=int, metavar="N"),
            *_AS_A_NODE,
        ],
    ),
    "cluster join": (
        "cluster.join",
        "make this machine a node, with the token in SPWN_CLUSTER_TOKEN",
        [
            positional("ADDRESS", "the head's, as HOST:PORT"),
            option(
                "--slots", "how many turns and checks it runs at once; by default, its cores", type=int, metavar="N"
            ),
            *_AS_A_NODE,
            switch("--foreground", "stay until ended, as a service or a container does"),
        ],
    ),
    "cluster leave": ("cluster.leave", "stop this machine's part in the cluster, and stop using it", []),
    "cluster status": ("cluster.status", "list the cluster's nodes", []),
    "notify test": ("notifications.test", "send a message to each URL in [notify]", []),
    "webhook": ("notifications.webhook", "print the path and the secret of a workflow's webhook", [_NAME]),
    "secret set": (
        "secrets.save",
        "keep a secret, which is read from standard input",
        [_SECRET, _FOR_PROJECT, positional("VALUE", argparse.SUPPRESS, nargs="*", default=[])],
    ),
    "secret list": ("secrets.listed", "list the names of the secrets", []),
    "secret remove": ("secrets.remove", "forget a secret", [_SECRET, _FOR_PROJECT]),
    "usage": (
        "usage.show",
        "show what agents have cost",
        [
            option("--by", "workflow unless given", choices=["workflow", "agent", "model", "day", "project"]),
            option("--since", "from this day on, as in 2027-01-31", metavar="DATE"),
            switch("--all", "in every project"),
        ],
    ),
    "gc": ("upkeep.gc", "free disk space, losing no work", [switch("--dry-run", "only say what would be removed")]),
    "backup": ("upkeep.backup", "write the store, the settings and all unlanded work to a file", [positional("FILE")]),
    "restore": (
        "upkeep.restore",
        "fill an empty SPWN_HOME from a backup",
        [
            positional("FILE"),
            option("--project", "a project's folder has moved", action="append", default=[], metavar="OLD=NEW"),
        ],
    ),
    "service install": ("service.install", "install and start a systemd or launchd user unit", []),
    "service remove": ("service.remove", "stop and remove that unit", []),
    "token set": ("machine.set_token", "save the GitHub token from standard input", []),
    "token clear": ("machine.clear_token", "forget the saved GitHub token", []),
    "status": ("machine.status", "show whether the server is up, and what it is doing", []),
    "shutdown": ("machine.shutdown", "end the server", []),
    "openapi": ("machine.openapi", "print the OpenAPI document of the HTTP API", []),
    "mcp": (
        "mcp.serve",
        "let your own agent start workflows and read runs, over MCP on standard input and output",
        [option("--project", "the project's folder; the current one unless given", metavar="FOLDER")],
    ),
    "completion": (
        "completion.completion",
        "print the script that completes spwn's commands and names in a shell",
        [
            positional("SHELL", "%(choices)s", choices=("bash", "zsh", "fish")),
            option("--line", argparse.SUPPRESS),
            option("--word", argparse.SUPPRESS),
        ],
    ),
    "doctor": ("machine.doctor", "check git, agents, logins and the GitHub token", []),
}


def parser_for(words: Sequence[str]) -> argparse.ArgumentParser:
    """Returns a parser for the command that `words` name, or for all commands if they name none.

    Building every subparser would add a tenth to a command's run time.
    """
    parser = argparse.ArgumentParser(
        prog="spwn",
        description="Runs JavaScript and TypeScript workflows that put coding agents to work.",
        epilog="To begin, in a git repository: spwn new hello && spwn run hello --allow",
        formatter_class=_formatter,
    )
    parser.add_argument("--version", action="version", version=f"spwn {__version__}")
    groups = {"": parser.add_subparsers(title="commands", metavar="COMMAND")}
    for path in [path for path in COMMANDS if path.split()[:1] == words[:1]] or COMMANDS:
        handler, about, _ = COMMANDS[path]
        group, _, name = path.rpartition(" ")
        if group not in groups:
            groups[group] = (
                groups[""].add_parser(group, help=GROUPS[group]).add_subparsers(metavar="ACTION", required=True)
            )
        command = groups[group].add_parser(name, help=about, description=about, formatter_class=_formatter)
        command.set_defaults(handler=handler)
        for flags, settings in arguments_of(path):
            command.add_argument(*flags, **{key: each for key, each in settings.items() if key != "names"})  # type: ignore[arg-type]
    return parser


def arguments_of(path: str) -> list[Argument]:
    return [*COMMANDS[path][2], switch("--json", "answer in JSON")]


def path_in(words: Sequence[str]) -> str | None:
    """Gives the command that the words begin with, such as `session new`."""
    return next((path for path in COMMANDS if path.split() == list(words[: path.count(" ") + 1])), None)


def _formatter(prog: str) -> argparse.HelpFormatter:
    """Returns a help formatter of the terminal's width.

    argparse could find the width itself, but would import shutil and three compression libraries to do so.
    """
    width = 100
    with contextlib.suppress(OSError):
        width = os.get_terminal_size().columns or width
    return argparse.HelpFormatter(prog, width=width - 2)
