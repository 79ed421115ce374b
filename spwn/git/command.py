"""Runs git commands with a timeout, no terminal and, unless asked, none of the repository's hooks.

Every git command goes through `Git`, so that a user's configuration cannot make one hang, prompt or run a script.
"""

import os
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from spwn.core.checkouts import git_dir_of
from spwn.core.errors import SpwnError
from spwn.processes import Finished, Launcher, run_command

_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",  # `git replace` could show a check other files than those that land
    "LC_ALL": "C",
    # Even with -q, a slow checkout reports its progress, and that write would kill it if the server had died.
    "GIT_PROGRESS_DELAY": "86400",
}
# A hook is a file or, in a newer git, an entry in the configuration. spwn's commands can cause these events.
_HOOK_EVENTS = (
    *("post-index-change", "reference-transaction", "post-checkout", "pre-merge-commit", "prepare-commit-msg"),
    *("commit-msg", "post-merge", "pre-push", "pre-auto-gc"),
)
_NO_HOOKS = (f"core.hooksPath={os.devnull}", *(f"hook.{event}.enabled=false" for event in _HOOK_EVENTS))
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_ALWAYS = ("submodule.recurse=false",)  # `submodules.py` handles submodules itself


@dataclass(frozen=True)
class Git:
    """Runs git in one folder.

    `await git("rev-parse", "HEAD")` returns the command's output, or raises a `SpwnError` with git's own message.
    """

    launcher: Launcher
    folder: Path
    env: Mapping[str, str]
    timeout: float
    description: str | None = None
    """What a timeout's message calls the work, where the command's name would not explain it."""

    program: str = "git"
    runs_hooks: bool = False
    confined: "Confined | None" = None
    """Set if git runs in a sandbox, where an agent can forge its output."""

    @property
    def outside(self) -> "Git":
        """Returns a `Git` that runs outside any sandbox, on the project's own repository."""
        return self.confined.outside if self.confined else self

    @property
    def git_dir(self) -> Path:
        """Returns this worktree's git folder as the server sees it. In a confined one, symlinks may lead anywhere."""
        is_private = self.confined and self.confined.worktree == self.folder
        return self.confined.git_dir if self.confined and is_private else git_dir_of(self.folder)

    def in_worktree(self, folder: Path) -> "Git":
        """Returns a `Git` for the worktree at `folder`.

        The ceiling keeps git from finding some other repository further up if the worktree has lost its `.git`.
        """
        return replace(self, folder=folder).with_env(GIT_CEILING_DIRECTORIES=str(folder.parent))

    def with_env(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    async def __call__(self, *arguments: str, input: str | None = None) -> str:
        finished = await self.attempt(*arguments, input=input)
        if finished.code != 0:
            raise failure(arguments, finished)
        return text(finished)

    async def succeeds(self, *arguments: str) -> bool:
        """Runs a command that answers by its exit code: 0 gives True, 1 gives False, and any other raises."""
        finished = await self.attempt(*arguments)
        if finished.code not in (0, 1):
            raise failure(arguments, finished)
        return finished.code == 0

    async def commit_of(self, ref: str) -> str | None:
        """Returns the id of the commit that `ref` names, or None if it names none."""
        return text(await self.attempt("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")) or None

    async def attempt(self, *arguments: str, input: str | None = None) -> Finished:
        """Runs a command and returns how it ended, without raising for its exit code."""
        argv, env = self.command(*arguments)
        try:
            return await run_command(
                self.launcher,
                argv,
                cwd=self.folder,
                env=env,
                timeout=self.timeout,
                input=os.fsencode(input) if input else None,
                name=self.description or _name(arguments),
            )
        except SpwnError as error:
            raise SpwnError("git", error.message) from None

    async def run_program(self, *argv: str, input: bytes | None = None) -> None:
        """Runs another program where git would run. In a sandbox, this reaches files that the server must not open."""
        done = await run_command(self.launcher, argv, cwd=self.folder, env=self.env, timeout=self.timeout, input=input)
        if done.code != 0:
            raise SpwnError("git", f"{argv[0]} failed: {done.stderr.decode(errors='replace').strip()}")

    def command(self, *arguments: str) -> tuple[list[str], dict[str, str]]:
        settings = _ALWAYS if self.runs_hooks else (*_ALWAYS, *_NO_HOOKS)
        return [self.program, *(word for setting in settings for word in ("-c", setting)), *arguments], {
            **self.env,
            **_VARIABLES,
        }


class Confined(NamedTuple):
    outside: Git
    """Runs outside the sandbox, on the real git folder. It touches no file of the worktree."""
    worktree: Path
    git_dir: Path
    """The worktree's private git folder (see `private.py`)."""
    halt: Callable[[], Awaitable[None]]
    """Ends every process in the sandbox."""


def object_id(output: str) -> str:
    """Checks that `output` is an object id, and returns it. A confined git's output is not safe to use unchecked."""
    if not _OBJECT_ID.fullmatch(output):
        raise SpwnError("git", f"git gave {output[:80]!r} for an object's id")
    return output


def path_within(output: str) -> str:
    """Checks that a path from git stays inside the work tree, and returns it. A forged index can hold any path."""
    if output.startswith("/") or (".." in output and ".." in output.split("/")):
        raise SpwnError("git", f"git gave a path that leads out of its work tree: {output[:200]!r}")
    return output


def text(finished: Finished) -> str:
    """Returns a command's standard output as text, without the last newline."""
    return os.fsdecode(finished.stdout).removesuffix("\n")


def failure(arguments: tuple[str, ...], finished: Finished) -> SpwnError:
    """Returns the error for a git command that has failed, with what git said."""
    output = (finished.stderr or finished.stdout).decode(errors="replace").strip()
    return SpwnError("git", f"{_name(arguments)} failed: {output or f'exit code {finished.code}'}")


def _name(arguments: tuple[str, ...]) -> str:
    return f"git {next(word for word in arguments if not word.startswith('-') and '=' not in word)}"
