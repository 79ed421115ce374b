"""The checks that can stop a session's work from being landed or pushed, even by a person.

Each `verb` is "landed" or "pushed", for the error's message.
"""

from spwn.core.errors import SpwnError, some_of
from spwn.git.repository import Repository
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session


async def refuse_conflicts(
    session: Session, repository: Repository, base: str, head: str, still_open: list[str]
) -> None:
    branch = session.worktree.branch
    if files := still_open or (await repository.divergence(base, head)).marked:
        raise SpwnError("conflict", f"{branch} has unresolved conflicts in {', '.join(files)}", files=files)
    if session.worktree.has_open_merge:
        raise SpwnError("conflict", f"{branch} has a merge that is resolved but not committed: sync it", files=[])


async def refuse_unpublishable(session: Session, principal: Principal, head: str, verb: str) -> None:
    if names := await session.worktree.unpublishable(principal, head):
        message = f"{session.worktree.branch} was not {verb}, as {why_unpublishable(names)}"
        raise SpwnError("denied", message, files=names)


def refuse_half_done(session: Session, paths: list[str], verb: str) -> None:
    if why := why_half_done(paths):
        raise SpwnError("denied", f"{session.worktree.branch} was not {verb}: {why}", files=paths)


def why_unpublishable(names: list[str]) -> str:
    advice = "The end of its next turn takes that out, unless it has been pushed"
    return f"its commits hold what must not be published: {some_of(names)}. {advice}"


def why_half_done(paths: list[str]) -> str | None:
    return f"a change to {', '.join(paths)} is held back, since it holds a secret" if paths else None
