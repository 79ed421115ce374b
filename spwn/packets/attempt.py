"""A packet's run. It stands where a workflow's `main` would, so that it is an ordinary run in every other way."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from spwn.checks.workspace import Workspace
from spwn.core.errors import SpwnError
from spwn.core.waiting import now_ms, unless
from spwn.engine.sandbox import Outcome
from spwn.packets import leftovers
from spwn.packets.events import EventType, PacketEvent
from spwn.packets.job import Job
from spwn.packets.packet import Packet
from spwn.packets.prompt_run import PromptRun
from spwn.packets.prompts import Prompt
from spwn.packets.records import Records
from spwn.packets.selection import RunOptions, select
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.store.runs import RunRow

_CRASHED = "crashed"


class PacketAttempt:
    def __init__(
        self,
        row: RunRow,
        principal: Principal,
        sessions: Sessions,
        agents: AgentCatalog,
        repositories: ProjectRepositories,
        publish: Callable[[PacketEvent], None],
    ) -> None:
        self.waiting_for: str | None = None
        self._row = row
        self._principal = principal
        self._sessions = sessions
        self._agents = agents
        self._repositories = repositories
        self._publish = publish
        self._results: list[dict[str, object]] = []
        self._outcome: Outcome | None = None

    async def run(self, stop: asyncio.Future[None]) -> Outcome | None:
        """Runs the packet, and gives its outcome, or None if `stop` came first."""
        await unless(stop, self._run())
        return self._outcome

    async def _run(self) -> None:
        git, failure = self._repositories.git(self._principal), None
        git = replace(git, launcher=(launcher := git.launcher.scope()))
        options = RunOptions.model_validate(self._row.inputs)
        try:
            packet = await asyncio.to_thread(Packet, Path(self._row.file), self._principal.env, options.agent_options)
            records = await asyncio.to_thread(Records, packet.require_sound().root)
            records.claim()
            try:
                job = Job(packet, options, records, self._principal, git, self._repositories.signs_commits, self._emit)
                workspace = await _with_baselines(job)
                with leftovers.alone_in(map(Path, workspace.baselines)):
                    _take_up_after_a_crash(records, workspace)
                    await leftovers.sign_on_a_crash(records.folder / _CRASHED, launcher)
                    await self._run_prompts(job)
            finally:
                await launcher.end()
                records.release()
        except SpwnError as error:
            failure = error
        except OSError as error:
            failure = SpwnError("store", f"cannot keep the packet's progress: {error}")
        self._emit("run_completed", None, ok=failure is None)
        result = json.dumps({"ok": failure is None, "prompts": self._results})
        self._outcome = Outcome(result, failure.message, failure.code) if failure else Outcome(result)

    async def _run_prompts(self, job: Job) -> None:
        prompts, warnings = select(job.packet, job.options, job.records)
        for warning in warnings:
            self._principal.log("warn", warning)
        if self._row.attempt > 1:  # resumed
            job = replace(job, options=job.options.model_copy(update={"remaining": True}))
            own = {key: entry for key, entry in job.records.prompts.items() if entry.get("run_id") == self._row.id}
            prompts = [prompt for prompt in prompts if own.get(prompt.id, {}).get("status") != "completed"]
        self._emit("run_started", None, run=self._row.ref, prompts=[prompt.id for prompt in prompts])
        if not prompts or (job.packet.control and not job.options.prompts and (await job.verify_completion()).ok):
            return self._principal.log("info", "there is nothing left to do")
        failures: list[SpwnError] = []
        for prompt in prompts:
            try:
                if await self._run_prompt(job, prompt):
                    break
            except SpwnError as error:
                failures.append(SpwnError(error.code, f"prompt {prompt.id} failed: {error}"))
                if error.code == "check-fault" or not job.options.keep_going:
                    break
                self._principal.log("error", failures[-1].message)
        if len(failures) > 1:
            failed = ", ".join(str(each["id"]) for each in self._results if each["status"] != "completed")
            raise SpwnError(failures[-1].code, f"these prompts were not completed: {failed}")
        if failures:
            raise failures[0]
        return None

    async def _run_prompt(self, job: Job, prompt: Prompt) -> bool:
        """Runs one prompt, and tells whether it has finished the whole packet."""
        run = PromptRun(job, prompt, self._sessions, self._agents)
        self.waiting_for = f"prompt {prompt.id}: {prompt.name}"
        try:
            if missing := [other for other in prompt.depends_on if other not in job.records.completed]:
                reason, earlier = (
                    f"it depends on {', '.join(missing)}, not completed",
                    job.records.prompts.get(prompt.id, {}),
                )
                run.entry |= {"status": "blocked_by_dependency", "reason": reason}
                await asyncio.to_thread(job.records.save, prompt.id, earlier | run.entry)
                raise SpwnError("conflict", f"{reason} (blocked_by_dependency)")
            self._principal.log("info", self.waiting_for)
            self._emit("prompt_started", prompt.id, name=prompt.name)
            await run.run()
        except SpwnError as error:
            self._note("prompt_failed", prompt, run, error=error.message, code=error.code)
            raise
        self._principal.log("info", f"prompt {prompt.id} completed: {run.entry['commit_info']}")
        self._note("prompt_completed", prompt, run, commit=run.entry["commit_info"])
        return run.finishes_the_packet

    def _note(self, event: EventType, prompt: Prompt, run: PromptRun, **more: object) -> None:
        result = {"status": run.entry["status"], "attempts": run.entry.get("last_attempt", 0), **more}
        self._results.append({"id": prompt.id, "name": prompt.name, **result})
        self._emit(event, prompt.id, **result)

    def _emit(self, kind: EventType, prompt: str | None, **data: object) -> None:
        self._publish({"type": kind, "prompt": prompt, "at": now_ms(), "data": data})


async def _with_baselines(job: Job) -> Workspace:
    """Gives a workspace with a baseline of every checkout that a prompt works in."""
    workspace = job.workspace("packet")
    for repo in {name for prompt in job.packet.prompts for name in job.packet.targets_of(prompt)}:
        await workspace.note_baseline(repo)
    return workspace


def _take_up_after_a_crash(records: Records, workspace: Workspace) -> None:
    dirty_now = {top: baseline.dirty for top, baseline in workspace.baselines.items()}
    for prompt, entry in list(records.prompts.items()):
        if entry.get("status") == "running":
            left = leftovers.left_by_a_crash(entry.pop("dirty_before", {}), dirty_now, records.folder / _CRASHED)
            records.save(prompt, {**entry, "status": "interrupted", "uncommitted": left})
