"""Runs a packet in place of a workflow's `main`, so that it is an ordinary run in every other way."""

import asyncio
import contextlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from spwn.checks.workspace import Workspace
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.models import Json
from spwn.core.waiting import Signal, now_ms, unless
from spwn.engine.sandbox import Outcome
from spwn.packets import leftovers
from spwn.packets.agents import PacketAgents
from spwn.packets.context import RunContext
from spwn.packets.events import EventType, PacketEvent
from spwn.packets.in_checkouts import InCheckouts
from spwn.packets.in_sessions import InSessions
from spwn.packets.members import take_sessions
from spwn.packets.packet import Packet
from spwn.packets.prompt_run import PromptRun
from spwn.packets.prompts import Prompt
from spwn.packets.records import Records
from spwn.packets.selection import RunOptions, select
from spwn.packets.steering import Steered, Steering
from spwn.packets.work_area import WorkArea
from spwn.packets.workspaces import NamedWorkspace
from spwn.processes import Launcher
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.confining import Confinement
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.store.runs import RunRow

_CRASH_MARKER = "crashed"


class PacketAttempt:
    """One attempt at a packet's run, which runs the selected prompts once. Resuming the run makes a new attempt."""

    def __init__(
        self,
        row: RunRow,
        principal: Principal,
        home: Home,
        sessions: Sessions,
        agents: AgentCatalog,
        repositories: ProjectRepositories,
        confinement: Confinement,
        publish: Callable[[PacketEvent], None],
    ) -> None:
        self.waiting_for: str | None = None
        self._row = row
        self._principal = principal
        self._home = home
        self._sessions = sessions
        self._agents = agents
        self._repositories = repositories
        self._confinement = confinement
        self._publish = publish
        self._steering: Steering | None = None
        self._has_ended = False
        self._changed = Signal()
        self._results: list[dict[str, Json]] = []
        self._outcome: Outcome | None = None

    async def run(self, stop: asyncio.Future[None]) -> Outcome | None:
        """Runs the packet, and gives its outcome, or None if `stop` came first."""
        try:
            await unless(stop, self._run())
        finally:
            self._has_ended = True
            self._changed.notify()
        return self._outcome

    async def steer(self, text: str, sender: Principal) -> Steered:
        """Sends `text` to the agent of the prompt that is under way, or else to that of the next prompt."""
        await self._changed.until(lambda: self._steering or self._has_ended)
        if not self._steering:
            raise SpwnError("conflict", "the packet's run has ended, so there is no prompt to steer")
        steered = await self._steering.steer(text, sender)
        self._principal.log("info", f"prompt {steered['prompt']} was steered: {sender.env.mask(text)}")
        return steered

    async def _run(self) -> None:
        """Runs the packet, and turns its success or failure into the outcome."""
        failure = None
        try:
            await self._run_packet()
        except SpwnError as error:
            failure = error
            if name := self._row.inputs.get("workspace"):
                NamedWorkspace.called(self._home, name).clear_if_never_used()
        except OSError as error:
            failure = SpwnError("store", f"cannot keep the packet's progress: {error}")
        self._emit("run_completed", None, ok=failure is None)
        result = json.dumps({"ok": failure is None, "prompts": self._results})
        self._outcome = Outcome(result, failure.message, failure.code) if failure else Outcome(result)

    async def _run_packet(self) -> None:
        """Reads the packet, and runs it while this process is recorded as its runner."""
        principal, options = self._principal, RunOptions.model_validate(self._row.inputs)
        packet = await asyncio.to_thread(Packet, Path(self._row.file), principal.env, options.agent_options)
        packet.require_sound()
        named = NamedWorkspace.called(self._home, options.workspace) if options.workspace else None
        records = await asyncio.to_thread(Records, named.folder if named else packet.root)
        git = self._repositories.git(principal)
        git = replace(git, launcher=(launcher := git.launcher.scope()))
        agents = PacketAgents(self._agents, principal)
        records.claim()
        try:
            async with contextlib.AsyncExitStack() as stack:
                area: WorkArea
                if named:
                    members = await take_sessions(named, packet, options, records, agents, self._sessions)
                    area = await stack.enter_async_context(InSessions(packet, members, principal, launcher).in_use())
                else:
                    signs = self._repositories.signs_commits
                    area = InCheckouts(packet, options, agents, git, self._sessions, self._confinement, signs=signs)
                await self._run_in_area(
                    RunContext(packet, options, records, principal, agents, area, self._emit), launcher
                )
        finally:
            await launcher.end()
            records.release()

    async def _run_in_area(self, context: RunContext, launcher: Launcher) -> None:
        """Locks the packet's checkouts, recovers from any earlier crash, and runs the selected prompts."""
        async with context.area.opened(context.packet.manifest.default_repo) as workspace:
            for repo in context.packet.worked_in:
                await workspace.note_baseline(repo)
        with leftovers.lock_checkouts(map(Path, workspace.baselines)):
            _recover_from_crash(context.records, workspace)
            await leftovers.start_crash_marker(context.records.folder / _CRASH_MARKER, launcher)
            prompts = self._select(context)
            if self._is_resumed:
                context = replace(context, options=context.options.model_copy(update={"remaining": True}))
            await self._run_prompts(context, prompts)

    @property
    def _is_resumed(self) -> bool:
        return self._row.attempt > 1

    def _select(self, context: RunContext) -> list[Prompt]:
        """Returns the prompts to run. A resumed run leaves out those that it has already completed."""
        prompts, warnings = select(context.packet, context.options, context.records)
        for warning in warnings:
            self._principal.log("warn", warning)
        if not self._is_resumed:
            return prompts
        own = {key: entry for key, entry in context.records.prompts.items() if entry.get("run_id") == self._row.id}
        return [prompt for prompt in prompts if own.get(prompt.id, {}).get("status") != "completed"]

    async def _run_prompts(self, context: RunContext, prompts: list[Prompt]) -> None:
        """Runs the prompts in order, and raises if any of them is not completed."""
        self._emit("run_started", None, run=self._row.ref, prompts=[prompt.id for prompt in prompts])
        if not prompts or await _is_already_finished(context):
            self._principal.log("info", "there is nothing left to do")
            return
        failures: list[SpwnError] = []
        for prompt in prompts:
            try:
                if await self._run_prompt(context, prompt):
                    break
            except SpwnError as error:
                failures.append(SpwnError(error.code, f"prompt {prompt.id} failed: {error}"))
                if error.code == "check-fault" or not context.options.keep_going:
                    break
                self._principal.log("error", failures[-1].message)
        if len(failures) > 1:
            failed = ", ".join(str(each["id"]) for each in self._results if each["status"] != "completed")
            raise SpwnError(failures[-1].code, f"these prompts were not completed: {failed}")
        if failures:
            raise failures[0]

    async def _run_prompt(self, context: RunContext, prompt: Prompt) -> bool:
        """Runs one prompt, and tells whether it has finished the whole packet."""
        self.waiting_for = f"prompt {prompt.id}: {prompt.name}"
        async with context.area.opened(context.packet.targets_of(prompt)[0]) as workspace:
            run = PromptRun(context, prompt, workspace)
            try:
                await run.require_dependencies()
                self._steering = run.steering
                self._changed.notify()
                self._principal.log("info", self.waiting_for)
                self._emit("prompt_started", prompt.id, name=prompt.name)
                await run.run()
            except SpwnError as error:
                self._add_result("prompt_failed", prompt, run, error=error.message, code=error.code)
                raise
            finally:
                self._steering = None
        self._principal.log("info", f"prompt {prompt.id} completed: {run.entry['commit_info']}")
        self._add_result("prompt_completed", prompt, run, commit=run.entry["commit_info"])
        return run.finishes_the_packet

    def _add_result(self, event: EventType, prompt: Prompt, run: PromptRun, **more: Json) -> None:
        """Adds a prompt's ending to the run's result, and publishes it as `event`."""
        result = {"status": run.entry["status"], "attempts": run.entry.get("last_attempt", 0), **more}
        self._results.append({"id": prompt.id, "name": prompt.name, **result})
        self._emit(event, prompt.id, **result)

    def _emit(self, kind: EventType, prompt: str | None, **data: Json) -> None:
        self._publish({"type": kind, "prompt": prompt, "at": now_ms(), "data": data})


async def _is_already_finished(context: RunContext) -> bool:
    """Returns whether the packet's `completion_verify` passes. It is not asked if prompts were named by id."""
    if not context.packet.control or context.options.prompts:
        return False
    return (await context.verify_completion()).ok


def _recover_from_crash(records: Records, workspace: Workspace) -> None:
    """Marks each prompt that a crash left running as interrupted, and records the files that its agent left."""
    dirty_now = {top: baseline.dirty for top, baseline in workspace.baselines.items()}
    for prompt, entry in list(records.prompts.items()):
        if entry.get("status") == "running":
            left = leftovers.left_by_a_crash(entry.pop("dirty_before", {}), dirty_now, records.folder / _CRASH_MARKER)
            records.save(prompt, {**entry, "status": "interrupted", "uncommitted": left})
