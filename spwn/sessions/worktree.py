"""A session's folder and its branch.

Whatever runs in the folder goes through its `Worktree`, and so through that worktree's `Site`: the agent, git, hooks,
commands and contracts. A headless session that was sent to an existing folder has a `Worktree` too, with no branch,
which makes no commit and runs no hook.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spwn.core.checkouts import Checkout
from spwn.core.errors import SpwnError, some_of
from spwn.core.files import is_behind_a_link
from spwn.core.waiting import shielded
from spwn.git import activity, conflicts, preparation, submodules, syncing
from spwn.git.command import Git
from spwn.git.commits import Committed, commit_all, snapshot, sort_changes
from spwn.git.loose import loose_work
from spwn.git.rescue import Rescued, is_known_to_git, rescue
from spwn.git.rollback import roll_back
from spwn.git.status import status
from spwn.processes import Launcher
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.screening import Screening
from spwn.sessions.sites import PlainSite, Site, Visit
from spwn.sessions.worktree_hooks import WorktreeHooks
from spwn.store.sessions import SessionRow

SAVED_REFS = "refs/spwn/deleted/"


class Uncommitted(NamedTuple):
    has_work: bool
    open_conflicts: list[str]
    half_done: list[str]
    """The tracked files whose change is held back."""


class Shelved(NamedTuple):
    """What a shelved session has beyond its branch. The files have been moved to `recovered` already."""

    commits: list[str]
    moved: list[str]


class Worktree:
    """Commits, merges and saves one session's work.

    `launcher` and its scopes are only ever passed to `site`, which may confine the process. `background` is a scope
    that lasts as long as the session, for such things as a development server.
    """

    def __init__(
        self,
        row: SessionRow,
        repositories: ProjectRepositories,
        hooks: WorktreeHooks,
        screening: Screening,
        site: Site,
        launcher: Launcher,
        background: Launcher,
        recovered: Path,
    ) -> None:
        self.path = Path(row.cwd)
        self.recovered = recovered / row.short_id
        """The folder for work that no commit can hold, and that would otherwise be lost."""
        self.hooks = hooks
        self.screening = screening
        self.site = site
        self.plain_site = PlainSite(self.path, launcher, repositories)
        """An unconfined site, for what runs before an agent has written anything, or after git has lost the folder."""
        self.launcher = launcher
        self.background = background
        self.lock = asyncio.Lock()
        """Held by whoever is changing the folder: a turn, a sync, a landing, a deletion or an attached person."""
        self.working_in: str | None = None
        """While a packet has the session, its prompt's folder within the worktree."""
        self._row = row
        self._repositories = repositories

    @property
    def exists(self) -> bool:
        return self.path.is_dir()

    @property
    def folder(self) -> Path:
        """Where the agent and commands start. It is made if need be, since git keeps no empty folder."""
        return self.made(self._row.subfolder if self.working_in is None else self.working_in)

    def made(self, subfolder: str) -> Path:
        if subfolder and self.exists and not is_behind_a_link(self.path, subfolder):
            (self.path / subfolder).mkdir(parents=True, exist_ok=True)
        return self.path / subfolder

    @property
    def branch(self) -> str:
        return self.require_branch()

    @property
    def has_open_merge(self) -> bool:
        return conflicts.merge_head(self.path) is not None

    def commit_subject(self, principal: Principal) -> str:
        return " ".join(self.screening.scanner(principal).secrets.mask(self._row.title).split())[:72]

    def require_branch(self) -> str:
        if not self._row.branch:
            raise SpwnError("invalid", f"session {self._row.short_id} has no branch")
        return self._row.branch

    async def remove(self, principal: Principal) -> None:
        """Ends what was left running in the folder, and removes it with its branch. No work is saved."""
        await self.background.end()
        await self.site.remove()
        if self._row.branch:
            repository = await self._repositories.open(principal)
            await repository.remove_session(self._row.short_id, self.path, self._row.branch)

    async def save_unmerged_work(self, principal: Principal, shelved: Shelved | None = None) -> Rescued:
        """Saves what `remove` would lose: commits under a ref, and files that no commit can hold in `recovered`."""
        if not self._row.branch:
            return Rescued(None, [], None)
        saved = await self._rescue(principal, shelved.commits if shelved else [])
        saved.moved.extend(shelved.moved if shelved else [])
        name = self._row.short_id
        if saved.ref:
            principal.log("info", f"session {name}: its unmerged work is saved as {saved.ref}")
        if saved.moved:
            principal.log("info", f"session {name}: moved {some_of(saved.moved)} to {self.recovered}")
        return saved

    async def is_unchanged(self, principal: Principal) -> bool:
        """Returns whether the branch and the files, ignored ones included, are as they were before the first turn."""
        async with self.site.visit(principal) as visit:
            found, loose, aside = await asyncio.gather(
                status(visit.git), loose_work(visit.git, preparation.ended_at(self.path)), self.site.side_work(visit)
            )
        changes = set(found.changes) - preparation.among(self.path, found.changes)
        is_at_its_start = (found.head, found.branch) == (self._row.base_commit, self._row.branch)
        return is_at_its_start and not (changes or loose or aside)

    async def commit(
        self,
        principal: Principal,
        reason: str,
        *,
        screens_history: bool = False,
        subject: str | None = None,
        only: Collection[str] | None = None,
    ) -> Committed:
        """Commits all that has changed, except what is held back. `reason` goes at the end of the message.

        With `screens_history`, the agent's own commits are first rewritten without what would be held back. With
        `only`, a change to any other path stays uncommitted.
        """
        row, scanner, sign = self._row, self.screening.scanner(principal), self._repositories.signs_commits
        if not row.branch:
            return Committed(None, [], [], "")

        async def clean_history(head: str) -> bool:
            return screens_history and await self.screening.clean_history(principal, git, head)

        try:
            async with self._git(principal) as git:
                await self.repair(principal, git)
                usual = self._sync_subject() if self.has_open_merge else self.commit_subject(principal)
                message = f"{principal.env.mask(subject) if subject else usual}\n\n{reason}, in spwn session {row.id}."
                made = await commit_all(
                    git, row.branch, row.base_branch, message, scanner, clean_history, sign=sign, only=only
                )
        except SpwnError as error:
            raise SpwnError("commit-failed", f"the work is in {self.path}, but not committed: {error}") from None
        if screens_history and not made.conflicts:
            self._row.screened_commit = made.head
        if made.held_back:
            principal.log("warn", f"session {row.short_id}: left out of the commit: {', '.join(made.held_back)}")
        return made

    async def commit_what_is_left(self, principal: Principal) -> Committed:
        """Commits before a sync or a landing."""
        if self._row.is_unchecked and not self.has_open_merge and (await self.uncommitted(principal)).has_work:
            advice = f"run the packet again, or commit or remove them in {self.path}"
            raise SpwnError(
                "verify", f"session {self._row.short_id} has files that its packet has not committed: {advice}"
            )
        return await self.commit(principal, "What was left uncommitted")

    async def unpublishable(self, principal: Principal, head: str) -> list[str]:
        """Names what must not be published in the session's own commits, up to `head`."""
        if not self.exists:
            return await self.screening.unpublishable(principal, self._repositories.git(principal), head)
        async with self.site.visit(principal, with_git=False) as visit:
            return await self.screening.unpublishable(principal, visit.git, head)

    async def find_commit(self, principal: Principal, words: str) -> str | None:
        """Returns the latest of the session's own commits whose message holds `words`."""
        if not self._row.branch:
            return None
        own_commits = f"{self._row.base_commit}..refs/heads/{self._row.branch}"
        return await self._repositories.git(principal)("rev-list", "-1", "-F", f"--grep={words}", own_commits) or None

    async def snapshot(self, principal: Principal) -> str:
        """Returns a revision that holds the files as they are. If a merge is open, it has both parents."""
        if self.exists:
            async with self._git(principal) as git:
                scanner, merging = self.screening.scanner(principal), conflicts.merge_head(self.path)
                return (await snapshot(git, "A snapshot of the worktree", scanner, merging))[0]
        return f"refs/heads/{self.branch}"

    async def uncommitted(self, principal: Principal) -> Uncommitted:
        async with self._git(principal) as git:
            found = await status(git)
            changes = await sort_changes(git, found.changes, self.screening.scanner(principal))
            return Uncommitted(bool(changes.taken), await conflicts.still_open(git, found), changes.half_done)

    async def open_conflicts(self, principal: Principal) -> list[str]:
        """Returns the files whose conflicts are unresolved. It starts no process when there can be none."""
        return (await self.uncommitted(principal)).open_conflicts if conflicts.may_have_any(self.path) else []

    async def merge_in(self, principal: Principal, head: str, commit: str, name: str | None = None) -> list[str] | None:
        """Merges `commit` and returns None, or leaves the merge open and returns the files that rerere has resolved.

        `name` is that of the commit's branch, if it is not the base.
        """
        async with self._git(principal) as git:
            replayed = await syncing.merge_in(
                git, head, commit, self._sync_subject(name), sign=self._repositories.signs_commits
            )
            await self.fill_submodules(principal, git)
            return replayed

    async def abort_merge(self, principal: Principal) -> None:
        ref = f"refs/spwn/aborted/{self._row.short_id}"
        async with self._git(principal) as git:
            await activity.clear_stale_locks(git, self.branch)
            await shielded(syncing.abort(git, ref, self.recovered, self.screening.scanner(principal)))
            await self.fill_submodules(principal, git)
        principal.log("info", f"session {self._row.short_id}: the aborted sync is saved as {ref}")

    async def repair(self, principal: Principal, git: Git) -> None:
        """Cleans up after a git that was interrupted here: its locks, a half-written sync, or a half-done abort."""
        if self._row.branch:
            await activity.clear_stale_locks(git, self._row.branch)
            await roll_back(conflicts.sync_note(self.path), git)
            if syncing.is_aborting(self.path):
                await self.abort_merge(principal)

    def git_for_checks(self, visit: Visit) -> Git:
        """Returns a `Git` for evaluating a contract. It may look above the folder, which can be part of a checkout."""
        return replace(visit.git, launcher=visit.launcher, folder=self.folder, env=visit.env.for_child())

    async def run_hooks(self, event: str, principal: Principal, turn: str | None = None) -> None:
        await self.hooks.run(event, principal, self.site, self.background, SPWN_TURN_UUID=turn)

    async def fill_submodules(self, principal: Principal, git: Git) -> None:
        if (git.folder / ".gitmodules").exists() and (checkout := Checkout.around(principal.project.dir)):
            for path in await submodules.fill(git, checkout.top):
                principal.log("warn", f"session {self._row.short_id}: the submodule {path} is not at its commit")

    def _sync_subject(self, name: str | None = None) -> str:
        return f"Merge {name or self._row.base_branch} into {self._row.branch}"

    @contextlib.asynccontextmanager
    async def _git(self, principal: Principal) -> AsyncIterator[Git]:
        async with self.site.visit(principal) as visit:
            yield visit.git

    async def _rescue(self, principal: Principal, also: list[str], mends_left: int = 2) -> Rescued:
        site, ref = self.site if is_known_to_git(self.path) else self.plain_site, SAVED_REFS + self._row.short_id
        await self.site.stop()
        try:
            async with site.visit(principal) as visit:
                project, aside = self._repositories.git(principal), [*await site.side_work(visit), *also]
                return await rescue(
                    project, visit.git, self.branch, ref, self.recovered, self.screening.scanner(principal), aside
                )
        except SpwnError as error:
            if not (mends_left and await site.repair_git(error)):
                raise
        return await self._rescue(principal, also, mends_left - 1)
