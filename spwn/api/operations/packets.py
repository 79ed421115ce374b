"""Operations on prompt packets. A packet is named by its folder, and naming one is consent to run it.

Their JSON has prompt_runner's own field names, which are in snake case.
"""

import asyncio
import contextlib
from pathlib import Path

from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.caller import Person
from spwn.api.following import FollowRun, RunFollower, RunLine
from spwn.api.operation import Lines, operation
from spwn.checks import verifier
from spwn.checks.results import ReportJson
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import InputModel, Json
from spwn.core.project import PACKET_MANIFEST, Project
from spwn.packets import authoring, health
from spwn.packets import lint as linting
from spwn.packets.manifest import Manifest
from spwn.packets.options import ConfigHome
from spwn.packets.packet import Packet
from spwn.packets.prompts import Prompt
from spwn.packets.records import Records
from spwn.packets.selection import RunOptions, select
from spwn.runs.manager import Runs
from spwn.runs.views import RunJson, RunViews
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.repositories import ProjectRepositories


class PacketRef(InputModel):
    folder: Path


class Lint(PacketRef):
    strict: bool = False


class Selection(PacketRef, RunOptions):
    pass


class StartPacket(Selection, FollowRun):
    pass


class NewPacket(PacketRef):
    fields: dict[str, str]


class NewPrompt(PacketRef, authoring.NewPrompt):
    pass


class NewRepo(PacketRef):
    name: str
    path: Path
    default: bool = False


class Profile(InputModel):
    name: str | None = None
    fields: dict[str, str] = Field(default_factory=dict)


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
    prompts: list[PlannedPrompt]
    warnings: list[str]


class VerifiedPrompt(ReportJson):
    id: str
    name: str


class VerifiedPacket(TypedDict):
    ok: bool
    prompts: list[VerifiedPrompt]


class WrittenFile(TypedDict):
    file: str


class Template(WrittenFile):
    name: str


@operation(http="POST /packets/run", socket_only=True)
async def run(
    params: StartPacket,
    caller: Person,
    repositories: ProjectRepositories,
    agents: AgentCatalog,
    runs: Runs,
    views: RunViews,
    follower: RunFollower,
) -> RunJson | Lines[RunLine]:
    packet, records, planned = await _plan(params, caller.env, repositories)
    records.require_no_other_runner()
    project = _project(caller, packet.root)
    for provider in {prompt["provider"] for prompt in planned["prompts"]}:
        agents.available(project, caller.env).choose(provider)
    inputs = params.model_dump(include=set(RunOptions.model_fields), exclude_defaults=True)
    row = await runs.start_packet(project, caller.env, packet.name, packet.root / PACKET_MANIFEST, inputs)
    return follower.follow(row, params, 0) if params.follow else views.run(row)


@operation(http="POST /packets/plan", socket_only=True)
async def plan(params: Selection, env: Environment, repositories: ProjectRepositories) -> Plan:
    return (await _plan(params, env, repositories))[2]


@operation(http="POST /packets/verify", socket_only=True)
async def verify(params: Selection, env: Environment, repositories: ProjectRepositories) -> VerifiedPacket:
    packet, reports = (await _read(params, env)).require_sound(), list[VerifiedPrompt]()
    params.every = not params.has_a_selector  # verifying costs nothing, so what is completed is not left out
    for prompt in select(packet, params, Records(packet.root))[0]:
        workspace = packet.workspace(packet.targets_of(prompt)[0], repositories.git_in(packet.root, env), env)
        report = await verifier.verify(prompt.contract, workspace)
        reports.append({"id": prompt.id, "name": prompt.name, **report.to_json()})
    return {"ok": all(report["ok"] for report in reports), "prompts": reports}


@operation(http="POST /packets/lint", socket_only=True)
async def lint(params: Lint, env: Environment) -> linting.Findings:
    return linting.lint(await _read(params, env), strict=params.strict)


@operation(http="POST /packets/preflight", socket_only=True)
async def preflight(params: PacketRef, env: Environment, repositories: ProjectRepositories) -> linting.Findings:
    packet = await _read(params, env)
    return linting.report(await health.preflight(packet, repositories.git_in(packet.root, env)))


