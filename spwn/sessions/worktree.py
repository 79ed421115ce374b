"""A session's folder and its branch.

Whatever runs in the folder goes through its `Worktree`, and so through that worktree's launcher: the agent, git, hooks,
commands and contracts. A headless session that was sent to an existing folder has a `Worktree` too, with no branch,
which makes no commit and runs no hook.
"""

import asyncio
import contextlib
import secrets
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spwn.core.checkouts import Checkout
from spwn.core.errors import SpwnError, some_of
from spwn.core.fingerprints import Fingerprints, fingerprints_of
from spwn.core.project_config import matching
from spwn.core.waiting import shielded
from spwn.git import activity, conflicts, history, preparation, submodules, syncing
from spwn.git.command import Git
from spwn.git.commits import Committed, commit_all, snapshot, sort_changes, unstage
from spwn.git.held_back import Screen
from spwn.git.loose import loose_work
from spwn.git.rescue import Rescued, rescue
from spwn.git.rollback import roll_back
from spwn.git.status import status
from spwn.hooks.runner import HookContext, HookPromptHandler, HookRun, Hooks, MergeChecks
from spwn.processes import Launcher
from spwn.sessions.base_files import BaseFiles
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.store.sessions import SessionRow

SAVED_REFS = "refs/spwn/deleted/"
TRIAL_PREFIX = "trial-"
"""Starts the folder name of each throwaway worktree in which a merge is verified."""


class Uncommitted(NamedTuple):
    has_work: bool
    open_conflicts: list[str]
    half_done: list[str]
    """The tracked files whose change is held back."""


