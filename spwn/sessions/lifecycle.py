"""Setting a session up so that a failure leaves nothing, and taking one down so that nothing is lost."""

import asyncio
import secrets
import uuid
from pathlib import Path

from pydantic import Field

from spwn.errors import SpwnError
from spwn.git.repository import Repository
from spwn.git.rescue import rescue
from spwn.git.status import status
from spwn.models import Written
from spwn.sessions.conversation import READY_SECONDS
from spwn.sessions.facilities import Facilities
from spwn.sessions.session import Session
from spwn.sessions.sponsor import Sponsor
from spwn.store.sessions import SessionRow
from spwn.waiting import now_ms, to_the_end


class Options(Written):
    title: str | None = None
    key: str | None = None
    agent: str | None = None
    prompt: str = ""
    permission_mode: str | None = None
    model: str | None = None
    ready_timeout_ms: float = Field(READY_SECONDS * 1000, gt=0)


class Lifecycle:
    def __init__(self, shared: Facilities) -> None:
        self._shared = shared

    async def plan(self, sponsor: Sponsor, options: Options, *, headless: bool, cwd: Path | None) -> SessionRow:
        """Checks all that can be checked before anything is made."""
        base = None if cwd else await (await self._shared.repository(sponsor)).checked_out()
        agent = self._shared.agents(sponsor.project, sponsor.env).choose(options.agent)
        name = secrets.token_hex(4)
        return SessionRow(
            id=name + str(uuid.uuid4())[8:],
            project=sponsor.project.id,
            workflow=sponsor.workflow,
            key=options.key,
            run=sponsor.run,
            title=options.title or options.key or options.prompt.strip().partition("\n")[0][:60] or f"Session {name}",
            agent=agent.id,
            mode=options.permission_mode,
            model=options.model,
            headless=headless,
            cwd=str(cwd or self._shared.home.worktrees / sponsor.project.id / name),
            branch=base and f"spwn/{name}",
            base_branch=base and base.branch,
            base_commit=base and base.commit,
            created_at=now_ms(),
        )

    async def set_up(self, session: Session, options: Options) -> None:
        """The row is stored first, so that the next server can clear up after a crash at any point."""
        row, filling = session.row, None
        try:
            await self._shared.table.save(row)
            if row.branch and row.base_commit:
                repository = await self._shared.repository(session.sponsor)
                await to_the_end(repository.add_worktree(Path(row.cwd), row.branch, row.base_commit))
                filling = asyncio.create_task(repository.fill(Path(row.cwd)))
            await session.conversation.connect(
                session.sponsor, seconds=options.ready_timeout_ms / 1000, prepared=filling
            )
        except BaseException:
            await to_the_end(self.discard(session, filling))
            raise
        row.phase = "open"
        session.conversation.rest()
        # The first prompt is stored with the change of phase, so no crash leaves an open session without it.
        await (session.send(options.prompt) if options.prompt.strip() else self._shared.table.save(row))

    async def discard(self, session: Session, filling: asyncio.Task[None] | None = None) -> None:
        """Removes a session in which no agent has worked."""
        session.row.phase = "deleting"
        if filling:
            filling.cancel()
            await asyncio.gather(filling, return_exceptions=True)
        await session.conversation.close()
        await self._remove_worktree(
            session, await self._shared.repository(session.sponsor) if session.row.branch else None
        )
        await self._shared.table.remove(session.row.id)

    async def delete(self, session: Session) -> None:
        row = session.row
        session.closing = True
        try:
            await session.interrupt(at_once=True)
            await session.conversation.close()
            if row.branch:
                await self._rescue(session, row.branch)
            row.phase = "deleting"
            await self._shared.table.save(row)
        except Exception as error:
            row.phase, session.closing = "open", False
            why = error if isinstance(error, OSError) else SpwnError.of(error)
            raise SpwnError(
                "git", f"session {row.id} was not deleted, since its work could not be saved: {why}"
            ) from None
        await self.discard(session)
        session.changed.notify()

    async def drop_unchanged_worktree(self, session: Session) -> None:
        row = session.row
        if not row.branch:
            return
        repository = await self._shared.repository(session.sponsor)
        found = await status(repository.git.in_worktree(Path(row.cwd)))
        if (found.head, found.branch, found.changes) == (row.base_commit, row.branch, []):
            await self._remove_worktree(session, repository)
            row.branch = None
            await self._shared.table.save(row)

    async def _rescue(self, session: Session, branch: str) -> None:
        row, name = session.row, branch.removeprefix("spwn/")
        recovered = self._shared.home.recovered / name
        git = self._shared.git(session.sponsor)
        saved = await rescue(git, Path(row.cwd), branch, f"refs/spwn/deleted/{name}", recovered)
        if saved.ref:
            session.sponsor.log("info", f"session {row.id}: its unmerged work is saved as {saved.ref}")
        if saved.moved:
            session.sponsor.log("info", f"session {row.id}: moved {', '.join(saved.moved)} to {recovered}")

    async def _remove_worktree(self, session: Session, repository: Repository | None) -> None:
        if repository:
            await repository.remove_worktree(Path(session.row.cwd), session.row.branch)
