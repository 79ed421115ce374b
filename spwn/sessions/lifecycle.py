"""Setting a session up so that a failure leaves nothing, and taking one down so that nothing is lost."""

import asyncio
import contextlib
import secrets
import uuid
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from spwn.agents.protocol import Tuning
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.core.waiting import now_ms, shielded
from spwn.git import bases
from spwn.git.rescue import rescue
from spwn.git.status import ignored, status
from spwn.sessions.conversation import READY_SECONDS
from spwn.sessions.facilities import Facilities
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session
from spwn.store.sessions import SessionRow


class Options(InputModel):
    title: str | None = None
    key: str | None = None
    agent: str | None = None
    prompt: str = ""
    permission_mode: str | None = None
    model: str | None = None
    base: str | None = None
    fetch: bool = False
    from_session: str | None = Field(None, alias="from")
    ready_timeout_ms: float = Field(READY_SECONDS * 1000, gt=0)


class Errand(NamedTuple):
    """What makes a session headless: it has nobody to ask, and ends with its caller."""

    cwd: Path | None = None
    """An existing folder to work in, with no worktree and no commit."""
    checks: dict[str, Any] | None = None
    tuning: Tuning | None = None


class Lifecycle:
    def __init__(self, shared: Facilities) -> None:
        self._shared = shared

    async def plan(self, principal: Principal, options: Options, errand: Errand | None) -> SessionRow:
        """Checks all that can be checked before anything is made."""
        cwd = errand.cwd if errand else None
        if cwd and (options.base or options.fetch or options.from_session):
            raise SpwnError("invalid", "with cwd there is no worktree, so leave out base, fetch and from")
        base = None if cwd else await self._base(principal, options)
        if options.prompt.strip():
            self._shared.admit(principal, options.agent)
        agent = self._shared.agent(principal, options.agent)
        name = secrets.token_hex(4)
        return SessionRow(
            id=name + str(uuid.uuid4())[8:],
            project=principal.project.id,
            workflow=principal.workflow,
            key=options.key,
            run=principal.run,
            title=options.title or options.key or options.prompt.strip().partition("\n")[0][:60] or f"Session {name}",
            agent=agent.id,
            mode=options.permission_mode,
            model=options.model,
            tuning=errand.tuning.model_dump() if errand and errand.tuning else None,
            headless=errand is not None,
            cwd=str(cwd or self._shared.home.worktrees / principal.project.id / name),
            branch=base and f"spwn/{name}",
            base_branch=base and base.branch,
            base_commit=base and base.commit,
            created_at=now_ms(),
        )

    async def set_up(self, session: Session, options: Options, checks: dict[str, Any] | None) -> None:
        """The row is stored first, so that the next server can clear up after a crash at any point."""
        row, desk, preparing = session.row, session.desk, None
        try:
            await shielded(self._shared.table.add(row))
            if row.branch and row.base_commit:
                repository = await self._shared.repository(desk.principal)
                await shielded(repository.add_worktree(Path(row.cwd), row.branch, row.base_commit))
            preparing = asyncio.create_task(self._prepare(session))
            await desk.conversation.connect(desk.principal, seconds=options.ready_timeout_ms / 1000, prepared=preparing)
            await desk.herald.run_hooks("session-ready")
            if row.headless and row.branch:
                desk.ignored_at_first = await ignored(self._shared.git(desk.principal).in_worktree(Path(row.cwd)))
            if options.prompt.strip():
                self._shared.admit(desk.principal, row.agent)
        except BaseException:
            await shielded(self._undo(session, preparing))
            raise
        row.phase = "open"
        desk.conversation.rest()
        desk.herald.emit("session-ready")
        # The first prompt is stored with the change of phase, so no crash leaves an open session without it.
        await (session.send(options.prompt, checks=checks) if options.prompt.strip() else self._shared.table.save(row))

    async def discard(self, session: Session) -> None:
        """Removes a session that has no work to lose."""
        session.row.phase = "deleting"
        await session.desk.conversation.close()
        await self._remove_worktree(session)
        await self._shared.table.remove(session.row.id)
        self._shared.hook_scopes.pop(session.row.id, None)
        session.desk.herald.emit("session-deleted")

    async def delete(self, session: Session) -> None:
        row, desk = session.row, session.desk
        if desk.attached:
            raise SpwnError("conflict", f"session {row.id} was not deleted: a person is attached to it")
        desk.closing = True
        session.changed.notify()
        try:
            await desk.herald.launcher.end()
            await session.interrupt(at_once=True)
            async with session.floor:
                await desk.conversation.close()
                if row.branch:
                    await self._rescue(session, row.branch)
                await desk.herald.run_hooks("session-deleted")
            row.phase = "deleting"
            await self._shared.table.save(row)
        except Exception as error:
            row.phase, desk.closing = "open", False
            why = error if isinstance(error, OSError) else SpwnError.of(error)
            raise SpwnError(
                "git", f"session {row.id} was not deleted, since its work could not be saved: {why}"
            ) from None
        await self.discard(session)

    async def drop_unchanged_worktree(self, session: Session) -> None:
        row = session.row
        if not row.branch:
            return
        with contextlib.suppress(SpwnError):  # whatever git cannot vouch for stays
            git = self._shared.git(session.desk.principal).in_worktree(Path(row.cwd))
            found, wrote_ignored = await status(git), await ignored(git) - session.desk.ignored_at_first
            if (found.head, found.branch, found.changes) == (row.base_commit, row.branch, []) and not wrote_ignored:
                await session.desk.herald.run_hooks("session-deleted")
                await self._remove_worktree(session)
                row.branch = None
                await self._shared.table.save(row)

    async def _base(self, principal: Principal, options: Options) -> bases.Base:
        repository = await self._shared.repository(principal)
        if options.from_session is None:
            if options.fetch:
                return await repository.fetch(options.base, await self._shared.git_credentials(principal))
            return await bases.resolve(repository.git, options.base)
        if options.base or options.fetch:
            raise SpwnError("invalid", "from says where the session starts, so leave out base and fetch")
        other = self._shared.table.get(principal.project.id, options.from_session)
        if not (other and other.branch):
            raise SpwnError("not-found", f"there is no session {options.from_session} with a branch to start from")
        return bases.Base((await bases.resolve(repository.git, f"refs/heads/{other.branch}")).commit, other.base_branch)

    async def _prepare(self, session: Session) -> None:
        if session.row.branch:
            await (await self._shared.repository(session.desk.principal)).fill(Path(session.row.cwd))
        await session.desk.herald.announce("session-created")

    async def _undo(self, session: Session, preparing: asyncio.Task[None] | None) -> None:
        if preparing:
            preparing.cancel()
            if (await asyncio.gather(preparing, return_exceptions=True))[0] is None:
                await session.desk.herald.run_hooks("session-deleted")  # to undo what session-created's did
        await self.discard(session)

    async def _rescue(self, session: Session, branch: str) -> None:
        row, principal, name = session.row, session.desk.principal, branch.removeprefix("spwn/")
        recovered = self._shared.home.recovered / name
        saved = await rescue(self._shared.git(principal), Path(row.cwd), branch, f"refs/spwn/deleted/{name}", recovered)
        if saved.ref:
            principal.log("info", f"session {name}: its unmerged work is saved as {saved.ref}")
        if saved.moved:
            principal.log("info", f"session {name}: moved {', '.join(saved.moved)} to {recovered}")

    async def _remove_worktree(self, session: Session) -> None:
        await session.desk.herald.launcher.end()
        if session.row.branch:
            repository = await self._shared.repository(session.desk.principal)
            await repository.remove_worktree(Path(session.row.cwd), session.row.branch)
