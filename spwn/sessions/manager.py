"""All of a server's sessions: finding them, and seeing that a key names only one."""

import asyncio
import contextlib
import weakref
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.waiting import deadline, shielded
from spwn.hooks.runner import Asker
from spwn.sessions.facilities import Facilities
from spwn.sessions.lifecycle import Errand, Lifecycle, Options
from spwn.sessions.merging import TRIAL
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session
from spwn.store.sessions import SessionRow, TurnRow

_LOGIN_FAILS_SECONDS = 5


class Sessions:
    def __init__(self, shared: Facilities) -> None:
        self.shared = shared
        self._lifecycle = Lifecycle(shared)
        # A session that is at work, that anything waits for, or that a live run has a handler for, is kept by that.
        self._loaded: weakref.WeakValueDictionary[str, Session] = weakref.WeakValueDictionary()
        self._locks: weakref.WeakValueDictionary[object, asyncio.Lock] = weakref.WeakValueDictionary()

    @property
    def busy(self) -> list[Session]:
        return [
            session
            for session in self._loaded.values()
            if session.working or session.floor.locked() or session.row.phase == "creating"
        ]

    async def create(self, principal: Principal, options: Options, asker: Asker | None = None) -> Session:
        async with self._key_lock(principal.project.id, principal.workflow, options.key):
            if taken := await self._with_key(principal, options.key):
                advice = "use sessions.find or sessions.ensure, or delete it first"
                raise SpwnError("duplicate-key", f"session {taken.id} has the key '{options.key}': {advice}")
            return await self._create(principal, options, asker)

    async def ensure(self, principal: Principal, options: Options, asker: Asker | None) -> Session:
        if options.key is None:
            raise SpwnError("invalid", "sessions.ensure needs a key")
        async with self._key_lock(principal.project.id, principal.workflow, options.key):
            row = await self._with_key(principal, options.key)
            return self._load(row, principal) if row else await self._create(principal, options, asker)

    async def find(self, principal: Principal, key: str) -> Session | None:
        async with self._key_lock(principal.project.id, principal.workflow, key):
            row = self.shared.table.find(principal.project.id, principal.workflow, key)
            return self._load(row, principal) if row and row.phase == "open" else None

    def get(self, principal: Principal, session_id: str) -> Session | None:
        session = self._loaded.get(session_id)
        if not session and (row := self.shared.table.get(principal.project.id, session_id)):
            session = self._load(row, principal)
        is_there = session and session.row.project == principal.project.id and session.row.phase != "deleting"
        return session if is_there else None

    def list(self, principal: Principal, *, everyones: bool) -> list[Session]:
        rows = self.shared.table.open_in(principal.project.id)
        return [self._load(row, principal) for row in rows if everyones or row.workflow == principal.workflow]

    async def delete(self, session: Session) -> None:
        async def delete() -> None:
            async with self._key_lock(session.row.project, session.row.workflow, session.row.key):
                if session.desk.is_open:
                    await self._lifecycle.delete(session)

        await shielded(delete())

    async def send_on(
        self, errand: Errand, principal: Principal, options: Options, asker: Asker | None = None
    ) -> Session:
        """The caller must then `see_off` the session."""
        async with self._key_lock(principal.project.id, principal.workflow, options.key):
            if older := await self._with_key(principal, options.key):
                await self._release_key(self._load(older, principal))
            return await self._create(principal, options, asker, errand)

    async def see_off(self, session: Session, seconds: float | None) -> tuple[TurnRow, SpwnError | None]:
        """Waits for an errand's turn, and ends its agent whatever happens."""
        assert session.last_turn
        turn = session.last_turn
        try:
            async with deadline(seconds, "the agent was ended, not having finished"):
                await session.wait_for(turn)
        except SpwnError as error:
            return turn, error
        finally:
            await shielded(self._retire(session))
        return turn, None

    def recover(self, principal_for: Callable[[str], Principal]) -> None:
        """Finishes the creations, deletions and verifications that the last server was cut off in."""
        for row in self.shared.table.half_done():
            self.shared.tasks.start(self._clear_up(self._load(row, principal_for(row.project))))
        for trial in self.shared.home.worktrees.glob(f"*/{TRIAL}*"):
            self.shared.tasks.start(self._remove_trial(trial, principal_for(trial.parent.name)))

    async def close(self) -> None:
        """Turns under way are left as they are stored, for the next server to carry on."""
        await self.shared.tasks.cancel()
        await asyncio.gather(*(session.desk.conversation.close() for session in list(self._loaded.values())))

    async def _create(
        self, principal: Principal, options: Options, asker: Asker | None, errand: Errand | None = None
    ) -> Session:
        session = self._load(await self._lifecycle.plan(principal, options, errand), principal)
        session.desk.herald.asker = asker
        try:
            await self._lifecycle.set_up(session, options, errand.checks if errand else None)
            await self._refuse_if_logged_out(session)
        except BaseException:
            if errand and session.desk.is_open:
                await shielded(self._retire(session))
            raise
        finally:
            self.shared.activity.notify()
        row = session.row
        principal.log("info", f"session {row.id[:8]}: {row.title} ({row.agent}, {row.branch or row.cwd})")
        return session

    async def _refuse_if_logged_out(self, session: Session) -> None:
        """Otherwise the key would stay with a session that never worked, and the next run would skip its task."""
        if not (turn := session.last_turn):
            return
        if await session.desk.conversation.seems_logged_out():
            with contextlib.suppress(TimeoutError):  # some ways of logging in are ones that the agent cannot see
                await asyncio.wait_for(session.changed.until(lambda: not session.working), _LOGIN_FAILS_SECONDS)
        if turn.error and turn.error["code"] == "agent-login":
            await shielded(self._lifecycle.delete(session))
            raise SpwnError.from_json(turn.error)

    async def _release_key(self, session: Session) -> None:
        if not session.row.headless:
            raise SpwnError("duplicate-key", f"session {session.row.id} has the key '{session.row.key}'")
        session.row.key = None
        await self.shared.table.save(session.row)

    async def _retire(self, session: Session) -> None:
        await session.interrupt(at_once=True)
        await session.desk.conversation.close()
        if session.desk.is_open:
            await self._lifecycle.drop_unchanged_worktree(session)

    async def _clear_up(self, session: Session) -> None:
        async with self._key_lock(session.row.project, session.row.workflow, session.row.key):
            await self._lifecycle.discard(session)

    async def _remove_trial(self, trial: Path, principal: Principal) -> None:
        await (await self.shared.repository(principal)).remove_worktree(trial, None)

    async def _with_key(self, principal: Principal, key: str | None) -> SessionRow | None:
        """With the key's lock held, one that is not open is what a full disk has left of it."""
        row = None if key is None else self.shared.table.find(principal.project.id, principal.workflow, key)
        if row and row.phase != "open":
            await self._lifecycle.discard(self._load(row, principal))
            return None
        return row

    def _load(self, row: SessionRow, principal: Principal) -> Session:
        if (session := self._loaded.get(row.id)) is None:
            session = self._loaded[row.id] = Session(row, principal, self.shared)
        return session

    def _key_lock(self, project: str, workflow: str | None, key: str | None) -> AbstractAsyncContextManager[None]:
        return asyncio.Lock() if key is None else self._locks.setdefault((project, workflow, key), asyncio.Lock())
