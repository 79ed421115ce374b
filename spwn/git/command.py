"""Runs git: with a deadline, no terminal and, unless asked, none of the repository's hooks."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.processes import Finished, Launcher, run_command

_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
    # Even with -q, a slow checkout reports its progress, and would die of that if the server had been killed.
    "GIT_PROGRESS_DELAY": "86400",
}
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


@dataclass(frozen=True)
class Git:
    """Git in one folder. `await git("rev-parse", "HEAD")` gives the output, or raises git's own complaint."""

    launcher: Launcher
    folder: Path
    env: Mapping[str, str]
    timeout: float
    description: str | None = None
    """What a timeout says did not finish, if the command's name would not explain it."""

    runs_hooks: bool = False

    def in_worktree(self, folder: Path) -> "Git":
        """The ceiling keeps git from finding some repository further up if the worktree has lost its `.git`."""
        return replace(self, folder=folder).with_env(GIT_CEILING_DIRECTORIES=str(folder.parent))

    def with_env(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    async def __call__(self, *arguments: str, input: str | None = None) -> str:
        finished = await self.attempt(*arguments, input=input)
        if finished.code != 0:
            raise failure(arguments, finished)
        return text(finished)

    async def succeeds(self, *arguments: str) -> bool:
        """The answer of a command that says yes by exiting with 0, and no with 1."""
        finished = await self.attempt(*arguments)
        if finished.code not in (0, 1):
            raise failure(arguments, finished)
        return finished.code == 0

    async def commit_of(self, ref: str) -> str | None:
        return text(await self.attempt("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")) or None

    async def attempt(self, *arguments: str, input: str | None = None) -> Finished:
        try:
            return await run_command(
                self.launcher,
                ["git", *(() if self.runs_hooks else _NO_HOOKS), *arguments],
                cwd=self.folder,
                env={**self.env, **_VARIABLES},
                timeout=self.timeout,
                input=os.fsencode(input) if input else None,
                name=self.description or _name(arguments),
            )
        except SpwnError as error:
            raise SpwnError("git", error.message) from None


def text(finished: Finished) -> str:
    return os.fsdecode(finished.stdout).removesuffix("\n")


def failure(arguments: tuple[str, ...], finished: Finished) -> SpwnError:
    said = (finished.stderr or finished.stdout).decode(errors="replace").strip()
    return SpwnError("git", f"{_name(arguments)} failed: {said or f'exit code {finished.code}'}")


def _name(arguments: tuple[str, ...]) -> str:
    return f"git {next(word for word in arguments if not word.startswith('-') and '=' not in word)}"
