"""Creates and deletes sessions. A failed creation leaves nothing behind, and a deletion loses no work."""

import asyncio
import contextlib
import secrets
import uuid
from typing import Any

from spwn.agents.equipment import Equipment
from spwn.core.checkouts import Checkout
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.waiting import now_ms, shielded
from spwn.git import branch_names
from spwn.git.rescue import bring_back
from spwn.git.session_branches import default_name
from spwn.sessions import attachments
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.budget import Ledger
from spwn.sessions.confining import Confinement
from spwn.sessions.deleted import Deleted, deleted_in
from spwn.sessions.notifier import Notifier
from spwn.sessions.pinned import PinnedFiles
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session
from spwn.sessions.session_options import Headless, NewSession
from spwn.sessions.setting_up import WorktreeSetup
from spwn.sessions.starts import Starts
from spwn.store.sessions import DeletedRow, SessionRow, SessionTable
from spwn.store.variables import KeptVariables


class Lifecycle:
    def __init__(
        self,
        home: Home,
        table: SessionTable,
        variables: KeptVariables,
        repositories: ProjectRepositories,
        agents: AgentCatalog,
        ledger: Ledger,
        notifier: Notifier,
        confinement: Confinement,
        pinned: PinnedFiles,
    ) -> None:
        self._starts = Starts(table, repositories, notifier, confinement)
        self._pinned = pinned
        self._confinement = confinement
        self._home = home
        self._table = table
        self._variables = variables
        self._repositories = repositories
        self._agents = agents
        self._ledger = ledger
        self._notifier = notifier

    async def plan(
        self,
        principal: Principal,
        options: NewSession,
        equipment: Equipment,
        headless: Headless | None,
        restored: Deleted | None,
    ) -> SessionRow:
        """Checks all that can be checked before anything is made, and gives the new session's row."""
        equipment.require_fits(options.permission_mode)
        if (options.files or options.commit_message) and not options.prompt.strip():
            raise SpwnError("invalid", "files and commitMessage go with a prompt")
        cwd = headless.cwd if headless else None
        if cwd and (options.base or options.fetch or options.from_session or options.branch):
            raise SpwnError("invalid", "with cwd there is no worktree, so leave out base, branch, fetch and from")
        start = None if cwd else await self._starts.choose(principal, options, restored)
        checkout = Checkout.around(principal.project.dir) if start else None
        if options.branch is not None:
            await branch_names.require_new(self._repositories.git(principal), options.branch)
        branch = options.branch or await self._starts.former_branch(principal, restored)
        await self._pinned.refresh_agents(principal)
        agent = equipment.given_to(self._agents.choose(principal, options.agent))
        confine = await self._confinement.decide(
            principal,
            agent,
            options.confine,
            options.permission_mode,
            has_worktree=not cwd,
            obstacle=headless.obstacle if headless else None,
        )
        if options.prompt.strip():
            self._ledger.admit(principal, agent.id, is_confined=confine is not None)
        name = secrets.token_hex(4)
        first_line = principal.env.mask(options.prompt).strip().partition("\n")[0][:60]
        row = SessionRow(
            id=name + str(uuid.uuid4())[8:],
            project=principal.project.id,
            owner=None if principal.home == principal.project else principal.home.id,
            workflow=principal.workflow,
            key=options.key,
            run=principal.run,
            title=principal.env.mask(options.title or options.key or first_line or f"Session {name}"),
            agent=agent.id,
            mode=options.permission_mode,
            model=options.model,
            tuning=headless.tuning.model_dump() if headless and headless.tuning else None,
            confine=confine,
            headless=headless is not None,
            cwd=str(cwd or self._home.worktrees / principal.project.id / name),
            subfolder="/".join(principal.project.dir.relative_to(checkout.top).parts) if checkout else "",
            branch=start and (branch or default_name(name)),
            base_branch=start and start.base_branch,
            base_commit=start and start.commit,
            upstream_commit=start and start.upstream_commit,
            secrets=dict(start.secrets) if start else {},
            created_at=now_ms(),
        )
        self._confinement.place(row, principal, options.machine)
        return row

    async def set_up(
        self,
        session: Session,
        principal: Principal,
        options: NewSession,
        checks: dict[str, Any] | None,
        restored: Deleted | None,
        forked: Session | None,
    ) -> None:
        """Makes the worktree, starts the agent and sends the first prompt.

        The row is stored first, so that the next server can clean up after a crash at any point.
        """
        row, worktree, preparing = session.row, session.worktree, None
        setup = WorktreeSetup(row, worktree, self._repositories, principal)
        session.note_secrets(principal)
        try:
            await shielded(session.agent.kit.save(lambda: self._table.add(row)))
            if forked:
                await self._take_conversation(session, forked, principal)
            await setup.add(is_on_its_base=not (restored or options.from_session))
            is_away, seconds = await worktree.site.is_away(principal), options.ready_timeout_ms / 1000
            preparing = asyncio.create_task(self._fill(setup, row))
            if not is_away:  # on the cluster, the agent starts with its first turn, when a node has a slot
                await session.agent.connect(principal, seconds=seconds, prepared=preparing)
            await preparing
            await setup.finish()
            if is_away and session.agent.is_to_fork:
                await session.agent.connect_between_turns(principal, seconds)
            if restored and restored.recovered:
                await asyncio.to_thread(bring_back, restored.recovered, worktree.path)
            if options.files:
                places = worktree.path, worktree.folder, principal.home.dir
                await asyncio.to_thread(attachments.attach, options.files, *places)
            if options.prompt.strip():
                self._ledger.admit(principal, row.agent, is_confined=row.confine is not None)
        except BaseException:
            await shielded(self._undo(session, principal, preparing))
            raise
        row.phase = "open"
        session.agent.mark_idle()
        self._notifier.emit("session-ready", row)
        self._notifier.note_change(row)
        # The first prompt is stored with the change of phase, so no crash leaves an open session without it.
        key = row.key if row.headless else None
        if options.prompt.strip():
            await session.send(principal, options.prompt, key, checks, options=options.of_the_turn())
        else:
            await session.save()

    async def delete(self, session: Session, principal: Principal) -> None:
        """Saves the session's unmerged work, and then discards it. If the work cannot be saved, the session stays."""
        row, worktree = session.row, session.worktree
        if session.attached:
            raise SpwnError("conflict", f"session {row.id} was not deleted: a person is attached to it")
        session.deleting = True
        session.changed.notify()
        try:
            await worktree.background.end()
            await session.interrupt(principal, at_once=True)
            async with worktree.lock, session.shelving.looking(principal):
                await session.agent.close()
                await self._bring_back_for_its_hooks(session, principal)
                await self._save_work(session, principal)
                await worktree.run_hooks("session-deleted", principal)
            row.phase = "deleting"
            await session.save()
        except Exception as error:
            row.phase, session.deleting = "open", False
            why = error if isinstance(error, OSError) else SpwnError.of(error)
            raise SpwnError(
                "git", f"session {row.id} was not deleted, since its work could not be saved: {why}"
            ) from None
        await self.discard(session, principal)

    async def discard(self, session: Session, principal: Principal) -> None:
        """Removes a session that has no work to lose."""
        session.row.phase = "deleting"
        await session.agent.close()
        await session.shelving.remove()
        await session.worktree.remove(principal)
        cut_off = self._table.unended_turns(session.row.id)
        await self._notifier.note_lack_of_consent(session.row, None)
        self._notifier.withdraw_cut_off(session.row)
        await self._table.remove(session.row.id)
        for key in (session.row.variables, *(turn.variables for turn in cut_off)):
            self._variables.erase_if_unused(key)
        self._notifier.emit("session-deleted", session.row)
        self._notifier.note_change(session.row)

    async def drop_unchanged_worktree(self, session: Session, principal: Principal) -> None:
        """Removes a headless session's worktree and branch if its agent changed nothing. The transcript stays."""
        with contextlib.suppress(SpwnError):  # if git fails, the worktree is kept
            async with session.worktree.lock:
                if (shelf := session.shelving.shelf) and (shelf.kept or shelf.head != session.row.base_commit):
                    return
                await session.shelving.bring_back(principal)
                if session.row.branch and not session.mid_turn and await session.worktree.is_unchanged(principal):
                    await session.worktree.run_hooks("session-deleted", principal)
                    await session.worktree.remove(principal)
                    session.row.branch = None
                    await session.save()

    async def deleted(self, principal: Principal) -> list[Deleted]:
        git = (await self._repositories.open(principal)).git
        return await deleted_in(principal.project.id, git, self._table, self._home.recovered)

    async def _bring_back_for_its_hooks(self, session: Session, principal: Principal) -> None:
        """Rebuilds a shelved folder for its `session-deleted` hooks.

        If that fails, the session is deleted without them.
        """
        if session.shelving.is_shelved and await session.worktree.hooks.has_any("session-deleted", principal):
            try:
                await session.shelving.bring_back(principal)
            except SpwnError as error:
                principal.log("warn", f"session-deleted was not run, as {error}")

    async def _save_work(self, session: Session, principal: Principal) -> None:
        shelved = await session.shelving.empty_into(principal, session.worktree.recovered)
        row, saved = session.row, await session.worktree.save_unmerged_work(principal, shelved)
        if saved.ref or saved.moved:
            project, at = principal.project.id, now_ms()
            deleted = DeletedRow(id=row.id, project=project, session=dict(row), commit_id=saved.commit, deleted_at=at)
            await self._table.note_deleted(deleted)

    async def _take_conversation(self, session: Session, source: Session, principal: Principal) -> None:
        """Returns a fork its source's conversation and transcript. A source that has had no prompt has neither."""
        session.row.forked_from = source.row.id
        await source.agent.transcript.save()
        if source.agent.transcript.length:
            row, was = session.row, source.row
            row.conversation, session.agent.is_to_fork = was.conversation, True
            await self._table.copy_messages(was.id, row.id)
            if table := self._agents.choose(principal, row.agent).definition.confine:
                await session.worktree.site.copy_conversations(source.worktree.site, table.conversations)

    async def _fill(self, setup: WorktreeSetup, row: SessionRow) -> None:
        await setup.fill()
        self._notifier.emit("session-created", row)

    async def _undo(self, session: Session, principal: Principal, preparing: asyncio.Task[None] | None) -> None:
        if preparing:
            preparing.cancel()
            if (await asyncio.gather(preparing, return_exceptions=True))[0] is None:
                # To undo what the `session-created` hooks did.
                await session.worktree.run_hooks("session-deleted", principal)
        await self.discard(session, principal)
