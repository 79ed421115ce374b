"""Makes a new session's worktree in three steps, `add`, `fill` and `finish`, so that its agent can start meanwhile.

The hooks that set a worktree up are not confined, since they need the person's files. They must therefore never run on
an agent's work. So a confined session that starts from such work is set up on the commit before it, and the work is
checked out afterwards.

A shelved session's worktree is made again in the same way.
"""

import asyncio
from pathlib import Path

from spwn.confinement import hard_links
from spwn.core.waiting import shielded
from spwn.git import bases, preparation
from spwn.git import shelf as shelves
from spwn.git.repository import Repository
from spwn.git.shelf import Shelf
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.sites import Site
from spwn.sessions.worktree import Worktree
from spwn.store.sessions import SessionRow

# Hard links to a cache of the person's would have to be replaced with copies afterwards, which is slower.
_NO_HARD_LINKS = {"UV_LINK_MODE": "copy", "npm_config_package_import_method": "clone-or-copy"}


class WorktreeSetup:
    def __init__(
        self, row: SessionRow, worktree: Worktree, repositories: ProjectRepositories, principal: Principal
    ) -> None:
        self._row = row
        self._worktree = worktree
        self._repositories = repositories
        self._principal = principal
        self._had_hooks = False
        self._work: str | None = None
        """The agent's commit that is applied after `session-created`."""

    async def add(self, *, is_on_its_base: bool) -> None:
        """Makes the branch and an empty folder. `is_on_its_base` is false if the session starts from another's work."""
        row = self._row
        if not (row.branch and (start := row.base_commit)):
            return
        repository = await self._repositories.open(self._principal)
        base = row.base_branch if is_on_its_base else None
        if row.confine is not None and (not base or await repository.session_branches.includes(repository.git, base)):
            start = await bases.before_any_sessions_work(repository.git, start)
        await shielded(repository.add_session(row.short_id, self._worktree.path, row.branch, start))
        row.screened_commit = row.base_commit if is_on_its_base else None
        self._work = None if start == row.base_commit else row.base_commit

    async def fill(self) -> None:
        """Checks the files out, and runs `session-created`."""
        worktree, principal = self._worktree, self._principal
        if not self._row.branch:
            return
        repository = await self._repositories.open(principal)
        await repository.check_out(repository.git.in_worktree(worktree.path))
        async with worktree.site.visit(principal) as visit:
            await worktree.fill_submodules(principal, visit.git)
        await self._run_hooks("session-created", worktree.plain_site)
        if self._work:
            async with worktree.site.visit(principal) as visit:
                await preparation.record(visit.git, had_hooks=self._had_hooks)
                await preparation.make_way_for(visit.git, self._work)
                await visit.git("checkout", "-q", "-B", worktree.branch, self._work)
                await worktree.fill_submodules(principal, visit.git)

    async def finish(self) -> None:
        """Runs `session-ready`, and notes what the hooks have set up, which is left out of every commit."""
        worktree = self._worktree
        if self._row.branch:
            await self._run_hooks("session-ready", worktree.site if self._work else worktree.plain_site)
            async with worktree.site.visit(self._principal) as visit:
                await preparation.record(visit.git, had_hooks=self._had_hooks)

    async def again(self, shelf: Shelf, folder: Path) -> None:
        """Makes a shelved worktree again, and gives it what the shelf in `folder` has. Its branch is never moved."""
        row, worktree, principal = self._row, self._worktree, self._principal
        repository = await self._repositories.open(principal)
        plain = repository.git.in_worktree(worktree.path)
        async with repository.locks.landing:  # the branch may be another session's base
            start = tip = await shielded(repository.add_again(row.short_id, worktree.path, worktree.branch, shelf.head))
            if row.confine is not None:
                start = await bases.before_any_sessions_work(repository.git, tip)
            await repository.check_out(plain, start)
            worktree.site.note_new_checkout()
            async with worktree.site.visit(principal) as visit:
                await worktree.fill_submodules(principal, visit.git)
            if start != tip:
                self._work = tip
                await plain("update-ref", "--no-deref", "HEAD", start)
        await self._run_hooks("session-created", worktree.plain_site)
        if self._work:
            await self._return_to_its_branch(repository, start)
        await self.finish()
        await self._unpack(shelf, folder)

    async def _return_to_its_branch(self, repository: Repository, start: str) -> None:
        worktree, ref = self._worktree, f"refs/heads/{self._worktree.branch}"
        plain = repository.git.in_worktree(worktree.path)
        async with repository.locks.landing:
            await preparation.record(plain, had_hooks=self._had_hooks)
            await preparation.make_way_for(plain, ref)
            await plain("symbolic-ref", "HEAD", ref)
            async with worktree.site.visit(self._principal) as visit:
                await visit.git.attempt("update-index", "-q", "--refresh")
                await visit.git("read-tree", "-m", "-u", start, ref)
                await worktree.site.note_switch(visit)
                await worktree.fill_submodules(self._principal, visit.git)

    async def _unpack(self, shelf: Shelf, folder: Path) -> None:
        worktree = self._worktree
        if not (shelf.kept or shelf.merging):
            return
        await worktree.site.stop()  # or a process there could put a symlink where a file is about to be written
        await shielded(asyncio.to_thread(shelves.put_files_back, shelf, folder, worktree.path))
        shelves.reopen_merge(shelf, worktree.path, f"Merge {self._row.base_branch} into {worktree.branch}")
        async with worktree.site.visit(self._principal) as visit:
            await shelves.put_index_back(visit.git, shelf, folder)

    async def _run_hooks(self, event: str, site: Site) -> None:
        worktree, principal = self._worktree, self._principal
        if self._row.confine is None or site is worktree.site:
            self._had_hooks |= await worktree.hooks.run(event, principal, site, worktree.background)
            return
        scope = worktree.background.scope()
        if not await worktree.hooks.run(event, principal, site, scope, **_NO_HARD_LINKS):
            return
        self._had_hooks = True
        if await scope.end():  # a watcher or a server would go on to run the agent's files outside the sandbox
            advice = "start it with session.sh, which runs it inside"
            principal.log(
                "warn", f"session {self._row.short_id} is confined, so what {event} left running was ended: {advice}"
            )
        await shielded(asyncio.to_thread(hard_links.replace_with_copies, worktree.path))
