"""This module does a prompt's part in the correction loop. Each attempt is a new session, given the whole text."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from spwn.agents.definitions import SIMULATED
from spwn.agents.protocol import Tuning
from spwn.agents.scripted import Script, Step
from spwn.checks.contract import PathEntry
from spwn.checks.loop import Attempt, Mode
from spwn.checks.report import Report, for_the_agent
from spwn.checks.verifier import verify
from spwn.checks.workspace import Workspace
from spwn.core.errors import SpwnError
from spwn.packets import control
from spwn.packets.packet import Packet
from spwn.packets.prompts import Prompt
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.lifecycle import Headless, NewSession
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session


@dataclass
class PromptWorker:
    """A prompt worker is the loop's `Worker` for one prompt. It runs the prompt's sessions and checks their work."""

    packet: Packet
    prompt: Prompt
    workspace: Workspace
    sessions: Sessions
    agents: AgentCatalog
    principal: Principal
    text: str
    attempts: list[Attempt]
    on_new_attempt: Callable[[], Awaitable[None]]
    _resuming: Session | None = None
    _session: Session | None = None

    def __post_init__(self) -> None:
        self._original = self.text
        if (self.prompt.options.agent or self.agents.choose(self.principal, None).id) == SIMULATED:
            self.principal = replace(self.principal, script=Script(self._simulate))
        elif self.prompt.has_a_placeholder:
            raise SpwnError("invalid", f"{self.prompt.file} still holds its template's placeholder: write the prompt")

    async def work(self) -> SpwnError | None:
        """Runs one session's turn, and returns the error that it ended with, if any.

        It raises if the session cannot start or is interrupted, which fails the prompt at once.
        """
        if session := self._resuming:
            await session.send(self.principal, self.text, was_cut_off=True)
        else:
            session = self._session = await self._start()
        turn, error = await self.sessions.finish_headless(session, self.principal, self.prompt.options.timeout / 1000)
        self._resuming = None
        if turn.text:
            self.principal.log("info", turn.text)
        if turn.interrupted and not error:
            raise SpwnError("agent-error", "its session was interrupted")
        return error

    async def judge(self) -> Report:
        return await verify(self.prompt.contract, self.workspace)

    async def has_changed_anything(self) -> bool:
        contract = self.prompt.contract
        return (
            any(map(self._exists, (*contract.files_exist, *contract.contains, *contract.matches)))
            or await self.workspace.has_changed()
        )

    async def prepare_to_resume(self) -> None:
        self._resuming = self._session

    async def prepare(self, mode: Mode, last: Attempt, after_seconds: float) -> None:
        assert last.report
        if mode == "repair":
            self.text += repair_instructions(last.report, last.error)
        elif mode == "agent_owned_repeat":
            self.text = self._original + still_unmet(last.report)
        await self.on_new_attempt()
        await asyncio.sleep(after_seconds)

    async def _start(self) -> Session:
        prompt, given = self.prompt, self.prompt.options
        agent = self.agents.choose(self.principal, given.agent).id
        first, *others = (self.packet.manifest.folders[name] for name in self.packet.targets_of(prompt))
        options = NewSession(
            title=f"{prompt.id} {prompt.name}",
            prompt=self.text if self.text.strip() else prompt.name,
            agent=agent,
            model=given.model or ("haiku" if given.provider == "claude" else None),
            permission_mode=given.permission_mode,
        )
        return await self.sessions.start_headless(self.principal, options, Headless(first, tuning=self._tuning(others)))

    def _tuning(self, other_folders: list[Path]) -> Tuning:
        """Returns the agent's settings from the prompt's options, with access to the targets after the first."""
        given = self.prompt.options
        return Tuning(
            instructions="\n\n".join(filter(None, (given.system_prompt, given.append_system_prompt))) or None,
            effort=given.reasoning_effort,
            allowed_tools=[*given.allowed_tools, *([control.ALLOWED_TOOL] if self.packet.control else [])],
            max_turns=given.max_turns,
            folders=list(map(str, other_folders)),
            insists=given.cli_confirmation == "require",
        )

    async def _simulate(self, text: str, session: str) -> Step:
        step = self.prompt.simulation.step(len(self.attempts), is_resume=self._resuming is not None)
        return step.to_scripted(self.packet.manifest.folders)

    def _exists(self, entry: PathEntry) -> bool:
        repo, path = self.workspace.locate(entry.repo, entry.path)
        return (self.workspace.folder(repo) / path).exists()


def repair_instructions(report: Report, error: str | None) -> str:
    """Returns the section that is added to a prompt to have its failed checks fixed."""
    failed = f"The last attempt ended with this error: {error}\n\n" if error else ""
    wanted = "The work above has been attempted, and these checks fail. Fix only what they name."
    return f"\n\n## Repair Instructions\n\n{failed}{wanted}\n\n{for_the_agent(report.failures)}"


def still_unmet(report: Report) -> str:
    """Returns the section that tells a fresh session which checks an earlier one left failing."""
    return f"\n\n## Still Unmet\n\nAn earlier session left these checks failing.\n\n{for_the_agent(report.failures)}"
