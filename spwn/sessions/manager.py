"""The server's registry of sessions: it finds, makes and deletes them, and sees that each key names only one."""

import asyncio
import contextlib
import weakref
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from spwn.agents.equipment import Equipment, EquipOptions
from spwn.core.config import Confine
from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.core.waiting import Tasks, deadline, now_ms, shielded
from spwn.git import comparing
from spwn.git.command import Git
from spwn.sessions.deleted import Deleted
from spwn.sessions.factory import SessionFactory
from spwn.sessions.keys import how_to_retry
from spwn.sessions.kit import Handlers, equipment_from
from spwn.sessions.lifecycle import Lifecycle
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session
from spwn.sessions.session_options import Headless, NewSession
from spwn.store.code import digest
from spwn.store.sessions import LOCAL, SessionRow, SessionTable, TurnRow

_FIRST_DISCARD_SECONDS, _LONGEST_DISCARD_SECONDS = 1, 600
_LOGIN_FAILS_SECONDS = 5
_VALIDATED_BY_THE_AGENT = ("system", "effort", "mcp_servers")
_RESTORED = ("system", "effort", "inbox", "allow", "deny")


class Sessions:
    def __init__(self, table: SessionTable, factory: SessionFactory, lifecycle: Lifecycle, tasks: Tasks) -> None:
        self.is_closing = False
        """True once the server has begun to shut down. It ends its runs first, and then the agents."""
        self._table = table
        self._factory = factory
        self._lifecycle = lifecycle
        self._tasks = tasks
        # A session stays in memory while it is at work, while anything waits for it, or while a run has a callback on
        # it.
        self._loaded: weakref.WeakValueDictionary[str, Session] = weakref.WeakValueDictionary()
        self._locks: weakref.WeakValueDictionary[object, asyncio.Lock] = weakref.WeakValueDictionary()

    @property
    def busy(self) -> list[Session]:
        return [
            session
            for session in self._loaded.values()
            if session.working or session.worktree.lock.locked() or session.row.phase == "creating"
        ]

    async def create(self, principal: Principal, options: NewSession, handlers: Handlers | None = None) -> Session:
        async with self._key_lock(principal.home.id, principal.workflow, options.key):
            if taken := await self._with_key(principal, options.key):
                advice = "use sessions.find or sessions.ensure, or delete it first"
                raise SpwnError("duplicate-key", f"session {taken.id} has the key '{options.key}': {advice}")
            return await self._create(principal, options, handlers)

    async def ensure(self, principal: Principal, options: NewSession, handlers: Handlers | None) -> Session:
        if options.key is None:
            raise SpwnError("invalid", "sessions.ensure needs a key")
        async with self._key_lock(principal.home.id, principal.workflow, options.key):
            row = await self._with_key(principal, options.key)
            if not row:
                return await self._create(principal, options, handlers)
            if principal.own_project and row.project != principal.project.id:
                raise SpwnError("duplicate-key", f"session {row.id} has the key '{options.key}', in another repo")
            await self.equip(session := self._load(row), principal, handlers, options)
            return session

    async def equip(
        self, session: Session, principal: Principal, handlers: Handlers | None, options: EquipOptions | None = None
    ) -> None:
        """Updates a session's equipment and callbacks. If the equipment changes, the agent is restarted with it."""
        kit, handlers = session.agent.kit, handlers or Handlers()
        equipment = equipment_from(options, handlers, principal, kit.equipment)
        equipment.require_fits(session.row.mode)
        kit.take(handlers)
        if equipment == (before := kit.equipment):
            return
        kit.change_to(equipment)
        if (
            any(getattr(equipment, name) != getattr(before, name) for name in _VALIDATED_BY_THE_AGENT)
            and not session.mid_turn
        ):
            try:
                async with session.at_rest(principal):
                    await session.agent.connect_between_turns(principal)
                    session.agent.mark_idle()
            except BaseException:
                kit.change_to(before)
                raise
        if equipment.system and equipment.system != before.system and session.agent.transcript.length:
            # An agent keeps the instructions that its conversation began with.
            session.row.draft = (
                f"These replace your standing instructions:\n\n{equipment.system}\n\n{session.row.draft}"
            )
        await shielded(kit.save(session.save))

    async def fork(self, source: Session, principal: Principal, options: NewSession, handlers: Handlers) -> Session:
        """Makes a session from another's work and conversation.

        It waits for the source's turns, so that the two agree.
        """
        was = source.row
        if not was.branch:
            raise SpwnError("invalid", f"session {was.short_id} has no branch to fork from")
        options.agent, options.model, options.permission_mode = was.agent, was.model, was.mode
        options.from_session = was.id
        options.confine = False if was.confine is None else Confine.model_validate(was.confine)
        options.machine = "local" if was.machine == LOCAL else was.labels
        options.title = options.title or options.key or f"A fork of {was.title}"
        async with self._key_lock(principal.home.id, principal.workflow, options.key):
            if row := await self._with_key(principal, options.key):
                await self.equip(session := self._load(row), principal, handlers)
                return session
            async with source.at_rest(principal):
                return await self._create(principal, options, handlers, forked=source)

    def at_work(self, session_id: str) -> Session:
        return self._loaded[session_id]

    def project_of(self, session_id: str) -> str | None:
        session = self._loaded.get(session_id)
        return session.row.project if session else self._table.project_of(session_id)

    async def find(self, principal: Principal, key: str) -> Session | None:
        async with self._key_lock(principal.home.id, principal.workflow, key):
            row = self._table.find(principal.home.id, principal.workflow, key)
            return self._load(row) if row and row.phase == "open" else None

    def get(self, project: Project, session_id: str) -> Session | None:
        session = self._loaded.get(session_id)
        if not session and (row := self._table.get(project.id, session_id)):
            session = self._load(row)
        is_there = session and session.row.project == project.id and session.row.phase != "deleting"
        return session if is_there else None

    def get_for(self, project: Project, session_id: str) -> Session | None:
        """Like `get`, but also finds a session that a workflow of `project` has made in another project."""
        row = self._table.get(self.project_of(session_id) or "", session_id)
        is_elsewhere = row and row.owner == project.id and row.phase != "deleting"
        return self._load(row) if row and is_elsewhere else self.get(project, session_id)

    def get_by_prefix(self, project: Project, prefix: str) -> Session | None:
        ids = self._table.ids_starting(project.id, prefix)
        if len(ids) > 1:
            raise SpwnError("invalid", f"{len(ids)} sessions start with '{prefix}': give more of the id")
        return self.get(project, ids[0]) if ids else None

    def open_in(self, project: Project, workflow: str | None = None) -> list[Session]:
        """Returns a project's open sessions, oldest first, or with `workflow`, that workflow's in any project."""
        return list(map(self._load, self._open_rows(project, workflow)))

    async def ahead_in(self, project: Project, workflow: str | None, git_in: Callable[[str], Git]) -> list[Session]:
        """Like `open_in`, for the sessions that are ahead of their base. `git_in` takes a project's id.

        It runs one git command for each base and loads no other session, so an idle merge queue costs next to nothing.
        """
        rows = [row for row in self._open_rows(project, workflow) if row.branch and row.base_branch]
        merged = {
            (where, base): await comparing.merged_branches(git_in(where), base)
            for where, base in {(row.project, row.base_branch or "") for row in rows}
        }
        ahead = (row for row in rows if row.landing or row.branch not in merged[row.project, row.base_branch or ""])
        return [session for row in ahead if (session := self.get_for(project, row.id))]

    def _open_rows(self, project: Project, workflow: str | None) -> list[SessionRow]:
        return self._table.open_of(project.id, workflow) if workflow else self._table.open_in(project.id)

    async def delete(self, session: Session, principal: Principal) -> None:
        async def delete() -> None:
            async with self._key_lock(session.row.home, session.row.workflow, session.row.key):
                if session.is_open:
                    try:
                        await self._lifecycle.delete(session, principal)
                    finally:
                        if not session.is_open:
                            self._forget(session, principal)

        await shielded(delete())

    async def deleted(self, principal: Principal) -> list[Deleted]:
        return await self._lifecycle.deleted(principal)

    async def restore(self, principal: Principal, prefix: str, agent: str | None) -> Session:
        """Makes a new session from a deleted one's work. What was saved stays where it is."""
        found = [each for each in await self.deleted(principal) if each.id.startswith(prefix) or prefix[:8] == each.id]
        if len(found) > 1:
            raise SpwnError("invalid", f"{len(found)} deleted sessions start with '{prefix}': give more of the id")
        if not found:
            advice = "`spwn sessions --deleted` lists those that had work which had not landed"
            raise SpwnError("not-found", f"there is no deleted session '{prefix}': {advice}")
        if was := found[0].row:
            options = NewSession(title=was.title, agent=agent or was.agent, permission_mode=None if agent else was.mode)
            if not agent:
                options = options.model_copy(
                    update={name: getattr(Equipment.model_validate(was.equipment), name) for name in _RESTORED}
                )
            options.confine = None if was.confine is None else Confine.model_validate(was.confine)
            options.machine = was.labels
        else:
            options = NewSession(title=f"Restored from {found[0].id}", agent=agent)
        return await self._create(principal, options, None, restored=found[0])

    async def start_headless(
        self,
        principal: Principal,
        options: NewSession,
        headless: Headless,
        handlers: Handlers | None = None,
    ) -> Session:
        """Makes a headless session and sends its prompt. The caller must then call `finish_headless`.

        Within one run, a key gives the session that has it, and its prompt is not sent again.
        """
        async with self._key_lock(principal.home.id, principal.workflow, options.key):
            if own := self._table.headless_with_turn(principal.run, options.key):
                session = self._load(own)
                if self._can_reuse(session, principal, options):
                    await self.equip(session, principal, handlers, options)
                    await session.send(
                        principal, options.prompt, options.key, headless.checks, options=options.of_the_turn()
                    )
                    return session
            if older := await self._with_key(principal, options.key):
                await self._release_key(self._load(older))
            return await self._create(principal, options, handlers, headless)

    async def finish_headless(
        self, session: Session, principal: Principal, seconds: float | None, key: str | None = None
    ) -> tuple[TurnRow, SpwnError | None]:
        """Waits for a headless session's turn, and ends its agent whatever happens. Gives the turn and its failure."""
        turn = session.turn_with_key(key) or session.last_turn
        assert turn
        try:
            async with deadline(seconds, "the agent was ended, not having finished"):
                await session.wait_for(principal, turn)
        except SpwnError as error:
            return turn, error
        finally:
            await shielded(self.retire(session, principal))
        return turn, SpwnError.from_json(turn.error) if turn.error else None

    async def retire(self, session: Session, principal: Principal, *, for_good: bool = False) -> None:
        """Ends a headless session's agent, and removes its worktree if that is unchanged and no resume
        could need it.
        """
        await session.interrupt(principal, at_once=True)
        await session.agent.close()
        turn = session.last_turn
        may_carry_on = turn and turn.key is not None and (turn.interrupted or turn.again == "resume")
        if session.is_open and (for_good or not may_carry_on):
            await self._lifecycle.drop_unchanged_worktree(session, principal)
        if not session.row.branch:
            await session.worktree.site.remove()
            self._factory.forget(session.row)

    def recover(self, principal_for: Callable[[str], Principal]) -> None:
        """Finishes the creations and deletions that the last server left. `principal_for` takes a project's id."""
        for row in self._table.half_done():
            self._tasks.start(self._clean_up(self._load(row), principal_for(row.project)))

    async def retire_abandoned(self, principal_for: Callable[[str], Principal], ended_before: int) -> None:
        """Retires the headless sessions that a crash left behind, or that were kept for a resume which has not come."""
        for row in self._table.abandoned(ended_before):
            async with self._key_lock(row.home, row.workflow, row.key):
                if not (session := self._load(row)).working:  # it has not been resumed meanwhile
                    await self.retire(session, principal_for(row.project), for_good=not session.mid_turn)

    async def close(self) -> None:
        """Ends every agent. Turns under way are left as they are stored, for the next server to carry on."""
        await self._tasks.cancel()
        await asyncio.gather(*(session.agent.close() for session in list(self._loaded.values())))

    async def _create(
        self,
        principal: Principal,
        options: NewSession,
        handlers: Handlers | None,
        headless: Headless | None = None,
        restored: Deleted | None = None,
        forked: Session | None = None,
    ) -> Session:
        handlers = handlers or Handlers()
        if options.key is not None and self._table.find_in(principal.project.id, principal.workflow, options.key):
            whose = f"another project's workflow {principal.workflow} has the key '{options.key}'"
            raise SpwnError("duplicate-key", f"in {principal.project.dir}, a session of {whose}")
        equipment = equipment_from(options, handlers, principal, forked.agent.kit.equipment if forked else Equipment())
        session = self._load(row := await self._lifecycle.plan(principal, options, equipment, headless, restored))
        session.agent.kit.change_to(equipment)
        session.agent.kit.take(handlers)
        if headless and headless.beside:
            await session.worktree.site.show(headless.beside)
        try:
            await self._lifecycle.set_up(
                session, principal, options, headless.checks if headless else None, restored, forked
            )
            await self._refuse_if_logged_out(session, principal)
        except BaseException:
            if not session.is_open:
                self._forget(session, principal)
            elif headless:
                await shielded(self.retire(session, principal))
            raise
        where = row.branch or session.worktree.path
        principal.log(
            "info",
            f"session {row.short_id}: {row.title} ({row.agent}, {where}{', confined' * (row.confine is not None)})",
        )
        return session

    async def _refuse_if_logged_out(self, session: Session, principal: Principal) -> None:
        """Deletes a session whose agent is logged out. If it kept its key, the next run would skip its task."""
        if not (turn := session.last_turn):
            return
        if await session.agent.seems_logged_out():
            # The agent can be wrong about its login, so see whether the turn fails.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(session.changed.until(lambda: not session.working), _LOGIN_FAILS_SECONDS)
        if turn.error and turn.error["code"] == "agent-login":
            await shielded(self._lifecycle.delete(session, principal))
            raise SpwnError.from_json(turn.error)

    async def _release_key(self, session: Session) -> None:
        if not session.row.headless:
            raise SpwnError("duplicate-key", f"session {session.row.id} has the key '{session.row.key}'")
        session.row.key = None
        await session.save()

    def _can_reuse(self, session: Session, principal: Principal, options: NewSession) -> bool:
        """Returns whether a keyed `agents.run` can reuse an earlier one's session.

        Raises if the key has another prompt.
        """
        if (turn := session.turn_with_key(options.key)) is None:
            return False
        if how_to_retry(turn, session.row, principal, options.prompt, self._table):
            return session.has_a_folder
        if turn.prompt_digest != digest(options.prompt) and self._table.run_went_past(turn, now_ms()):
            raise SpwnError(
                "duplicate-key", f"the key '{turn.key}' has been given to another prompt: give each its own"
            )
        return True

    def _forget(self, session: Session, principal: Principal) -> None:
        """Lets go of a session that was being discarded. If a full disk cut that short, it is tried again."""
        self._factory.forget(session.row)
        if self._table.project_of(session.row.id):
            self._tasks.start(self._keep_discarding(session, principal))

    async def _keep_discarding(self, session: Session, principal: Principal) -> None:
        row, pause = session.row, _FIRST_DISCARD_SECONDS
        while True:
            await asyncio.sleep(pause)
            with contextlib.suppress(SpwnError, OSError):
                async with self._key_lock(row.home, row.workflow, row.key):
                    if self._table.project_of(row.id):  # a call that wanted its key may have discarded it
                        await self._lifecycle.discard(session, principal)
                return
            pause = min(2 * pause, _LONGEST_DISCARD_SECONDS)

    async def _clean_up(self, session: Session, principal: Principal) -> None:
        async with self._key_lock(session.row.home, session.row.workflow, session.row.key):
            await self._lifecycle.discard(session, principal)

    async def _with_key(self, principal: Principal, key: str | None) -> SessionRow | None:
        """Returns the open session that has `key`. The caller holds the key's lock.

        A session that is not open can then only be one that a full disk left half made or half deleted, so it is
        discarded.
        """
        row = None if key is None else self._table.find(principal.home.id, principal.workflow, key)
        if row and row.phase != "open":
            await self._lifecycle.discard(self._load(row), principal)
            return None
        return row

    def _load(self, row: SessionRow) -> Session:
        if (session := self._loaded.get(row.id)) is None:
            session = self._loaded[row.id] = self._factory.build(row)
        return session

    def _key_lock(self, project: str, workflow: str | None, key: str | None) -> AbstractAsyncContextManager[None]:
        return asyncio.Lock() if key is None else self._locks.setdefault((project, workflow, key), asyncio.Lock())
