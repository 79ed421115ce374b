"""Running a prompt packet, in the person's checkouts or in a workspace. Naming a packet is consent to run it.

The JSON has prompt_runner's own field names, which are in snake case.
"""

import asyncio
import contextlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.caller import Person
from spwn.api.following import FollowRun, RunFollower, RunLine
from spwn.api.operation import Lines, operation
from spwn.checks import verifier
from spwn.checks.report import Report
from spwn.checks.results import ReportJson
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.models import InputModel
from spwn.core.project import PACKET_MANIFEST, Project
from spwn.packets import health, progress
from spwn.packets.in_checkouts import checkouts
from spwn.packets.in_sessions import InSessions
from spwn.packets.members import MemberSession, open_sessions
from spwn.packets.packet import Packet
from spwn.packets.prompts import Prompt
from spwn.packets.records import Records
from spwn.packets.selection import RunOptions, select
from spwn.packets.steering import Steered
from spwn.packets.workspaces import NamedWorkspace, checkouts_of, locate
from spwn.processes import Launcher
from spwn.runs.live import LiveRuns
from spwn.runs.manager import Runs
from spwn.runs.projects import Projects
from spwn.runs.views import RunJson, RunViews
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.confining import Confinement
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.store.projects import ProjectTable


class Where(InputModel):
    folder: Path | None = None
    """The packet's. By default it is the workspace's packet, or else the current folder."""
    workspace: str | None = None


class Selection(RunOptions, Where):
    dry_run: bool = False
    """The workspace is chosen as for a run, which never infers one from a person's checkout."""


class StartPacket(Selection, FollowRun):
    pass


class SteerPacket(Where):
    text: str = Field(pattern=r"\S")


class PlannedPrompt(TypedDict):
    id: str
    name: str
    phase: int
    targets: list[str]
    commit: str
    depends_on: list[str]
    file: str
    provider: str | None
    model: str | None
    checks: list[str]


class Plan(TypedDict):
    name: str
    root: str
    workspace: str | None
    prompts: list[PlannedPrompt]
    warnings: list[str]


class VerifiedPrompt(ReportJson):
    id: str
    name: str


class VerifiedPacket(TypedDict):
    ok: bool
    workspace: str | None
    prompts: list[VerifiedPrompt]


class _Found(NamedTuple):
    packet: Packet
    records: Records
    """These are the workspace's, if there is one."""
    workspace: NamedWorkspace | None

    @property
    def workspace_name(self) -> str | None:
        return self.workspace.name if self.workspace else None


@operation(http="POST /packets/run", socket_only=True)
async def run(
    params: StartPacket,
    caller: Person,
    home: Home,
    repositories: ProjectRepositories,
    agents: AgentCatalog,
    projects: Projects,
    table: ProjectTable,
    sessions: Sessions,
    runs: Runs,
    views: RunViews,
    follower: RunFollower,
) -> RunJson | Lines[RunLine]:
    found = await _find(params, caller, home, infers=False)
    packet, project = found.packet, _project(caller, found.packet.root)
    if found.workspace and found.workspace.is_anothers(packet.root):
        if open_sessions(found.workspace, sessions):
            raise found.workspace.taken()
        found.workspace.clear()
        found = await _find(params, caller, home, infers=False)
    planned = await _plan(params, found, caller, repositories)
    found.records.require_no_other_runner()
    for provider in {prompt["provider"] for prompt in planned["prompts"]}:
        agents.available(project, caller.env).choose(provider)
    if found.workspace:
        members = {top: projects.around(packet.manifest.folders[name]) for name, top in checkouts_of(packet).items()}
        for each in members.values():
            await table.remember(each.id, each.dir)
        found.workspace.bind(packet.root, members)
    params.workspace = found.workspace_name
    inputs = params.model_dump(include=set(RunOptions.model_fields), exclude_defaults=True)
    row = await runs.start_packet(project, caller.env, packet.name, packet.root / PACKET_MANIFEST, inputs)
    return follower.follow(row, params, 0) if params.follow else views.run(row)


@operation(http="POST /packets/plan", socket_only=True)
async def plan(params: Selection, caller: Person, home: Home, repositories: ProjectRepositories) -> Plan:
    found = await _find(params, caller, home, infers=not params.dry_run)
    if found.workspace and found.workspace.is_anothers(found.packet.root):
        raise found.workspace.taken()
    return await _plan(params, found, caller, repositories)


@operation(http="POST /packets/verify", socket_only=True)
async def verify(
    params: Selection,
    caller: Person,
    home: Home,
    repositories: ProjectRepositories,
    sessions: Sessions,
    launcher: Launcher,
) -> VerifiedPacket:
    found = await _find_existing(params, caller, home)
    packet, env, reports = found.packet.require_sound(), caller.env, list[Report]()
    params.every = not params.has_a_selector  # verifying costs nothing, so what is completed is not left out
    prompts = select(packet, params, found.records)[0]
    if found.workspace:
        members = open_sessions(found.workspace, sessions)
        if found.records.runner() is None and (busy := [each for each in members if each.session.working]):
            raise SpwnError(
                "conflict", f"session {busy[0].session.row.short_id} is in the middle of a turn: wait for it"
            )
        async with InSessions(packet, members, _principal(caller, packet), launcher).in_use() as area:
            for prompt in prompts:
                async with area.opened(packet.targets_of(prompt)[0]) as workspace:
                    reports.append(await area.verify(prompt.contract, workspace, prompt))
    else:
        git, folders = repositories.git_in(packet.root, env), packet.manifest.folders
        for prompt in prompts:
            reports.append(
                await verifier.verify(prompt.contract, checkouts(folders, packet.targets_of(prompt)[0], git, env))
            )
    verified: list[VerifiedPrompt] = [
        {"id": prompt.id, "name": prompt.name, **report.to_json()}
        for prompt, report in zip(prompts, reports, strict=True)
    ]
    return {"ok": all(report.ok for report in reports), "workspace": found.workspace_name, "prompts": verified}


