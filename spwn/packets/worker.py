"""Runs a prompt's attempts for the correction loop. Each is a new conversation, which is given the whole text."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from spwn.agents.protocol import Tuning
from spwn.agents.scripted import Asked, Script, Step
from spwn.checks.contract import PathEntry
from spwn.checks.loop import Attempt, Mode
from spwn.checks.report import Report, for_the_agent
from spwn.checks.workspace import Workspace
from spwn.core.errors import SpwnError
from spwn.core.waiting import deadline, shielded
from spwn.packets import control
from spwn.packets.context import RunContext
from spwn.packets.prompts import Prompt
from spwn.packets.steering import Steering
from spwn.packets.work_area import Assignment
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session
from spwn.store.sessions import TurnRow


@dataclass
class PromptWorker:
    """The loop's `Worker` for one prompt. It runs the prompt's turns and checks their work."""

    context: RunContext
    prompt: Prompt
    workspace: Workspace
    steering: Steering
    principal: Principal
    channel: control.Channel | None
    text: str
    attempts: list[Attempt]
    on_new_attempt: Callable[[], Awaitable[None]]
    _is_resuming: bool = False
    _at_work: tuple[Session, Assignment] | None = None
    """The latest attempt. Its session is kept until its work has been checked, which needs the same sandbox."""

    def __post_init__(self) -> None:
        self._original = self.text
        if self.context.agents.is_simulated(self.prompt):
            self.principal = replace(self.principal, script=Script(self._simulate))
        elif self.prompt.has_a_placeholder:
            raise SpwnError("invalid", f"{self.prompt.file} still holds its template's placeholder: write the prompt")

    async def work(self) -> SpwnError | None:
        """Runs one turn, and returns the error that it ended with, if any.

        It raises if the agent cannot start or is interrupted, which fails the prompt at once.
        """
        area = self.context.area
        if self._at_work and self._is_resuming:
            session, assignment = self._at_work
            turn = await area.resume(session, assignment)
        else:
            await self.release()
            session, turn = await area.start(assignment := self._assignment())
            self._at_work = session, assignment
        with self.steering.reaching(session):
            error = await self._wait_for(session, turn, assignment)
        self._is_resuming = False
        if turn.text:
            self.principal.log("info", turn.text)
        if turn.interrupted and not error:
            raise SpwnError("agent-error", "its session was interrupted")
        return error

    async def judge(self) -> Report:
        session = self._at_work[0] if self._at_work else None
        return await self.context.area.verify(self.prompt.contract, self.workspace, self.prompt, session)

    async def has_changed_anything(self) -> bool:
        contract = self.prompt.contract
        return (
            any(map(self._exists, (*contract.files_exist, *contract.contains, *contract.matches)))
            or await self.workspace.has_changed()
        )

    async def prepare_to_resume(self) -> None:
        self._is_resuming = True

    async def prepare(self, mode: Mode, last: Attempt, after_seconds: float) -> None:
        assert last.report
        if mode == "repair":
            self.text += repair_instructions(last.report, last.error)
        elif mode == "agent_owned_repeat":
            self.text = self._original + still_unmet(last.report)
        await self.on_new_attempt()
        await asyncio.sleep(after_seconds)

    async def release(self) -> None:
        """Lets go of the latest attempt's session."""
        at_work, self._at_work = self._at_work, None
        if at_work:
            await self.context.area.release(*at_work)

    async def _wait_for(self, session: Session, turn: TurnRow, assignment: Assignment) -> SpwnError | None:
        """Waits for the turn and returns its error.

        It then ends the agent, unless a person has sent it another prompt.
        """

        async def end_the_agent() -> None:
            await session.interrupt(self.principal, at_once=True, only=assignment.text)
            if not session.working:
                await session.agent.close()

        try:
            async with deadline(self.prompt.options.timeout / 1000, "the agent was ended, not having finished"):
                await session.changed.until(lambda: turn.phase == "ended" or not session.is_open)
                await session.wait_for(self.principal, turn)
        except SpwnError as error:
            return error
        finally:
            await shielded(end_the_agent())
        return SpwnError.from_json(turn.error) if turn.error else None

    def _assignment(self) -> Assignment:
        prompt, given, packet = self.prompt, self.prompt.options, self.context.packet
        first, *others = packet.targets_of(prompt)
        tuning = Tuning(
            instructions="\n\n".join(filter(None, (given.system_prompt, given.append_system_prompt))) or None,
            effort=given.reasoning_effort,
            allowed_tools=[*given.allowed_tools, *([control.ALLOWED_TOOL] if packet.control else [])],
            max_turns=given.max_turns,
            folders=[str(self.context.area.folders[name]) for name in others],
            insists=given.cli_confirmation == "require",
        )
        return Assignment(
            prompt=prompt,
            principal=self.principal,
            repo=first,
            text=(self.text if self.text.strip() else prompt.name) + self.steering.as_section(),
            agent=self.context.agents.id_for(prompt),
            model=given.model or ("haiku" if given.provider == "claude" else None),
            tuning=tuning,
            channel=self.channel,
        )

    async def _simulate(self, asked: Asked) -> Step:
        step = self.prompt.simulation.step(len(self.attempts), is_resume=self._is_resuming)
        return step.to_scripted(self.context.area.folders)

    def _exists(self, entry: PathEntry) -> bool:
        repo, path = self.workspace.locate(entry.repo, entry.path)
        return (self.context.area.folders[repo or self.context.packet.targets_of(self.prompt)[0]] / path).exists()


def repair_instructions(report: Report, error: str | None) -> str:
    """Returns the section that is added to a prompt to have its failed checks fixed."""
    failed = f"The last attempt ended with this error: {error}\n\n" if error else ""
    wanted = "The work above has been attempted, and these checks fail. Fix only what they name."
    return f"\n\n## Repair Instructions\n\n{failed}{wanted}\n\n{for_the_agent(report.failures)}"


def still_unmet(report: Report) -> str:
    """Returns the section that tells a fresh session which checks an earlier one left failing."""
    return f"\n\n## Still Unmet\n\nAn earlier session left these checks failing.\n\n{for_the_agent(report.failures)}"
