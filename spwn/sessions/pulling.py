"""Brings a session's base up to date with a remote's branch of the same name."""

from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded
from spwn.git import branch_names, landing, remotes, rewinds
from spwn.git.command import Git
from spwn.git.repository import Repository
from spwn.sessions.confining import Confinement
from spwn.sessions.merge_status import branch_tips
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session


async def pull_base(
    session: Session,
    principal: Principal,
    repository: Repository,
    repositories: ProjectRepositories,
    confinement: Confinement,
    remote: str,
) -> bool:
    """Fast-forwards the base, and returns whether it moved. It never merges, as nobody would have checked the result.

    A base that is another session's branch is left alone, and so is one that the remote lacks.
    """
    await branch_tips(session, repository.git)
    name, git = session.row.base_branch or "", repository.git.with_env(**await repositories.credentials(principal))
    await branch_names.require_valid(git, name)
    await remotes.require_known(git, remote)
    if await repository.session_branches.includes(git, name):
        return False
    if not (theirs := await fetch_tip(repository, git, remote, name)):
        return False
    async with repository.locks.landing:
        _, base, _ = await branch_tips(session, repository.git)
        only_here, only_there, _ = await repository.divergence(base.commit, theirs)
        if only_here:
            await require_nothing_taken_off(repository, remote, name, theirs, base.commit)
        if only_here and only_there:
            why = f"{name} and {remote}/{name} each have commits that the other lacks"
            raise SpwnError("conflict", f"{why}: merge or rebase {name} yourself", files=[], reason="diverged")
        async with confinement.git_in(base.checkout, principal) as there:
            return bool(only_there) and await shielded(landing.advance(repository, name, base, theirs, there))


async def fetch_tip(repository: Repository, git: Git, remote: str, branch: str) -> str | None:
    """Fetches a branch and returns its tip, or None if the remote has no such branch. `git` has the credentials."""
    async with repository.locks.remotes:
        if not await git("ls-remote", "--", remote, f"refs/heads/{branch}"):
            return None
        return await git("rev-parse", "--verify", await remotes.fetch_branch(git, remote, branch))


async def require_nothing_taken_off(repository: Repository, remote: str, branch: str, theirs: str, ours: str) -> None:
    """Refuses if pushing `ours` would put back what a forced push has removed, which may well be a leaked secret."""
    unpushed = set((await repository.divergence(theirs, ours)).ahead.values())
    for move in await rewinds.moves_of_ref(repository.git, remotes.tracking_ref(remote, branch)):
        for dropped in await repository.rewinds.dropped_by(repository.git, move):
            if dropped.commit_key in unpushed:
                why = f"{dropped.commit[:8]} has been taken off {remote}/{branch}, and a push would put it back"
                advice = f"take it off {branch} too, or push {branch} yourself"
                raise SpwnError("conflict", f"{why}: {advice}", files=[], reason="rewound")