@operation(http="POST /packets/doctor", socket_only=True)
async def doctor(params: PacketRef, env: Environment, repositories: ProjectRepositories) -> linting.Findings:
    packet = await _read(params, env)
    not_ready = await health.preflight(packet, repositories.git_in(packet.root, env))
    return linting.report([*packet.faults, *not_ready, *health.doubts(packet, ConfigHome(env))])


@operation(http="POST /packets/explain", socket_only=True)
async def explain(params: PacketRef, env: Environment) -> dict[str, Json]:
    """Gives the manifest's own fields, over those of its profile and the defaults."""
    manifest = Manifest.read(params.folder, env)
    repos = {
        name: {"path": str(path), "default": name == manifest.default_repo} for name, path in manifest.repos.items()
    }
    fields = {**manifest.settings.model_dump(exclude_none=True), **manifest.fields}
    return {**fields, "root": str(manifest.root), "repos": repos}


@operation(http="POST /packets/status", socket_only=True)
async def status(params: PacketRef, env: Environment) -> health.PacketStatus:
    packet = await _read(params, env)
    return health.status(packet, Records(packet.root))


@operation(http="POST /packets/sample", socket_only=True)
async def sample(params: PacketRef, env: Environment, repositories: ProjectRepositories) -> health.Sample:
    packet = await _read(params, env)
    return await health.sample(packet, Records(packet.root), repositories.git_in(packet.root, env))


@operation(http="POST /packets/new", socket_only=True)
async def new(params: NewPacket) -> WrittenFile:
    return {"file": str(authoring.new_packet(params.folder, params.fields))}


@operation(http="POST /packets/add", socket_only=True)
async def add(params: NewPrompt, env: Environment) -> WrittenFile:
    return {"file": str(authoring.add_prompt(await _read(params, env), params, ConfigHome(env)))}


@operation(http="POST /packets/repo", socket_only=True)
async def repo(params: NewRepo, env: Environment) -> WrittenFile:
    manifest = Manifest.read(params.folder, env)
    return {"file": str(authoring.add_repo(manifest, params.name, params.path, default=params.default))}


@operation(http="POST /packets/templates", socket_only=True)
async def templates(params: PacketRef, env: Environment) -> list[Template]:
    found = authoring.templates(params.folder, ConfigHome(env))
    return [{"name": name, "file": str(path)} for name, path in found.items()]


@operation(http="POST /packets/profile", socket_only=True)
async def profile(params: Profile, env: Environment) -> list[dict[str, Json]]:
    """Gives every profile's fields, or the named one's. With `fields`, that profile is written first."""
    home, name = ConfigHome(env), params.name
    if params.fields:
        authoring.new_profile(home, name or "", params.fields)
    if name and home.profile(name) is None:
        raise SpwnError("not-found", f"there is no profile '{name}': {did_you_mean(name, home.profiles())}")
    return [{**(home.profile(each) or {}), "name": each} for each in ([name] if name else home.profiles())]


async def _read(params: PacketRef, env: Environment) -> Packet:
    options = params.agent_options if isinstance(params, RunOptions) else None
    return await asyncio.to_thread(Packet, params.folder, env, options)


async def _plan(params: Selection, env: Environment, repositories: ProjectRepositories) -> tuple[Packet, Records, Plan]:
    packet = (await _read(params, env)).require_sound()
    if not packet.prompts:
        raise SpwnError("not-found", f"the packet in {packet.root} has no prompts: `spwn packet add` writes one")
    records = await asyncio.to_thread(Records, packet.root)
    prompts, warnings = select(packet, params, records)
    if not params.skip_preflight:
        await health.require_ready(packet, repositories.git_in(packet.root, env))
    planned = [_planned(packet, prompt) for prompt in prompts]
    return packet, records, {"name": packet.name, "root": str(packet.root), "prompts": planned, "warnings": warnings}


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


def _project(caller: Person, root: Path) -> Project:
    """Gives the caller's project, so that `spwn runs` shows the run where the command was given."""
    with contextlib.suppress(SpwnError):
        return caller.project
    return Project.at(Path(caller.cwd or root).resolve())
