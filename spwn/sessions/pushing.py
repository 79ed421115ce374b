"""Pushes a session's commits to a remote's branch.

A branch that the session itself made on the remote only offers its work for review. Pushing to any other branch amounts
to landing, so it needs the same consent and checks. A default branch is never pushed to.
"""

from dataclasses import dataclass
from typing import NotRequired

from typing_extensions import TypedDict

from spwn.core.errors import SpwnError
from spwn.git import bases, branch_names, remotes, rewinds
from spwn.git.command import Git
from spwn.git.repository import Repository
from spwn.git.session_branches import default_name
from spwn.sessions.batch import Step
from spwn.sessions.confining import Confinement
from spwn.sessions.landing import Landing
from spwn.sessions.principal import Principal
from spwn.sessions.refusals import refuse_conflicts, refuse_half_done, refuse_unpublishable
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session
from spwn.sessions.taken_back import files_brought_back, why_not_back


class Pushed(TypedDict):
    remote: str
    branch: str
    commit: str
    uncommitted: NotRequired[bool]
    """True if the worktree has work that is not committed, and so was not pushed."""


async def push(
    session: Session,
    principal: Principal,
    repositories: ProjectRepositories,
    confinement: Confinement,
    landing: Landing,
    *,
    remote: str,
    branch: str | None,
    verifies: bool,
) -> Pushed:
    """Pushes to `branch`, by default the session's own. Without `verifies`, no `session-integrate` hook is run."""
    repository, own = await landing.repository_of(session, principal), session.worktree.branch
    git = repository.git.with_env(**await repositories.credentials(principal))
    if (branch := own if branch is None else branch) != own:
        await branch_names.require_valid(git, branch)
    if branch != own or not {"/", ":"} & set(remote):  # a path could name this very repository
        await remotes.require_known(git, remote)
    # Visiting the worktree exports any commits that a crash left in its sandbox.
    async with confinement.git_in(session.worktree.path, principal):
        commit = await git("rev-parse", "--verify", f"refs/heads/{own}")
    await refuse_unpublishable(session, principal, commit, "pushed")
    pushed = Pushed(remote=remote, branch=branch, commit=commit)
    if session.worktree.exists and (await session.worktree.uncommitted(principal)).has_work:
        pushed["uncommitted"] = True
        principal.log("warn", f"session {session.row.short_id} has work that is not committed, which a push leaves out")
    pushing = _Push(session, principal, repository, git, remote, branch, commit)
    if branch == default_name(session.row.short_id):
        await pushing.send()
    else:
        await pushing.send_to_named_branch(landing, verifies=verifies)
    return pushed


@dataclass(frozen=True)
class _Push:
    session: Session
    principal: Principal
    repository: Repository
    git: Git
    """A `Git` with the credentials for the remote."""
    remote: str
    branch: str
    commit: str

    async def send(self) -> None:
        await remotes.push(self.git, self.remote, self.commit, self.branch, with_lfs=self.repository.has_lfs)

    async def send_to_named_branch(self, landing: Landing, *, verifies: bool) -> None:
        there = await remotes.destination(self.git, self.remote, self.branch)
        await self._refuse_a_default_branch(there.default_branch)
        if there.tip:
            await self._require_to_continue(there.tip)
        else:
            await branch_names.require_no_typo(self.git, self.remote, self.branch)
        if since := await self._foreign_tip(there.tip):
            if since != self.commit:
                await self._require_fit_to_land(landing, since, verifies=verifies)
            await self.send()
        else:
            await self._send_as_its_own(is_new=not there.tip)
        await self._note_tip(self.commit)

    async def _send_as_its_own(self, *, is_new: bool) -> None:
        """Pushes to the session's own remote branch.

        It is marked first, so that it is never mistaken for a person's.
        """
        branches, session = self.repository.session_branches, self.session.row.short_id
        branches.mark("remote", self.branch, session)
        try:
            await self.send()
        except SpwnError as error:
            if is_new and error.code == "conflict":  # someone else has just made the branch
                branches.unmark("remote", self.branch, session)
            raise

    async def _refuse_a_default_branch(self, remotes_own: str | None) -> None:
        defaults = filter(None, (remotes_own, *await bases.default_names(self.git)))
        if branch_names.folded(self.branch) in map(branch_names.folded, defaults):
            advice = f"land it with merge, and then push {self.branch} yourself"
            raise SpwnError("denied", f"a session is never pushed to a default branch, such as {self.branch}: {advice}")

    async def _require_to_continue(self, tip: str) -> None:
        git = self.git
        if not (await git.commit_of(tip) and await git.succeeds("merge-base", "--is-ancestor", tip, self.commit)):
            raise remotes.moved_on(self.remote, self.branch)
        await self._note_tip(tip)  # so that the reflog shows any forced push

    async def _foreign_tip(self, tip: str | None) -> str | None:
        """Returns the commit of someone else's branch that the push builds on, or None if the branch is the
        session's.
        """
        row, git = self.session.row, self.git
        if tip:
            return None if self.repository.session_branches.is_marked("remote", self.branch, row.short_id) else tip
        local = None if self.branch == row.branch else await git.commit_of(f"refs/heads/{self.branch}")
        if local:
            return await git("merge-base", local, self.commit)
        return row.base_commit if self.branch == row.base_branch else None

    async def _require_fit_to_land(self, landing: Landing, since: str, *, verifies: bool) -> None:
        session, principal, repository, commit = self.session, self.principal, self.repository, self.commit
        if session.worktree.exists:
            left = await session.worktree.uncommitted(principal)
            refuse_half_done(session, left.half_done, "pushed")
        await refuse_conflicts(session, repository, since, commit, [])
        if not principal.can_consent:
            await self._refuse_what_was_taken_back(since)
        await landing.consent.require_for([Step(session, commit, since, commit)], principal, "pushed")
        if verifies and await landing.expects_checks(session, principal):
            await landing.require_a_pass(
                session, principal, await landing.trials.run([session], principal, commit), "pushed"
            )

    async def _refuse_what_was_taken_back(self, since: str) -> None:
        row, git = self.session.row, self.git
        moves = await rewinds.moves_of_ref(git, remotes.tracking_ref(self.remote, self.branch))
        moves += await rewinds.moves_of(git, self.branch)
        if files := await files_brought_back(row, self.repository, self.commit, since, moves, spares_its_own=False):
            why = why_not_back(self.branch, files, f"your own `spwn session push {row.short_id}` sends it")
            raise SpwnError("denied", f"{row.branch} was not pushed: {why}", files=files)

    async def _note_tip(self, commit: str) -> None:
        async with self.repository.locks.remotes:
            await remotes.note_tip(self.git, self.remote, self.branch, commit)
