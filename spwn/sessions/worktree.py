"""A session's folder and its branch.

Whatever runs in the folder goes through its `Worktree`, and so through a visit to that worktree's site: the agent,
git, hooks, commands and contracts. A headless session that was sent to an existing folder has a `Worktree` too, with no
branch, which makes no commit and runs no hook.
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
from spwn.core.fingerprints import Fingerprints, fingerprints_of
from spwn.core.project_config import matching
from spwn.core.waiting import shielded
from spwn.git import activity, bases, conflicts, history, preparation, submodules, syncing
from spwn.git.command import Git
from spwn.git.commits import Committed, commit_all, snapshot, sort_changes, unstage
from spwn.git.held_back import Screen
from spwn.git.loose import loose_work
from spwn.git.rescue import Rescued, is_known_to_git, rescue
from spwn.git.rollback import roll_back
from spwn.git.status import status
from spwn.git.transfer import publish
from spwn.hooks.runner import HookContext, HookPromptHandler, Hooks
from spwn.processes import Launcher
from spwn.sessions.base_files import BaseFiles
from spwn.sessions.pinned import PinnedFiles
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.sites import PlainSite, Site, Visit
from spwn.store.sessions import SessionRow

SAVED_REFS = "refs/spwn/deleted/"
# What a hook links from a cache of the person's, an agent could change there.
_NO_HARD_LINKS = {"UV_LINK_MODE": "copy", "npm_config_package_import_method": "clone-or-copy"}


class Uncommitted(NamedTuple):
    has_work: bool
    open_conflicts: list[str]
    half_done: list[str]
    """The tracked files whose change is held back."""


class Worktree:
    """`launcher` and its scopes start nothing by themselves: they are given to `site`, which may confine the process.

    `background` is a scope that lasts as long as the session, as a development server should.
    """

    def __init__(
        self,
        row: SessionRow,
        repositories: ProjectRepositories,
        hooks: Hooks,
        base_files: BaseFiles,
        pinned: PinnedFiles,
        site: Site,
        launcher: Launcher,
        background: Launcher,
        recovered: Path,
    ) -> None:
        self.path = Path(row.cwd)
        self.recovered = recovered / row.short_id
        """Where work that no commit can hold is put, before it would be lost."""
        self.site = site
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
        self.pinned = pinned
        self._had_hooks = False
        self._holds_work = False
        """While it is being made: it is confined, and starts from an agent's work."""

    @property
    def exists(self) -> bool:
        return self.path.is_dir()

    @property
    def folder(self) -> Path:
        """Where the agent and commands start. It is made if need be, since git keeps no empty folder."""
        if self._row.subfolder and self.exists and not is_behind_a_link(self.path, self._row.subfolder):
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
        """Makes the branch and an empty folder, in which the agent can start while `prepare` fills it.

        `is_on_its_base` is false for a session that starts from another's work.
        """
        row = self._row
        if row.branch and (start := row.base_commit):
            repository = await self._repositories.open(principal)
            is_a_persons = is_on_its_base and not (row.base_branch or "spwn/").startswith("spwn/")
            if row.confine is not None and not is_a_persons:
                start = await bases.before_any_sessions_work(repository.git, start)
            await shielded(repository.add_worktree(self.path, row.branch, start))
            self._row.screened_commit = row.base_commit if is_on_its_base else None
            self._holds_work = start != row.base_commit

    async def prepare(self, principal: Principal) -> None:
        """Checks the files out, and runs `session-created`. That is not confined, so no agent's work is there yet."""
        row, plain = self._row, self._plain_site
        if not (row.branch and row.base_commit):
            return
        await (await self._repositories.open(principal)).check_out(
            self._repositories.git(principal).in_worktree(self.path)
        )
        if (self.path / ".gitmodules").exists():
            async with self._git(principal) as git:
                await self.fill_submodules(principal, git)
        await self.run_hooks("session-created", principal, site=plain)
        async with self._git(principal) as git:
            if self._holds_work:
                await preparation.record(git, had_hooks=True)
                await preparation.make_way_for(git, row.base_commit)
                await git("checkout", "-q", "-B", row.branch, row.base_commit)
                await self.fill_submodules(principal, git)

    async def note_ready(self, principal: Principal) -> None:
        """Runs `session-ready`, and notes what the hooks have set up, which is left out of every commit."""
        await self.run_hooks("session-ready", principal, site=None if self._holds_work else self._plain_site)
        if self._row.branch:
            async with self._git(principal) as git:
                await preparation.record(git, had_hooks=self._had_hooks)

    async def remove(self, principal: Principal) -> None:
        """Ends what was left running in the folder, and removes it with its branch. No work is saved."""
        await self.background.end()
        await self.site.remove()
        if self._row.branch:
            await (await self._repositories.open(principal)).remove_worktree(self.path, self._row.branch)

    async def save_unmerged_work(self, principal: Principal) -> Rescued:
        """Saves what `remove` would lose: commits under a ref, and files that no commit can hold in `recovered`."""
        if not self._row.branch:
            return Rescued(None, [], None)
        saved = await self._rescue(principal)
        name = self._row.short_id
        if saved.ref:
            principal.log("info", f"session {name}: its unmerged work is saved as {saved.ref}")
        if saved.moved:
            principal.log("info", f"session {name}: moved {some_of(saved.moved)} to {self.recovered}")
        return saved

    async def is_unchanged(self, principal: Principal) -> bool:
        """Tells whether the branch and the files, ignored ones included, are as they were before the first turn."""
        async with self.site.visit(principal) as visit:
            found, loose, aside = await asyncio.gather(
                status(visit.git), loose_work(visit.git, preparation.ended_at(self.path)), self.site.side_work(visit)
            )
        changes = set(found.changes) - preparation.among(self.path, found.changes)
        return (found.head, found.branch) == (self._row.base_commit, self._row.branch) and not (
            changes or loose or aside
        )

    async def commit(self, principal: Principal, reason: str, *, screens_history: bool = False) -> Committed:
        """Commits all that has changed, less what is held back. `reason` goes in the body of the message.

        With `screens_history`, the commits that the agent has made itself are first rid of what would be held back.
        """
        row, screen, sign = self._row, self.screen(principal), self._repositories.signs_commits
        if not row.branch:
            return Committed(None, [], [], "")

        async def screen_history(head: str) -> bool:
            return screens_history and await self._screen_history(principal, git, head)

        try:
            async with self._git(principal) as git:
                await self.repair(principal, git)
                subject = self._sync_subject if self.has_open_merge else self.commit_subject(principal)
                message = f"{subject}\n\n{reason}, in spwn session {row.id}."
                made = await commit_all(git, row.branch, row.base_branch, message, screen, screen_history, sign=sign)
        except SpwnError as error:
            raise SpwnError("commit-failed", f"the work is in {self.path}, but not committed: {error}") from None
        if screens_history and not made.conflicts:
            self._row.screened_commit = made.head
        if made.held_back:
            principal.log("warn", f"session {row.short_id}: left out of the commit: {', '.join(made.held_back)}")
        return made

    async def offences(self, principal: Principal, head: str) -> list[str]:
        """Names what must not be published in the session's own commits, up to `head`."""
        async with (self.site if self.exists else self._plain_site).visit(principal, with_git=False) as visit:
            git = visit.git if self.exists else self._repositories.git(principal)
            names = (await history.offences(git, head, await self._not_its_own(git), self.screen(principal))).names
        self._row.screened_commit = None if names else head
        return names

    async def find_commit(self, principal: Principal, words: str) -> str | None:
        """Gives the latest of the session's own commits whose message holds `words`."""
        if not self._row.branch:
            return None
        own_commits = f"{self._row.base_commit}..refs/heads/{self._row.branch}"
        return await self._repositories.git(principal)("rev-list", "-1", "-F", f"--grep={words}", own_commits) or None

    async def snapshot(self, principal: Principal) -> str:
        """Gives a revision that holds the files as they are. During a merge, it is the branch's last commit."""
        if self.exists:
            async with self._git(principal) as git:
                if not self.has_open_merge:
                    return (await snapshot(git, "A snapshot of the worktree", self.screen(principal)))[0]
        return f"refs/heads/{self.branch}"

    async def uncommitted(self, principal: Principal) -> Uncommitted:
        async with self._git(principal) as git:
            found = await status(git)
            changes = await sort_changes(git, found.changes, self.screen(principal))
            return Uncommitted(bool(changes.taken), await conflicts.still_open(git, found), changes.half_done)

    async def open_conflicts(self, principal: Principal) -> list[str]:
        """Gives the files whose conflicts are unresolved. It starts no process when there can be none."""
        return (await self.uncommitted(principal)).open_conflicts if conflicts.may_have_any(self.path) else []

    async def merge_in(self, principal: Principal, head: str, base: str) -> list[str] | None:
        """Merges `base` and gives None, or leaves the merge open and gives the files that rerere has resolved."""
        async with self._git(principal) as git:
            replayed = await syncing.merge_in(
                git, head, base, self._sync_subject, sign=self._repositories.signs_commits
            )
            await self.fill_submodules(principal, git)
            return replayed

    async def abort_merge(self, principal: Principal) -> None:
        ref = f"refs/spwn/aborted/{self._row.short_id}"
        async with self._git(principal) as git:
            await activity.clear_stale_locks(git, self.branch)
            await shielded(syncing.abort(git, ref, self.recovered, self.screen(principal)))
            await self.fill_submodules(principal, git)
        principal.log("info", f"session {self._row.short_id}: the aborted sync is saved as {ref}")

    async def repair(self, principal: Principal, git: Git) -> None:
        """Clears up after any git that was cut short here: its locks, a sync half written, or an abort half done."""
        if self._row.branch:
            await activity.clear_stale_locks(git, self._row.branch)
            await roll_back(conflicts.sync_note(self.path), git)
            if syncing.is_aborting(self.path):
                await self.abort_merge(principal)

    def git_for_checks(self, visit: Visit) -> Git:
        """Gives git for evaluating a contract. It may look above the folder, which can be part of a checkout."""
        return replace(visit.git, launcher=visit.launcher, folder=self.folder, env=visit.env.for_child())

    async def run_hooks(
        self, event: str, principal: Principal, turn: str | None = None, site: Site | None = None
    ) -> None:
        # A person's own folder is no place for a worktree's hooks.
        if not (self._row.branch and self.exists):
            return
        more = _NO_HARD_LINKS if site and self._row.confine is not None else {}
        async with self.pinned.hooks(principal, event) as scripts:
            if scripts:
                self._had_hooks = True
                async with (site or self.site).visit(principal, self.background) as visit:
                    await self._hooks.run(
                        event, scripts, self.hook_context(principal, visit, SPWN_TURN_UUID=turn, **more)
                    )

    def hook_context(self, principal: Principal, visit: Visit, **more: str | None) -> HookContext:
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
        place = (visit.launcher, visit.git.folder)
        return HookContext(
            principal.project, visit.env, principal.log, *place, variables, self.on_hook_prompt, visit.staging
        )

    async def fill_submodules(self, principal: Principal, git: Git) -> None:
        if (git.folder / ".gitmodules").exists() and (checkout := Checkout.around(principal.project.dir)):
            for path in await submodules.fill(git, checkout.top):
                principal.log("warn", f"session {self._row.short_id}: the submodule {path} is not at its commit")

    @property
    def _sync_subject(self) -> str:
        return f"Merge {self._row.base_branch} into {self._row.branch}"

    @property
    def _plain_site(self) -> Site:
        return PlainSite(self.path, self.launcher, self._repositories)

    @contextlib.asynccontextmanager
    async def _git(self, principal: Principal) -> AsyncIterator[Git]:
        async with self.site.visit(principal) as visit:
            yield visit.git

    async def _rescue(self, principal: Principal, mends_left: int = 2) -> Rescued:
        site, ref = self.site if is_known_to_git(self.path) else self._plain_site, SAVED_REFS + self._row.short_id
        await self.site.stop()
        try:
            async with site.visit(principal) as visit:
                project, aside = self._repositories.git(principal), await site.side_work(visit)
                return await rescue(project, visit.git, self.branch, ref, self.recovered, self.screen(principal), aside)
        except SpwnError as error:
            if not (mends_left and await site.mend_git(error)):
                raise
        return await self._rescue(principal, mends_left - 1)

    async def _not_its_own(self, git: Git) -> list[str]:
        """Gives the revisions whose history is not this session's work."""
        row = self._row
        base = row.base_branch and await git.outside.commit_of(f"refs/heads/{row.base_branch}")
        on_remotes = row.base_branch and f"--glob=refs/remotes/*/{row.base_branch}"
        return list(filter(None, (base or row.base_commit, row.upstream_commit, on_remotes)))

    async def _screen_history(self, principal: Principal, git: Git, head: str) -> bool:
        """Rewrites the commits that no remote has if they hold what must not be published, and tells whether it did."""
        row, screen = self._row, self.screen(principal)
        if head == self._row.screened_commit:
            return False
        await publish(git, head)
        found = await history.offences(git, head, [*await self._not_its_own(git), "--remotes"], screen)
        if not found.names:
            return False
        rewritten = await history.rewrite(git.outside, found, screen, sign=self._repositories.signs_commits)
        await git.outside("update-ref", "--create-reflog", ref := f"refs/spwn/rewritten/{row.short_id}", head)
        await git("update-ref", "-m", "spwn: hold back", f"refs/heads/{self.branch}", rewritten, head)
        if found.files:
            await unstage(git, found.files)
        said = f"its commits were rewritten without {', '.join(found.names)}. The old ones are saved as {ref}"
        principal.log("warn", f"session {row.short_id}: {said}")
        return True