@operation(http="POST /packets/status", socket_only=True)
async def status(params: Where, caller: Person, home: Home, sessions: Sessions) -> progress.PacketStatus:
    packet, records, named = await _find_existing(params, caller, home)
    if not named:
        return progress.status(packet, records, None)
    return progress.status(
        packet, records, {"name": named.name, "sessions": list(map(_described, open_sessions(named, sessions)))}
    )


@operation(http="POST /packets/sample", socket_only=True)
async def sample(
    params: Where,
    caller: Person,
    home: Home,
    repositories: ProjectRepositories,
    sessions: Sessions,
    confinement: Confinement,
) -> progress.Sample:
    packet, records, named = await _find_existing(params, caller, home)
    if named:
        principal, members = _principal(caller, packet), open_sessions(named, sessions)
        return await progress.sample(
            records,
            [
                confinement.git_in(each.session.worktree.path, principal.working_in(each.project))
                for each in members
                if each.session.worktree.exists
            ],
        )
    git, folders = repositories.git_in(packet.root, caller.env), health.repos_of(packet).values()
    return await progress.sample(records, [contextlib.nullcontext(replace(git, folder=each)) for each in folders])


@operation(http="POST /packets/steer", socket_only=True, ends_on_hang_up=True)
async def steer(params: SteerPacket, caller: Person, home: Home, live: LiveRuns) -> Steered:
    found = await _find_existing(params, caller, home)
    running = live.packet_run(found.packet.root / PACKET_MANIFEST, found.workspace_name)
    if not (running and (attempt := running.packet_attempt)):
        where = f"the workspace {found.workspace_name}" if found.workspace else "your checkouts"
        raise SpwnError("conflict", f"{found.packet.name} is not running in {where}, so there is no prompt to steer")
    return await attempt.steer(params.text, _principal(caller, found.packet))


async def _find(params: Where, caller: Person, home: Home, *, infers: bool) -> _Found:
    if params.folder is None and caller.cwd is None:
        raise SpwnError("invalid", "the request does not say which packet it is about")
    cwd, env = Path(caller.cwd or "/").resolve(), caller.env
    options = params.agent_options if isinstance(params, RunOptions) else None

    def find() -> _Found:
        folder, named = locate(home, params.folder, params.workspace, cwd, infers=infers)
        packet = Packet(folder, env, options)
        return _Found(packet, Records(named.folder if named else packet.root), named)

    return await asyncio.to_thread(find)


async def _find_existing(params: Where, caller: Person, home: Home) -> _Found:
    if params.workspace is not None:
        NamedWorkspace.called(home, params.workspace).read()  # which raises if there is none
    found = await _find(params, caller, home, infers=True)
    if found.workspace and found.workspace.is_anothers(found.packet.root):
        raise found.workspace.taken()
    return found


async def _plan(params: Selection, found: _Found, caller: Person, repositories: ProjectRepositories) -> Plan:
    packet = found.packet.require_sound()
    if not packet.prompts:
        raise SpwnError("not-found", f"the packet in {packet.root} has no prompts: `spwn packet add` writes one")
    prompts, warnings = select(packet, params, found.records)
    if not params.skip_preflight:
        git = repositories.git_in(packet.root, caller.env)
        await health.require_ready(packet, git, works_in_them=not found.workspace)
    return {
        "name": packet.name,
        "root": str(packet.root),
        "workspace": found.workspace_name,
        "prompts": [_planned(packet, prompt) for prompt in prompts],
        "warnings": warnings,
    }


def _planned(packet: Packet, prompt: Prompt) -> PlannedPrompt:
    return {
        "id": prompt.id,
        "name": prompt.name,
        "phase": prompt.phase,
        "targets": packet.targets_of(prompt),
        "commit": prompt.commit,
        "depends_on": prompt.depends_on,
        "file": str(prompt.file),
        "provider": prompt.options.agent,
        "model": prompt.options.model,
        "checks": [f"{clause} {entry.subject}" for clause, entry in prompt.contract.entries()],
    }


def _described(member: MemberSession) -> progress.WorkspaceSession:
    row = member.session.row
    return {"id": row.id, "branch": row.branch, "cwd": row.cwd, "checkout": str(member.checkout)}


def _principal(caller: Person, packet: Packet) -> Principal:
    """A packet's commands can be given outside any project, where the caller has no principal of its own."""
    return Principal(
        _project(caller, packet.root), caller.env, lambda level, text: caller.notes.append(caller.env.mask(text))
    )


def _project(caller: Person, root: Path) -> Project:
    """Gives the caller's project, so that `spwn runs` shows the run where the command was given."""
    with contextlib.suppress(SpwnError):
        return caller.project
    return Project.at(Path(caller.cwd or root).resolve())
