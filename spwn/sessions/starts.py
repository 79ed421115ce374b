"""Works out where a new session's branch starts."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from spwn.core.errors import SpwnError
from spwn.git import bases, branch_names
from spwn.git.session_branches import default_name
from spwn.sessions.confining import Confinement
from spwn.sessions.deleted import Deleted
from spwn.sessions.notifier import Notifier
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session_options import NewSession
from spwn.store.sessions import SessionTable


class Start(NamedTuple):
    """Where a session's branch starts, and what the session inherits if that is another session's work."""

    commit: str
    base_branch: str | None
    upstream_commit: str | None = None
    secrets: Mapping[str, str] = {}


class Starts:
    def __init__(
        self, table: SessionTable, repositories: ProjectRepositories, notifier: Notifier, confinement: Confinement
    ) -> None:
        self._table = table
        self._repositories = repositories
        self._notifier = notifier
        self._confinement = confinement

    async def choose(self, principal: Principal, options: NewSession, restored: Deleted | None) -> Start:
        if restored:
            return await self._of_restored(principal, restored)
        if options.from_session is None:
            return await self._base(principal, options.base, fetch=options.fetch)
        if options.base or options.fetch:
            raise SpwnError("invalid", "from says where the session starts, so leave out base and fetch")
        other = self._table.get(principal.project.id, options.from_session)
        if not (other and other.branch):
            raise SpwnError("not-found", f"there is no session {options.from_session} with a branch to start from")
        # Visiting the worktree exports any commits that a crash left in its sandbox.
        async with self._confinement.git_in(Path(other.cwd), principal):
            commit = (await self._base(principal, f"refs/heads/{other.branch}")).commit
        return Start(commit, other.base_branch, other.upstream_commit, other.secrets)

    async def former_branch(self, principal: Principal, restored: Deleted | None) -> str | None:
        """Returns the name that was chosen for a deleted session's branch, if that is still free."""
        if (was := restored and restored.row) and was.branch and was.branch != default_name(was.short_id):
            with contextlib.suppress(SpwnError):
                await branch_names.require_new(self._repositories.git(principal), was.branch)
                return was.branch
        return None

    async def _base(self, principal: Principal, ref: str | None, *, fetch: bool = False) -> Start:
        repository = await self._repositories.open(principal)
        if ref is None and principal.branch:
            ref = await bases.branch_or_default(repository.git, principal.branch)
            await self._notifier.note_pin(principal.project.id, principal.branch, ref)
        if fetch:
            base = await repository.fetch(ref, await self._repositories.credentials(principal))
        else:
            base = await bases.resolve(repository.git, ref)
        return Start(base.commit, base.branch, base.commit if base.is_upstream else None)

    async def _of_restored(self, principal: Principal, restored: Deleted) -> Start:
        """Returns a restored session's start.

        The checked-out branch replaces a lost base, and the base a lost commit.
        """
        git, was = self._repositories.git(principal), restored.row
        base = await self._base(
            principal, await bases.ref_of(git, was.base_branch) if was and was.base_branch else None
        )
        commit = restored.commit and await git.commit_of(restored.commit)
        upstream = was.upstream_commit if was and commit else None
        return Start(commit or base.commit, base.base_branch, upstream, was.secrets if was else {})
