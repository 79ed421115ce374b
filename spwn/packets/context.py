"""One run of a packet: which packet, with which options, and how far it has come."""

from dataclasses import dataclass

from spwn.checks.report import Report
from spwn.checks.verifier import verify
from spwn.checks.workspace import Workspace
from spwn.git.command import Git
from spwn.packets.events import EmitEvent
from spwn.packets.packet import Packet
from spwn.packets.records import Records
from spwn.packets.selection import RunOptions
from spwn.sessions.principal import Principal


@dataclass(frozen=True)
class RunContext:
    packet: Packet
    options: RunOptions
    records: Records
    principal: Principal
    git: Git
    signs_commits: bool
    emit: EmitEvent

    def workspace(self, repo: str) -> Workspace:
        return self.packet.workspace(repo, self.git, self.principal.env)

    async def verify_completion(self) -> Report:
        first = next(iter(self.packet.manifest.repos), "packet")
        return (await verify(self.packet.completion, self.workspace(first))).without_faults("completion_verify")
