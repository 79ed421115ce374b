"""Finds a workspace's sessions and, for a run, makes those that are missing."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

from spwn.agents.confined import why_not_confinable
from spwn.agents.scripted import Script, Step
from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.git import rewinds
from spwn.packets.agents import PacketAgents
from spwn.packets.packet import Packet
from spwn.packets.prompts import Prompt
from spwn.packets.records import Records
from spwn.packets.selection import RunOptions, select
from spwn.packets.workspaces import Member, NamedWorkspace, checkouts_of
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.sessions.prompt_options import TurnOptions
from spwn.sessions.session import Session
from spwn.sessions.session_options import NewSession


@dataclass(frozen=True)
class MemberSession:
    """The session that stands in for the person's `checkout`."""

    checkout: Path
    project: Project
    session: Session


def session_of(member: Member, sessions: Sessions) -> Session | None:
    session = sessions.get(member.project, member.session) if member.session else None
    return session if session and session.is_open else None


def open_sessions(named: NamedWorkspace, sessions: Sessions) -> list[MemberSession]:
    found = ((member, session_of(member, sessions)) for member in named.read().members)
    return [MemberSession(member.checkout, member.project, session) for member, session in found if session]


async def take_sessions(
    named: NamedWorkspace,
    packet: Packet,
    options: RunOptions,
    records: Records,
    agents: PacketAgents,
    sessions: Sessions,
) -> list[MemberSession]:
    """Returns a session for each of the packet's checkouts, ready for a run. All are confined, or none is."""
    principal, needed = agents.principal, checkouts_of(packet).values()
    confine = _confine_for(named, open_sessions(named, sessions), options.confine)
    taken = []
    for member in (each for each in named.read().members if each.checkout in needed):
        own = replace(principal, project=member.project)  # a session's key is scoped to its project
        if not (session := session_of(member, sessions)):
            prompt = _least_confinable(select(packet, options, records)[0] or packet.prompts, agents)
            session = await _create(named, packet, prompt, confine, own, agents, sessions)
            if member.session in [each.id for each in await sessions.deleted(own)]:
                await _forget_lost_work(records, packet, member, session, own)
            named.note_session(member.project_id, session.row.id, session.worktree.path)
            confine = session.row.confine is not None
        await _take_over(session, own)
        principal.log("info", f"workspace {named.name}: {member.checkout} is session {session.row.short_id}")
        taken.append(MemberSession(member.checkout, member.project, session))
    return taken


def _confine_for(named: NamedWorkspace, existing: list[MemberSession], asked: bool | None) -> bool | None:
    if not existing:
        return asked
    is_confined = existing[0].session.row.confine is not None
    if asked not in (None, is_confined):
        how = "confined" if is_confined else "unconfined"
        raise SpwnError("invalid", f"the workspace {named.name} was made {how}, and stays so: give a new name")
    return is_confined


def _least_confinable(prompts: list[Prompt], agents: PacketAgents) -> Prompt:
    """Returns a prompt whose agent cannot be confined, if there is one. All of the prompts must share the session."""
    for prompt in prompts:
        if (agent := agents.real_one_for(prompt)) and why_not_confinable(agent, agents.principal.env):
            return prompt
    return prompts[0]


async def _create(
    named: NamedWorkspace,
    packet: Packet,
    prompt: Prompt,
    confine: bool | None,
    principal: Principal,
    agents: PacketAgents,
    sessions: Sessions,
) -> Session:
    """Makes a workspace's session. Its key finds one that was made just before a crash, and so never recorded."""
    if agents.is_simulated(prompt):
        principal = replace(principal, script=Script(lambda prompt: asyncio.sleep(0, Step())))
    options = NewSession(
        key=named.name,
        title=f"{packet.name} ({named.name})",
        agent=agents.id_for(prompt),
        permission_mode=prompt.options.permission_mode,
        confine=confine,
    )
    session = await sessions.ensure(principal, options, None)
    await session.agent.close()
    session.row.mode = None  # each prompt sets its own mode
    return session


async def _forget_lost_work(
    records: Records, packet: Packet, member: Member, session: Session, principal: Principal
) -> None:
    """Marks prompts as not completed if their commits were lost when their session was deleted."""
    checkouts = checkouts_of(packet)
    async with session.worktree.site.visit(principal) as visit:
        for prompt in (each for each in packet.prompts if each.id in records.completed):
            for part in records.prompts.get(prompt.id, {}).get("commit_info", "no_changes").split(","):
                repo, _, commit = part.rpartition("=")
                if commit.startswith("no_") or checkouts.get(repo or packet.targets_of(prompt)[0]) != member.checkout:
                    continue
                if not await rewinds.has_commit(visit.git.outside, "HEAD", commit):
                    await asyncio.to_thread(records.log_progress, prompt.id, None)
                    principal.log("warn", f"prompt {prompt.id} is no longer completed: its session was deleted")


async def _take_over(session: Session, principal: Principal) -> None:
    """Claims a session for this run, ending any packet turn that a crash left. It is no longer marked ready to land."""
    row, turn = session.row, session.last_turn
    await session.shelving.bring_back(principal)
    if not session.worktree.exists:
        advice = f"`spwn session delete {row.short_id}` saves its commits, and the next run makes another"
        raise SpwnError("not-found", f"the folder of session {row.short_id} is gone: {advice}")
    if session.mid_turn and turn and TurnOptions.model_validate(turn.options).is_a_packets:
        await session.interrupt(principal, at_once=True)
    if session.mid_turn or session.attached:
        raise SpwnError("conflict", f"session {row.short_id} is at work for somebody else: wait for it")
    if session.worktree.has_open_merge:
        raise SpwnError("conflict", f"session {row.short_id} has a sync that is open: finish that first")
    session.note_secrets(principal)
    row.run, row.ready = principal.run, False
    await session.save()