class Worktree:
    """`background` is a scope of `launcher` that lasts as long as the session, as a development server should."""

    def __init__(
        self,
        row: SessionRow,
        repositories: ProjectRepositories,
        hooks: Hooks,
        base_files: BaseFiles,
        launcher: Launcher,
        background: Launcher,
        recovered: Path,
    ) -> None:
        self.path = Path(row.cwd)
        self.recovered = recovered / row.short_id
        """Where work that no commit can hold is put, before it would be lost."""
        self.launcher = launcher
        self.background = background
        self.lock = asyncio.Lock()
        """Held by whoever is changing the folder: a turn, a sync, a landing, a deletion or an attached person."""
        self.on_hook_prompt: HookPromptHandler | None = None
        """Answers a hook's `spwn prompt`. It is the `onHookPrompt` that was last given for this session."""
        self._row = row
        self._repositories = repositories
        self._hooks = hooks
        self._base_files = base_files
        self._screened_head: str | None = None
        """A commit whose history is known to hold nothing that must not be published."""

    @property
    def exists(self) -> bool:
        return self.path.is_dir()

    @property
    def folder(self) -> Path:
        """Where the agent and commands start. It is made if need be, since git keeps no empty folder."""
        if self._row.subfolder and self.exists:
            (self.path / self._row.subfolder).mkdir(parents=True, exist_ok=True)
        return self.path / self._row.subfolder

    @property
    def branch(self) -> str:
        return self.require_branch()

    @property
    def has_open_merge(self) -> bool:
        return conflicts.merge_head(self.path) is not None

    def commit_subject(self, principal: Principal) -> str:
        return " ".join(self.screen(principal).secrets.mask(self._row.title).split())[:72]

    def screen(self, principal: Principal) -> Screen:
        """Gives what decides which of the session's files are held back."""
        row = self._row

        async def let_through(paths: Collection[str]) -> list[str]:
            with contextlib.suppress(SpwnError):  # a mistake in the settings is reported when the session is landed
                return matching(paths, (await self._base_files.config(row, principal)).never_hold_back, row.subfolder)
            return []

        return Screen(Fingerprints({**row.secrets, **fingerprints_of(principal.env.masks)}), let_through)

    def note_secrets(self, principal: Principal) -> bool:
        """Is called before anything runs here for `principal`. Tells whether the session's row has changed."""
        known = self._row.secrets
        self._row.secrets = {**known, **fingerprints_of(principal.env.masks)} if self._row.branch else known
        return self._row.secrets != known

    def require_branch(self) -> str:
        if not self._row.branch:
            raise SpwnError("invalid", f"session {self._row.short_id} has no branch")
        return self._row.branch

    async def add(self, principal: Principal, *, is_on_its_base: bool) -> None:
        """Makes the branch and an empty folder, in which the agent can start while `check_out` fills it.

        `is_on_its_base` is false for a session that starts from another's work.
        """
        if self._row.branch and self._row.base_commit:
            repository = await self._repositories.open(principal)
            await shielded(repository.add_worktree(self.path, self._row.branch, self._row.base_commit))
            self._screened_head = self._row.base_commit if is_on_its_base else None

    async def check_out(self, principal: Principal) -> None:
        if self._row.branch:
            await (await self._repositories.open(principal)).check_out(self.path)
            await self._fill_submodules(principal, self.path)

    async def note_prepared(self, principal: Principal) -> None:
        """Notes what the hooks have set up, which is left out of every commit, and need not be saved."""
        if self._row.branch:
            had_hooks = any(self._hooks.exist(principal.project, f"session-{each}") for each in ("created", "ready"))
            await preparation.record(self._git(principal), had_hooks=had_hooks)

    async def remove(self, principal: Principal) -> None:
        """Ends what was left running in the folder, and removes it with its branch. No work is saved."""
        await self.background.end()
        if self._row.branch:
            await (await self._repositories.open(principal)).remove_worktree(self.path, self._row.branch)

    async def save_unmerged_work(self, principal: Principal) -> Rescued:
        """Saves what `remove` would lose: commits under a ref, and files that no commit can hold in `recovered`."""
        if not (branch := self._row.branch):
            return Rescued(None, [], None)
        name, git = self._row.short_id, self._repositories.git(principal)
        saved = await rescue(git, self.path, branch, SAVED_REFS + name, self.recovered, self.screen(principal))
        if saved.ref:
            principal.log("info", f"session {name}: its unmerged work is saved as {saved.ref}")
        if saved.moved:
            principal.log("info", f"session {name}: moved {some_of(saved.moved)} to {self.recovered}")
        return saved

    async def is_unchanged(self, principal: Principal) -> bool:
        """Tells whether the branch and the files, ignored ones included, are as they were before the first turn."""
        git, row = self._git(principal), self._row
        found, loose = await asyncio.gather(status(git), loose_work(git, preparation.ended_at(self.path)))
        changes = set(found.changes) - preparation.among(self.path, found.changes)
        return (found.head, found.branch) == (row.base_commit, row.branch) and not (changes or loose)

    async def commit(self, principal: Principal, reason: str, *, screens_history: bool = False) -> Committed:
        """Commits all that has changed, less what is held back. `reason` goes in the body of the message.

        With `screens_history`, the commits that the agent has made itself are first rid of what would be held back.
        """
        row, git, screen = self._row, self._git(principal), self.screen(principal)
        if not row.branch:
            return Committed(None, [], [], "")
        subject = self._sync_subject if self.has_open_merge else self.commit_subject(principal)
        message, sign = f"{subject}\n\n{reason}, in spwn session {row.id}.", self._repositories.signs_commits

        async def screen_history(head: str) -> bool:
            return screens_history and await self._screen_history(principal, head)

        try:
            await self.repair(principal)
            made = await commit_all(git, row.branch, row.base_branch, message, screen, screen_history, sign=sign)
        except SpwnError as error:
            raise SpwnError("commit-failed", f"the work is in {self.path}, but not committed: {error}") from None
        if screens_history and not made.conflicts:
            self._screened_head = made.head
        if made.held_back:
            principal.log("warn", f"session {row.short_id}: left out of the commit: {', '.join(made.held_back)}")
        return made

    async def offences(self, principal: Principal, head: str) -> list[str]:
        """Names what must not be published in the session's own commits, up to `head`."""
        git = self._git(principal) if self.exists else self._repositories.git(principal)
        names = (await history.offences(git, head, await self._not_its_own(git), self.screen(principal))).names
        if names:  # as when the settings have changed, so the next turn's end must look again
            self._screened_head = None
        return names

    async def find_commit(self, principal: Principal, words: str) -> str | None:
        """Gives the latest of the session's own commits whose message holds `words`."""
        if not self._row.branch:
            return None
        own_commits = f"{self._row.base_commit}..HEAD"
        return await self._git(principal)("rev-list", "-1", "-F", f"--grep={words}", own_commits) or None

    async def snapshot(self, principal: Principal) -> str:
        """Gives a revision that holds the files as they are. During a merge, it is the branch's last commit."""
        if self.exists and not self.has_open_merge:
            return (await snapshot(self._git(principal), "A snapshot of the worktree", self.screen(principal)))[0]
        return f"refs/heads/{self.branch}"

    async def uncommitted(self, principal: Principal) -> Uncommitted:
        git = self._git(principal)
        found = await status(git)
        changes = await sort_changes(git, found.changes, self.screen(principal))
        return Uncommitted(bool(changes.taken), await conflicts.still_open(git, found), changes.half_done)

    async def open_conflicts(self, principal: Principal) -> list[str]:
        """Gives the files whose conflicts are unresolved. It starts no process when there can be none."""
        return (await self.uncommitted(principal)).open_conflicts if conflicts.may_have_any(self.path) else []

    async def merge_in(self, principal: Principal, head: str, base: str) -> list[str] | None:
        """Merges `base` and gives None, or leaves the merge open and gives the files that rerere has resolved."""
        sign = self._repositories.signs_commits
        replayed = await syncing.merge_in(self._git(principal), head, base, self._sync_subject, sign=sign)
        await self._fill_submodules(principal, self.path)
        return replayed

    async def abort_merge(self, principal: Principal) -> None:
        ref = f"refs/spwn/aborted/{self._row.short_id}"
        await activity.clear_stale_locks(self.path, self.branch)
        await shielded(syncing.abort(self._git(principal), ref, self.recovered, self.screen(principal)))
        await self._fill_submodules(principal, self.path)
        principal.log("info", f"session {self._row.short_id}: the aborted sync is saved as {ref}")

    async def repair(self, principal: Principal) -> None:
        """Clears up after any git that was cut short here: its locks, a sync half written, or an abort half done."""
        if self._row.branch:
            await activity.clear_stale_locks(self.path, self._row.branch)
            await roll_back(conflicts.sync_note(self.path), self._git(principal))
            if syncing.is_aborting(self.path):
                await self.abort_merge(principal)

    def git_for_checks(self, principal: Principal) -> Git:
        """Gives git for evaluating a contract. It may look above the folder, which can be part of a checkout."""
        return replace(self._repositories.git(principal), launcher=self.launcher, folder=self.folder)

    async def run_hooks(self, event: str, principal: Principal, turn: str | None = None) -> None:
        if self._row.branch and self.exists:  # a person's own folder is no place for a worktree's hooks
            await self._hooks.run(event, self._hook_context(principal, self.background, self.path, SPWN_TURN_UUID=turn))

    async def run_trial(self, principal: Principal, commit: str, checks: MergeChecks) -> list[HookRun]:
        """Runs the `session-integrate` hooks on `commit`, in a throwaway worktree beside this one."""
        repository, launcher = await self._repositories.open(principal), self.launcher.scope()
        trial = self.path.with_name(f"{TRIAL_PREFIX}{secrets.token_hex(4)}")

        async def clean_up() -> None:
            await launcher.end()
            await repository.remove_worktree(trial, None)

        try:
            await shielded(repository.add_worktree(trial, None, commit))
            await repository.check_out(trial)
            await self._fill_submodules(principal, trial)
            folders = {"SPWN_TRIAL_WORKTREE": str(trial), "SPWN_SESSION_WORKTREE": str(self.path)}
            return await self._hooks.run_checks(checks, self._hook_context(principal, launcher, trial, **folders))
        finally:
            await shielded(clean_up())

    @property
    def _sync_subject(self) -> str:
        return f"Merge {self._row.base_branch} into {self._row.branch}"

    def _git(self, principal: Principal) -> Git:
        return replace(self._repositories.git(principal), launcher=self.launcher).in_worktree(self.path)

    async def _fill_submodules(self, principal: Principal, worktree: Path) -> None:
        if (worktree / ".gitmodules").exists() and (checkout := Checkout.around(principal.project.dir)):
            for path in await submodules.fill(self._git(principal).in_worktree(worktree), checkout.top):
                principal.log("warn", f"session {self._row.short_id}: the submodule {path} is not at its commit")

    async def _not_its_own(self, git: Git) -> list[str]:
        """Gives the revisions whose history is not this session's work."""
        row = self._row
        base = row.base_branch and await git.commit_of(f"refs/heads/{row.base_branch}")
        on_remotes = row.base_branch and f"--glob=refs/remotes/*/{row.base_branch}"
        return list(filter(None, (base or row.base_commit, row.upstream_commit, on_remotes)))

    async def _screen_history(self, principal: Principal, head: str) -> bool:
        """Rewrites the commits that no remote has if they hold what must not be published, and tells whether it did."""
        row, git, screen = self._row, self._git(principal), self.screen(principal)
        if head == self._screened_head:
            return False
        found = await history.offences(git, head, [*await self._not_its_own(git), "--remotes"], screen)
        if not found.names:
            return False
        rewritten = await history.rewrite(git, found, screen, sign=self._repositories.signs_commits)
        await git("update-ref", "--create-reflog", ref := f"refs/spwn/rewritten/{row.short_id}", head)
        await git("update-ref", "-m", "spwn: hold back", f"refs/heads/{self.branch}", rewritten, head)
        if found.files:
            await unstage(git, found.files)
        said = f"its commits were rewritten without {', '.join(found.names)}. The old ones are saved as {ref}"
        principal.log("warn", f"session {row.short_id}: {said}")
        return True

    def _hook_context(self, principal: Principal, launcher: Launcher, cwd: Path, **more: str | None) -> HookContext:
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
        return HookContext(
            principal.project, principal.env, principal.log, launcher, cwd, variables, self.on_hook_prompt
        )
