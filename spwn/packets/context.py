"""Holds what the prompts of one packet run share."""

from dataclasses import dataclass

from spwn.checks.report import Report
from spwn.packets.agents import PacketAgents
from spwn.packets.events import EmitEvent
from spwn.packets.packet import Packet
from spwn.packets.records import Records
from spwn.packets.selection import RunOptions
from spwn.packets.work_area import WorkArea
from spwn.sessions.principal import Principal


@dataclass(frozen=True)
class RunContext:
    """The packet that is being run, with the run's options, its progress and who asked for it."""

    packet: Packet
    options: RunOptions
    records: Records
    principal: Principal
    agents: PacketAgents
    area: WorkArea
    emit: EmitEvent

    async def verify_completion(self) -> Report:
        """Evaluates the packet's `completion_verify` contract, and raises if one of its checks cannot run."""
        async with self.area.opened(next(iter(self.packet.manifest.repos), "packet")) as workspace:
            return (await self.area.verify(self.packet.completion, workspace, None)).without_faults("completion_verify")
