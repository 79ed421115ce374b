"""All of a server's sessions: finding them, and seeing that a key names only one."""

import asyncio
import contextlib
import weakref
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from spwn.errors import SpwnError
from spwn.hooks import Asker
from spwn.sessions.facilities import Facilities
from spwn.sessions.lifecycle import Errand, Lifecycle, Options
from spwn.sessions.merging import TRIAL
from spwn.sessions.session import Session
from spwn.sessions.sponsor import Sponsor
from spwn.store.sessions import SessionRow, TurnRow
from spwn.waiting import deadline, to_the_end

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

    async def create(self, sponsor: Sponsor, options: Options, asker: Asker | None = None) -> Session:
        async with self._key_lock(sponsor.project.id, sponsor.workflow, options.key):
            if taken := await self._with_key(sponsor, options.key):
                advice = "use sessions.find or sessions.ensure, or delete it first"
                raise SpwnError("duplicate-key", f"session {taken.id} has the key '{options.key}': {advice}")
            return await self._create(sponsor, options, asker)

    async def ensure(self, sponsor: Sponsor, options: Options, asker: Asker | None) -> Session:
        if options.key is None:
            raise SpwnError("invalid", "sessions.ensure needs a key")
        async with self._key_lock(sponsor.project.id, sponsor.workflow, options.key):
            row = await self._with_key(sponsor, options.key)
            return self._load(row, sponsor) if row else await self._create(sponsor, options, asker)

    async def find(self, sponsor: Sponsor, key: str) -> Session | None:
        async with self._key_lock(sponsor.project.id, sponsor.workflow, key):
            row = self.shared.table.find(sponsor.project.id, sponsor.workflow, key)
            return self._load(row, sponsor) if row and row.phase == "open" else None

    def get(self, sponsor: Sponsor, session_id: str) -> Session | None:
        session = self._loaded.get(session_id)
        if not session and (row := self.shared.table.get(sponsor.project.id, session_id)):
            session = self._load(row, sponsor)
        is_there = session and session.row.project == sponsor.project.id and session.row.phase != "deleting"
        return session if is_there else None

    def list(self, sponsor: Sponsor, *, everyones: bool) -> list[Session]:
        rows = self.shared.table.open_in(sponsor.project.id)
        return [self._load(row, sponsor) for row in rows if everyones or row.workflow == sponsor.workflow]

    async def delete(self, session: Session) -> None:
        async def delete() -> None:
            async with self._key_lock(session.row.project, session.row.workflow, session.row.key):
                if session.desk.is_open:
                    await self._lifecycle.delete(session)

        await to_the_end(delete())

    async def send_on(self, errand: Errand, sponsor: Sponsor, options: Options, asker: Asker | None = None) -> Session:
        """The caller must then `see_off` the session."""
        async with self._key_lock(sponsor.project.id, sponsor.workflow, options.key):
            if older := await self._with_key(sponsor, options.key):
                await self._release_key(self._load(older, sponsor))
            return await self._create(sponsor, options, asker, errand)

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
            await to_the_end(self._retire(session))
        return turn, None

    def recover(self, sponsor_for: Callable[[str], Sponsor]) -> None:
        """Finishes the creations, deletions and verifications that the last server was cut off in."""
        for row in self.shared.table.half_done():
            self.shared.tasks.start(self._clear_up(self._load(row, sponsor_for(row.project))))
        for trial in self.shared.home.worktrees.glob(f"*/{TRIAL}*"):
            self.shared.tasks.start(self._remove_trial(trial, sponsor_for(trial.parent.name)))

    async def close(self) -> None:
        """Turns under way are left as they are stored, for the next server to carry on."""
        await self.shared.tasks.cancel()
        await asyncio.gather(*(session.desk.conversation.close() for session in list(self._loaded.values())))

    async def _create(
        self, sponsor: Sponsor, options: Options, asker: Asker | None, errand: Errand | None = None
    ) -> Session:
        session = self._load(await self._lifecycle.plan(sponsor, options, errand), sponsor)
        session.desk.herald.asker = asker
        try:
            await self._lifecycle.set_up(session, options, errand.checks if errand else None)
            await self._refuse_if_logged_out(session)
        except BaseException:
            if errand and session.desk.is_open:
                await to_the_end(self._retire(session))
            raise
        finally:
            self.shared.activity.notify()
        row = session.row
        sponsor.log("info", f"session {row.id[:8]}: {row.title} ({row.agent}, {row.branch or row.cwd})")
        return session

    async def _refuse_if_logged_out(self, session: Session) -> None:
        """Otherwise the key would stay with a session that never worked, and the next run would skip its task."""
        if not (turn := session.last_turn):
            return
        if await session.desk.conversation.seems_logged_out():
            with contextlib.suppress(TimeoutError):  # some ways of logging in are ones that the agent cannot see
                await asyncio.wait_for(session.changed.until(lambda: not session.working), _LOGIN_FAILS_SECONDS)
        if turn.error and turn.error["code"] == "agent-login":
            await to_the_end(self._lifecycle.delete(session))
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

    async def _remove_trial(self, trial: Path, sponsor: Sponsor) -> None:
        await (await self.shared.repository(sponsor)).remove_worktree(trial, None)

    async def _with_key(self, sponsor: Sponsor, key: str | None) -> SessionRow | None:
        """With the key's lock held, one that is not open is what a full disk has left of it."""
        row = None if key is None else self.shared.table.find(sponsor.project.id, sponsor.workflow, key)
        if row and row.phase != "open":
            await self._lifecycle.discard(self._load(row, sponsor))
            return None
        return row

    def _load(self, row: SessionRow, sponsor: Sponsor) -> Session:
        if (session := self._loaded.get(row.id)) is None:
            session = self._loaded[row.id] = Session(row, sponsor, self.shared)
        return session

    def _key_lock(self, project: str, workflow: str | None, key: str | None) -> AbstractAsyncContextManager[None]:
        return asyncio.Lock() if key is None else self._locks.setdefault((project, workflow, key), asyncio.Lock())
