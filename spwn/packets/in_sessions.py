"""Runs a packet in a workspace: one session for each of its repositories, so the user's checkouts stay untouched.

Each attempt is a turn of the first target's session, in a new conversation. That session's sandbox also shows the
others' worktrees, but each is committed by its own session's git.
"""

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from pathlib import Path

from spwn.checks.contract import Contract
from spwn.checks.report import Report
from spwn.checks.workspace import Workspace
from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded
from spwn.git.command import Git, object_id
from spwn.packets.committing import Committed, PromptWork
from spwn.packets.members import MemberSession
from spwn.packets.packet import Packet
from spwn.packets.prompts import Prompt
from spwn.packets.work_area import Assignment, own_folder_to_read, verify_at
from spwn.packets.workspaces import checkouts_of
from spwn.processes import Launcher
from spwn.sessions.principal import Principal
from spwn.sessions.prompt_options import TurnOptions
from spwn.sessions.session import Session
from spwn.sessions.sites import ExtraMounts
from spwn.store.sessions import TurnRow

_PACKETS_TURN = TurnOptions(is_a_packets=True).model_dump(exclude_defaults=True)


class InSessions:
    """The `WorkArea` for a workspace. `scope` launches the contracts' commands."""

    def __init__(self, packet: Packet, members: Sequence[MemberSession], principal: Principal, scope: Launcher) -> None:
        self.folders = {"packet": packet.root}
        self._packet = packet
        self._principal = principal
        self._scope = scope
        self._by_repo: dict[str, MemberSession] = {}
        for name, checkout in checkouts_of(packet).items():
            if not (member := next((each for each in members if each.checkout == checkout), None)):
                raise SpwnError("not-found", f"the workspace has no session for {name}: `spwn packet run` makes one")
            inside = packet.manifest.folders[name].relative_to(checkout)
            self._by_repo[name], self.folders[name] = member, member.session.worktree.made("/".join(inside.parts))
        self._members = [each for each in members if each in self._by_repo.values()]

    @contextlib.asynccontextmanager
    async def in_use(self) -> AsyncIterator["InSessions"]:
        """Shows each session the others' worktrees and the packet's own folder, for as long as the block lasts."""
        async with contextlib.AsyncExitStack() as stack:
            for each in self._members:
                await stack.enter_async_context(each.session.shelving.in_use(self._principal.working_in(each.project)))
            sites = [each.session.worktree.site for each in self._members]
            for site in sites:
                beside = ExtraMounts(
                    [each for each in sites if each is not site], read=own_folder_to_read(self._packet)
                )
                stack.push_async_callback(site.hide, beside)
                await site.show(beside)
            yield self

    @contextlib.asynccontextmanager
    async def opened(self, repo: str) -> AsyncIterator[Workspace]:
        """Yields the worktrees as a `Workspace`. Commits made in their sandboxes are exported when the block ends."""
        async with contextlib.AsyncExitStack() as stack:
            gits: dict[Path, Git] = {}
            for member in self._members:
                member.session.require_open()
                visit = member.session.worktree.site.visit(self._principal.working_in(member.project))
                gits[member.session.worktree.path] = (await stack.enter_async_context(visit)).git
            git = replace(gits[self._member_for(repo).session.worktree.path], folder=self.folders[repo])

            def git_at(top: Path) -> Git:
                """A repository that an agent has made inside a worktree gets that worktree's git too."""
                return replace(next((gits[each] for each in gits if top.is_relative_to(each)), git), folder=top)

            yield Workspace(git, self._principal.env, self.folders, repo, git_at=git_at)

    async def start(self, assignment: Assignment) -> tuple[Session, TurnRow]:
        member = self._by_repo[assignment.repo]
        session, principal = member.session, assignment.principal.working_in(member.project)
        row, worktree = session.row, session.worktree
        for each in (each.session for each in self._members):
            each.row.is_unchecked = True
            await each.save()
        async with session.at_rest(principal):
            is_another_agent = row.agent != assignment.agent
            await session.agent.begin_afresh(assignment.agent)
            if is_another_agent:  # the sandbox lacks the new agent's programs and settings
                await worktree.site.stop()
            row.model, row.mode = assignment.model, assignment.prompt.options.permission_mode
            row.tuning = assignment.tuning.model_dump()
            worktree.working_in = "/".join(self.folders[assignment.repo].relative_to(worktree.path).parts)
            try:
                await worktree.site.show(assignment.for_its_channel)
                await session.agent.connect(principal)
                return session, await session.send(principal, assignment.text, options=_PACKETS_TURN)
            except BaseException:
                await shielded(self.release(session, assignment))
                raise

    async def resume(self, session: Session, assignment: Assignment) -> TurnRow:
        principal = assignment.principal.working_in(self._by_repo[assignment.repo].project)
        return await session.send(principal, assignment.text, options=_PACKETS_TURN, was_cut_off=True)

    async def release(self, session: Session, assignment: Assignment) -> None:
        """Ends the agent and clears the prompt's settings, so that the session is an ordinary one again."""
        await session.interrupt(assignment.principal, at_once=True, only=assignment.text)
        if not session.working:
            await session.agent.close()
        session.row.mode = session.row.tuning = session.worktree.working_in = None
        await session.worktree.site.hide(assignment.for_its_channel)
        await session.save()

    async def verify(
        self, contract: Contract, workspace: Workspace, prompt: Prompt | None, session: Session | None = None
    ) -> Report:
        member = self._member_for(workspace.default_repo)
        principal = self._principal.working_in(member.project)
        return await verify_at(member.session.worktree.site, principal, self._scope, contract, workspace)

    async def commit(self, git: Git, work: PromptWork, prompt: Prompt) -> Committed:
        if not (member := next((each for each in self._members if each.session.worktree.path == git.folder), None)):
            raise SpwnError("git", f"{git.folder} has become a repository of its own")
        session, principal = member.session, self._principal.working_in(member.project)
        reason, paths = f"Prompt {prompt.id} of {self._packet.name}", {each.path for each in work.own}
        async with session.at_rest(principal):
            if session.worktree.has_open_merge:
                raise SpwnError("git", f"session {session.row.short_id} has a merge that is open")
            made = await session.worktree.commit(
                principal, reason, screens_history=True, subject=prompt.commit, only=paths
            )
            if made.conflicts:
                raise SpwnError("git", f"there are conflicts in {', '.join(made.conflicts)}")
            session.row.is_unchecked = False
            await session.save()
            await session.worktree.run_hooks(
                "session-turn", principal, session.last_turn.id if session.last_turn else None
            )
        return Committed(object_id(made.head), paths & {*made.held_back})

    def _member_for(self, repo: str | None) -> MemberSession:
        """Returns a repo's session. The packet's own folder may have none, but every session can see it."""
        return self._by_repo.get(repo or "", self._members[0])
