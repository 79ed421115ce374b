"""This module holds what the prompts of one packet run share."""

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
    """A run context is the packet that is being run, with the run's options, its progress and who asked for it."""

    packet: Packet
    options: RunOptions
    records: Records
    principal: Principal
    git: Git
    signs_commits: bool
    emit: EmitEvent

    def workspace(self, repo: str) -> Workspace:
        """Returns a new workspace over the packet's repos, with `repo` as its default."""
        return self.packet.workspace(repo, self.git, self.principal.env)

    async def verify_completion(self) -> Report:
        """Evaluates the packet's `completion_verify` contract, and raises if one of its checks cannot run."""
        first = next(iter(self.packet.manifest.repos), "packet")
        return (await verify(self.packet.completion, self.workspace(first))).without_faults("completion_verify")
