"""A session's own work, as a person reviews it. What they then agree to is held to what they were shown."""

from typing import NamedTuple

from spwn.core.errors import SpwnError
from spwn.git.command import Git
from spwn.sessions.merge_status import branch_tips
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session
from spwn.store.sessions import SessionRow

# The person's own settings for `git diff` could otherwise hide a change, or give it another form.
_PLAIN_DIFF = (
    *("--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/"),
    *("--submodule=short", "--ignore-submodules=none"),
)


class OwnWork(NamedTuple):
    start: str
    """The last commit that the session shares with its base."""
    head: str

    @classmethod
    async def up_to(cls, head: str, base: str, row: SessionRow, git: Git) -> "OwnWork":
        """Returns the session's work up to `head`. Commits that came with a fetched base are not part of it."""
        upstream = await git("for-each-ref", "--format=%(objectname)", f"refs/remotes/*/{row.base_branch}")
        return cls(await git("merge-base", head, base, *filter(None, [row.upstream_commit, *upstream.split()])), head)

    @classmethod
    async def now(cls, session: Session, principal: Principal, git: Git) -> "OwnWork":
        """Returns the session's work as it is now, including what is not yet committed."""
        row = session.row
        session.worktree.require_branch()
        base = (await branch_tips(session, git))[1].commit if row.base_branch else row.base_commit
        return await cls.up_to(await session.worktree.snapshot(principal), str(base), row, git)

    async def diff(self, git: Git) -> str:
        shown = await git("-c", "core.quotePath=false", "diff", *_PLAIN_DIFF, self.start, self.head)
        return shown.encode(errors="surrogateescape").decode(errors="replace") + "\n" * bool(shown)

    async def revision(self, git: Git) -> str:
        """Returns an id for this diff, made of the two trees' ids. Committing the files does not change it."""
        return "..".join((await git("rev-parse", f"{self.start}^{{tree}}", f"{self.head}^{{tree}}")).split())

    async def require_as_shown(self, revision: str, git: Git) -> None:
        if await self.revision(git) != revision:
            raise SpwnError("stale", "the session's changes are no longer those that were shown: look at them again")
