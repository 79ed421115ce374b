"""Writing a prompt packet, and looking for mistakes in one. `packet_runs.py` runs it.

Their JSON has prompt_runner's own field names, which are in snake case.
"""

import asyncio
from pathlib import Path

from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.operation import operation
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import InputModel, Json
from spwn.packets import authoring, health
from spwn.packets import lint as linting
from spwn.packets.config_home import ConfigHome
from spwn.packets.manifest import Manifest
from spwn.packets.packet import Packet
from spwn.sessions.repositories import ProjectRepositories


class PacketRef(InputModel):
    folder: Path


class Lint(PacketRef):
    strict: bool = False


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


class WrittenFile(TypedDict):
    file: str


class Template(WrittenFile):
    name: str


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
    return await asyncio.to_thread(Packet, params.folder, env)
