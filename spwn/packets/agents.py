"""Finds the agent that each of a packet's prompts gets."""

from dataclasses import dataclass

from spwn.agents.definitions import SIMULATED, Agent
from spwn.packets.prompts import Prompt
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.principal import Principal


@dataclass(frozen=True)
class PacketAgents:
    catalog: AgentCatalog
    principal: Principal

    def id_for(self, prompt: Prompt) -> str:
        return prompt.options.agent or self.catalog.choose(self.principal, None).id

    def is_simulated(self, prompt: Prompt) -> bool:
        """Returns whether the prompt is played from its own `simulate` script, with no agent process."""
        return self.id_for(prompt) == SIMULATED

    def real_one_for(self, prompt: Prompt) -> Agent | None:
        return None if self.is_simulated(prompt) else self.catalog.choose(self.principal, self.id_for(prompt))
