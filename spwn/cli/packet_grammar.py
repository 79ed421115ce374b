"""This module declares the `spwn packet` commands and their arguments."""

import argparse

from spwn.cli.arguments import Argument, Command, option, positional, switch

_FOLDER = positional("FOLDER", "the packet's")
_OPTIONAL_FOLDER = positional("FOLDER", "the packet's; the current one unless given", nargs="?", default=".")
_WHERE = [
    positional("FOLDER", "the packet's; unless given, the workspace's or the current one", nargs="?"),
    option("--workspace", "the workspace, with its own sessions and progress", metavar="NAME"),
]
_AGENT = [
    option("--provider", "this agent for every prompt, whatever the packet says"),
    option("--model", "this model"),
]
_SELECTORS: list[Argument] = [
    *_WHERE,
    (("prompts",), {"metavar": "ID", "nargs": "*", "help": "only these prompts, in this order"}),
    option("--phase", "only this phase's prompts", type=int),
    switch("--all", "every prompt, even those that are completed"),
    switch("--remaining", "every prompt that is not completed"),
    switch("--continue", "the prompts after the highest that is completed"),
    option("--from", "leave out the prompts before this one", metavar="ID"),
    option("--through", "leave out the prompts after this one", metavar="ID"),
]
_RUN_OPTIONS = [
    *_AGENT,
    option("--no-commit", "leave the work uncommitted", action="store_false", dest="commit"),
    option("--confine", "in a sandbox; unless given, wherever that can be done", action=argparse.BooleanOptionalAction),
    switch("-d --detach", "start it and return"),
]
_NO_PREFLIGHT = switch("--skip-preflight", "do not check the repositories first")

PACKET_COMMANDS: dict[str, Command] = {
    "packet new": (
        "packets.new",
        "start a packet in a folder",
        [
            _FOLDER,
            option("--name", "the folder's, unless given"),
            option("--profile", "the profile that it takes its options from"),
            option("--provider", "its agent"),
            option("--model", "its model"),
            option("--template --prompt-template", "for its new prompts", dest="prompt_template"),
        ],
    ),
    "packet add": (
        "packets.add",
        "write a new prompt from a template",
        [
            _FOLDER,
            positional("TITLE", "the prompt's name", nargs="?"),
            option("--name", "the same as TITLE"),
            option("--id", "the next number, unless given"),
            option("--phase", "1 unless given", type=int),
            option("--targets --target", "its repos, with commas between", action="append", default=[]),
            option("--commit", "its commit's message"),
            option("--template", "the packet's prompt_template, unless given"),
        ],
    ),
    "packet repo": (
        "packets.repo",
        "add a repository to a packet",
        [
            _FOLDER,
            positional("NAME", "what prompts call it"),
            positional("PATH"),
            switch("--default", "for prompts with no targets"),
        ],
    ),
    "packet profile": (
        "packets.profile",
        "list the profiles, show one, or with any option write one",
        [
            positional("NAME", nargs="?"),
            *(
                option(f"--{name}", f"its {name}")
                for name in ("provider", "model", "reasoning-effort", "permission-mode")
            ),
        ],
    ),
    "packet templates": ("packets.templates", "list the templates for new prompts", [_OPTIONAL_FOLDER]),
    "packet lint": (
        "packets.lint",
        "find mistakes and weak contracts",
        [_OPTIONAL_FOLDER, switch("--strict", "warnings fail too")],
    ),
    "packet doctor": ("packets.doctor", "check the repositories, and look for what is unfinished", [_OPTIONAL_FOLDER]),
    "packet preflight": ("packets.preflight", "check that every repository is there", [_OPTIONAL_FOLDER]),
    "packet explain": ("packets.explain", "show the manifest, with its profile and defaults", [_OPTIONAL_FOLDER]),
    "packet plan": ("packets.plan", "show what would be run, in order", [*_SELECTORS, *_AGENT, _NO_PREFLIGHT]),
    "packet run": (
        "packets.run",
        "run the prompts and follow them; Ctrl-C stops the run",
        [
            *_SELECTORS,
            *_RUN_OPTIONS,
            _NO_PREFLIGHT,
            option(
                "--verify-first",
                "skip a prompt whose contract passes already; on under --remaining",
                action=argparse.BooleanOptionalAction,
            ),
            switch("--keep-going", "after a prompt has failed, try the rest"),
            switch("--dry-run", "only show the plan"),
        ],
    ),
    "packet status": ("packets.status", "show how far each prompt has come", _WHERE),
    "packet verify": ("packets.verify", "evaluate the contracts, with no agent", _SELECTORS),
    "packet repair": (
        "packets.repair",
        "send a prompt's last failures to an agent",
        [
            _FOLDER,
            positional("ID", "the prompt's", nargs="?"),
            option("--prompt", "the same as ID"),
            _WHERE[1],
            *_RUN_OPTIONS,
        ],
    ),
    "packet watch": (
        "packets.watch",
        "print a line about the packet's run at an interval",
        [
            *_WHERE,
            option("--interval", "in seconds; 60 unless given", type=float, default=60),
            switch("--once", "one line"),
        ],
    ),
    "packet steer": (
        "packets.steer",
        "send a message to the prompt that is under way",
        [*_WHERE, positional("TEXT", "- reads standard input")],
    ),
    "packet agent-control": (
        "packets.agent_control",
        "for a packet's agent: say what comes after this iteration",
        [
            positional("ACTION", "%(choices)s", choices=("continue", "repeat", "finish", "blocked", "progress")),
            option("--reason", "why it is finished or blocked"),
            *(option(f"--{name}", "for progress") for name in ("cursor", "unit", "summary")),
        ],
    ),
}
