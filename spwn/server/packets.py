"""Operations on prompt packets. A packet is named by its folder, and naming one is consent to run it."""

import asyncio
import contextlib
import re
import secrets
from pathlib import Path
from typing import Any

from pydantic import Field

from spwn.checks import verifier
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import InputModel
from spwn.core.project import PACKET_MANIFEST, Project
from spwn.core.waiting import now_ms
from spwn.git.command import Git
from spwn.packets import authoring, health
from spwn.packets import lint as linting
from spwn.packets.manifest import Manifest
from spwn.packets.options import ConfigHome
from spwn.packets.packet import Packet
from spwn.packets.records import Records
from spwn.packets.selection import RunOptions, select
from spwn.runs import snapshots, views
from spwn.server.caller import Caller
from spwn.server.runs import Following, followed
from spwn.server.service import Service
from spwn.store.runs import RunRow


class Named(InputModel):
    folder: Path


class Linted(Named):
    strict: bool = False


class Chosen(Named, RunOptions):
    pass


class Start(Chosen, Following):
    pass


class New(Named):
    fields: dict[str, str]


class NewPrompt(Named, authoring.NewPrompt):
    pass


class NewRepo(Named):
    name: str
    path: Path
    default: bool = False


class Profile(InputModel):
    name: str | None = None
    fields: dict[str, str] = Field(default_factory=dict)


async def run(service: Service, caller: Caller) -> object:
    given = caller.given(Start)
    packet, records, planned = await _planned(service, caller, given)
    records.require_no_other_runner()
    project = _project(caller, packet.root)
    for provider in {prompt["provider"] for prompt in planned["prompts"]}:
        service.sessions.shared.agents(project, caller.env).choose(provider)
    await service.store.projects.remember(project.id, project.dir)
    row = RunRow(
        project=project.id,
        workflow="packet:" + re.sub(r"[^\w.-]+", "-", packet.name),
        id=secrets.token_hex(4),
        file=str(packet.root / PACKET_MANIFEST),
        inputs=given.model_dump(include=set(RunOptions.model_fields), exclude_defaults=True),
        code=await snapshots.keep(service.store.code, {}),
        meta={"name": packet.name},
        env=caller.env.for_store(),
        started_at=now_ms(),
    )
    await service.runs.start_packet(row, caller.env)
    return followed(service, row, given, 0) if given.follow else views.run(row, service.store)


async def plan(service: Service, caller: Caller) -> object:
    packet, _, planned = await _planned(service, caller, caller.given(Chosen))
    return {"name": packet.name, "root": str(packet.root), **planned}


async def verify(service: Service, caller: Caller) -> object:
    given = caller.given(Chosen)
    packet, reports = (await _packet(caller, given)).require_sound(), []
    for prompt in select(packet, given, Records(packet.root))[0]:
        workspace = packet.workspace(packet.targets_of(prompt)[0], _git(service, caller), caller.env)
        report = await verifier.verify(prompt.contract, workspace)
        reports.append({"id": prompt.id, "name": prompt.name, **report.to_json()})
    return {"ok": all(report["ok"] for report in reports), "prompts": reports}


async def lint(service: Service, caller: Caller) -> object:
    given = caller.given(Linted)
    return linting.lint(await _packet(caller, given), strict=given.strict)


async def preflight(service: Service, caller: Caller) -> object:
    return linting.report(await health.preflight(await _packet(caller), _git(service, caller)))


async def doctor(service: Service, caller: Caller) -> object:
    packet = await _packet(caller)
    not_ready = await health.preflight(packet, _git(service, caller))
    return linting.report([*packet.faults, *not_ready, *health.doubts(packet, ConfigHome(caller.env))])


async def explain(service: Service, caller: Caller) -> object:
    manifest = Manifest.read(caller.given(Named).folder, caller.env)
    repos = {
        name: {"path": str(path), "default": name == manifest.default_repo} for name, path in manifest.repos.items()
    }
    fields = {**manifest.settings.model_dump(exclude_none=True), **manifest.fields}
    return {**fields, "root": str(manifest.root), "repos": repos}


async def status(service: Service, caller: Caller) -> object:
    packet = await _packet(caller)
    return health.status(packet, Records(packet.root))


async def sample(service: Service, caller: Caller) -> object:
    packet = await _packet(caller)
    return await health.sample(packet, Records(packet.root), _git(service, caller))


async def new(service: Service, caller: Caller) -> object:
    given = caller.given(New)
    return {"file": str(authoring.new_packet(given.folder, given.fields))}


async def add(service: Service, caller: Caller) -> object:
    given = caller.given(NewPrompt)
    return {"file": str(authoring.add_prompt(await _packet(caller, given), given, ConfigHome(caller.env)))}


async def repo(service: Service, caller: Caller) -> object:
    given = caller.given(NewRepo)
    manifest = Manifest.read(given.folder, caller.env)
    return {"file": str(authoring.add_repo(manifest, given.name, given.path, default=given.default))}


async def templates(service: Service, caller: Caller) -> object:
    found = authoring.templates(caller.given(Named).folder, ConfigHome(caller.env))
    return [{"name": name, "file": str(path)} for name, path in found.items()]


async def profile(service: Service, caller: Caller) -> object:
    """All of them, or one, which is first written if it is given any fields."""
    given, home = caller.given(Profile), ConfigHome(caller.env)
    if given.fields:
        authoring.new_profile(home, given.name or "", given.fields)
    if given.name and home.profile(given.name) is None:
        raise SpwnError("not-found", f"there is no profile '{given.name}': {did_you_mean(given.name, home.profiles())}")
    return [{**(home.profile(name) or {}), "name": name} for name in ([given.name] if given.name else home.profiles())]


_RUNNING = (run, plan, verify, status, sample)
_READING = (lint, preflight, doctor, explain, templates)
_WRITING = (new, add, repo, profile)
OPERATIONS = {operation.__name__: operation for operation in (*_RUNNING, *_READING, *_WRITING)}


async def _packet(caller: Caller, given: Named | None = None) -> Packet:
    options = given.agent_options if isinstance(given, RunOptions) else None
    return await asyncio.to_thread(Packet, (given or caller.given(Named)).folder, caller.env, options)


async def _planned(service: Service, caller: Caller, given: Chosen) -> tuple[Packet, Records, dict[str, Any]]:
    packet = (await _packet(caller, given)).require_sound()
    if not packet.prompts:
        raise SpwnError("not-found", f"the packet in {packet.root} has no prompts: `spwn packet add` writes one")
    records = await asyncio.to_thread(Records, packet.root)
    prompts, warnings = select(packet, given, records)
    if not given.skip_preflight:
        await health.require_ready(packet, _git(service, caller))
    shown = [{**prompt.to_json(), "targets": packet.targets_of(prompt)} for prompt in prompts]
    return packet, records, {"prompts": shown, "warnings": warnings}


def _project(caller: Caller, root: Path) -> Project:
    """The caller's, so that `spwn runs` shows it where the command was given."""
    with contextlib.suppress(SpwnError):
        return caller.project
    return Project.at(Path(caller.about.get("cwd") or root).resolve())


def _git(service: Service, caller: Caller) -> Git:
    seconds = service.settings.current.git_timeout_seconds
    return Git(service.launcher, service.home.path, caller.env.for_child(), seconds)
