"""A session's folder and its branch.

Whatever runs in the folder goes through its `Worktree`, and so through that worktree's launcher: the agent, git, hooks,
commands and contracts. A headless session that was sent to an existing folder has a `Worktree` too, with no branch,
which makes no commit and runs no hook.
"""

import asyncio
import contextlib
import secrets
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded
from spwn.git import conflicts, syncing
from spwn.git.command import Git
from spwn.git.commits import Committed, commit_all, is_uncommitted_work, snapshot
from spwn.git.rescue import rescue
from spwn.git.rollback import roll_back
from spwn.git.status import ignored, status
from spwn.hooks.runner import HookContext, HookPromptHandler, HookRun, Hooks
from spwn.processes import Launcher
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.store.sessions import SessionRow

TRIAL_PREFIX = "trial-"
"""Starts the folder name of each throwaway worktree in which a merge is verified."""


class Uncommitted(NamedTuple):
    has_work: bool
    open_conflicts: list[str]


class Worktree:
    """`background` is a scope of `launcher` that lasts as long as the session, as a development server should."""

    def __init__(
        self, row: SessionRow, repositories: ProjectRepositories, hooks: Hooks, launcher: Launcher, background: Launcher
    ) -> None:
        self.path = Path(row.cwd)
        self.launcher = launcher
        self.background = background
        self.lock = asyncio.Lock()
        """Held by whoever is changing the folder: a turn, a sync, a landing, a deletion or an attached person."""
        self.on_hook_prompt: HookPromptHandler | None = None
        """Answers a hook's `spwn prompt`. It is the `onHookPrompt` that was last given for this session."""
        self._row = row
        self._repositories = repositories
        self._hooks = hooks
        self._ignored_at_first: set[str] = set()

    @property
    def exists(self) -> bool:
        return self.path.is_dir()

    @property
    def branch(self) -> str:
        return self.require_branch()

    @property
    def has_open_merge(self) -> bool:
        return conflicts.merge_head(self.path) is not None

    @property
    def commit_subject(self) -> str:
        return " ".join(self._row.title.split())[:72]

    def require_branch(self) -> str:
        if not self._row.branch:
            raise SpwnError("invalid", f"session {self._row.short_id} has no branch")
        return self._row.branch

    async def add(self, principal: Principal) -> None:
        """Makes the branch and an empty folder, in which the agent can start while `check_out` fills it."""
        if self._row.branch and self._row.base_commit:
            repository = await self._repositories.open(principal)
            await shielded(repository.add_worktree(self.path, self._row.branch, self._row.base_commit))

    async def check_out(self, principal: Principal) -> None:
        if self._row.branch:
            await (await self._repositories.open(principal)).fill(self.path)

    async def remove(self, principal: Principal) -> None:
        """Ends what was left running in the folder, and removes it with its branch. No work is saved."""
        await self.background.end()
        if self._row.branch:
            await (await self._repositories.open(principal)).remove_worktree(self.path, self._row.branch)

    async def save_unmerged_work(self, principal: Principal, recovered: Path) -> None:
        """Saves what `remove` would lose: commits under a ref, and files that no commit may hold in `recovered`."""
        if not (branch := self._row.branch):
            return
        name, git = branch.removeprefix("spwn/"), self._repositories.git(principal)
        saved = await rescue(git, self.path, branch, f"refs/spwn/deleted/{name}", recovered / name)
        if saved.ref:
            principal.log("info", f"session {name}: its unmerged work is saved as {saved.ref}")
        if saved.moved:
            principal.log("info", f"session {name}: moved {', '.join(saved.moved)} to {recovered / name}")

    async def note_ignored_files(self, principal: Principal) -> None:
        """Remembers the ignored paths that are there before any turn, for `is_unchanged`."""
        if self._row.branch:
            self._ignored_at_first = await ignored(self._git(principal))

    async def is_unchanged(self, principal: Principal) -> bool:
        """Tells whether the branch and the files, ignored ones included, are as they were before the first turn."""
        git, row = self._git(principal), self._row
        found, newly_ignored = await status(git), await ignored(git) - self._ignored_at_first
        return (found.head, found.branch, found.changes) == (row.base_commit, row.branch, []) and not newly_ignored

    async def commit(self, principal: Principal, reason: str) -> Committed:
        """Commits all that has changed, less what is held back. `reason` goes in the body of the message."""
        row = self._row
        if not row.branch:
            return Committed(None, [], [])
        subject = self._sync_subject if self.has_open_merge else self.commit_subject
        message = f"{subject}\n\n{reason}, in spwn session {row.id}."
        try:
            await self.roll_back_failed_sync(principal)
            sign = self._repositories.signs_commits
            made = await commit_all(self._git(principal), row.branch, row.base_branch, message, sign=sign)
        except SpwnError as error:
            raise SpwnError("commit-failed", f"the work is in {self.path}, but not committed: {error}") from None
        if made.held_back:
            principal.log("warn", f"session {row.short_id}: left out of the commit: {', '.join(made.held_back)}")
        return made

    async def find_commit(self, principal: Principal, words: str) -> str | None:
        """Gives the latest of the session's own commits whose message holds `words`."""
        if not self._row.branch:
            return None
        own_commits = f"{self._row.base_commit}..HEAD"
        return await self._git(principal)("rev-list", "-1", "-F", f"--grep={words}", own_commits) or None

    async def snapshot(self, principal: Principal) -> str:
        """Gives a revision that holds the files as they are. During a merge, it is the branch's last commit."""
        if self.exists and not self.has_open_merge:
            return (await snapshot(self._git(principal), "A snapshot for a diff"))[0]
        return f"refs/heads/{self.branch}"

    async def uncommitted(self, principal: Principal) -> Uncommitted:
        git = self._git(principal)
        found = await status(git)
        has_work = await is_uncommitted_work(git, found.changes)
        return Uncommitted(has_work, await conflicts.still_open(git, found))

    async def open_conflicts(self, principal: Principal) -> list[str]:
        """Gives the files whose conflicts are unresolved. It starts no process when there can be none."""
        return (await self.uncommitted(principal)).open_conflicts if conflicts.may_have_any(self.path) else []

    async def merge_in(self, principal: Principal, head: str, base: str) -> list[str] | None:
        """Merges `base` and gives None, or leaves the merge open and gives the files that rerere has resolved."""
        sign = self._repositories.signs_commits
        return await syncing.merge_in(self._git(principal), head, base, self._sync_subject, sign=sign)

    async def abort_merge(self, principal: Principal) -> None:
        ref = f"refs/spwn/aborted/{self._row.short_id}"
        await shielded(syncing.abort(self._git(principal), ref))
        principal.log("info", f"session {self._row.short_id}: the aborted sync is saved as {ref}")

    async def roll_back_failed_sync(self, principal: Principal) -> None:
        if self._row.branch:
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):  # a damaged worktree, reported later
                await roll_back(conflicts.sync_note(self.path), self._git(principal))

    def git_for_checks(self, principal: Principal) -> Git:
        """Gives git for evaluating a contract. It may look above the folder, which can be part of a checkout."""
        return replace(self._repositories.git(principal), launcher=self.launcher, folder=self.path)

    async def run_hooks(self, event: str, principal: Principal, turn: str | None = None) -> None:
        if self._row.branch and self.exists:  # a person's own folder is no place for a worktree's hooks
            await self._run_hooks(event, principal, self.background, self.path, SPWN_TURN_UUID=turn)

    async def run_trial(self, principal: Principal, commit: str) -> list[HookRun]:
        """Runs the `session-integrate` hooks on `commit`, in a throwaway worktree beside this one."""
        repository, launcher = await self._repositories.open(principal), self.launcher.scope()
        trial = self.path.with_name(f"{TRIAL_PREFIX}{secrets.token_hex(4)}")

        async def clean_up() -> None:
            await launcher.end()
            await repository.remove_worktree(trial, None)

        try:
            await shielded(repository.add_worktree(trial, None, commit))
            await repository.fill(trial)
            folders = {"SPWN_TRIAL_WORKTREE": str(trial), "SPWN_SESSION_WORKTREE": str(self.path)}
            return await self._run_hooks("session-integrate", principal, launcher, trial, **folders)
        finally:
            await shielded(clean_up())

    @property
    def _sync_subject(self) -> str:
        return f"Merge {self._row.base_branch} into {self._row.branch}"

    def _git(self, principal: Principal) -> Git:
        return self.git_for_checks(principal).in_worktree(self.path)

    async def _run_hooks(
        self, event: str, principal: Principal, launcher: Launcher, cwd: Path, **more: str | None
    ) -> list[HookRun]:
        row = self._row
        variables = {
            "SPWN_TERMINAL_ID": row.id,
            "SPWN_SESSION_ID": row.conversation,
            "SPWN_BRANCH": row.branch,
            "SPWN_BASE_BRANCH": row.base_branch,
            "SPWN_WORKFLOW": row.workflow,
            "SPWN_WORKFLOW_RUN_ID": principal.run_id,
            **more,
        }
        context = HookContext(
            principal.project, principal.env, principal.log, launcher, cwd, variables, self.on_hook_prompt
        )
        return await self._hooks.run(event, context)
