"""Runs one prompt of a packet: from its baseline, through the correction loop, to its commit and record."""

import asyncio
import contextlib
import posixpath
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spwn.checks.commands import put_back
from spwn.checks.contract import Entry, Glob, PathEntry
from spwn.checks.loop import Attempt, Loop, Mode
from spwn.checks.report import Fault, Report
from spwn.checks.verifier import note_baselines
from spwn.checks.workspace import Workspace
from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded
from spwn.packets import control
from spwn.packets.committing import Committed, find_prompt_work
from spwn.packets.context import RunContext
from spwn.packets.leftovers import Leftovers
from spwn.packets.manifest import MOST_ITERATIONS, AgentControl
from spwn.packets.prompts import Prompt
from spwn.packets.records import PromptState, attempt_json, report_json
from spwn.packets.steering import Steering
from spwn.packets.worker import PromptWorker, repair_instructions, still_unmet
from spwn.sessions.principal import Principal

_STATUSES = {"verify": "verification_failed", "check-fault": "verifier_fault", "commit-failed": "commit_failed"}


class _Directive(NamedTuple):
    """What an agent has said should follow its iteration, and why."""

    action: str
    reason: str | None


class PromptRun:
    """Does one prompt's work, and keeps `entry`, its record in `state.json`, up to date."""

    def __init__(self, context: RunContext, prompt: Prompt, workspace: Workspace) -> None:
        self.finishes_the_packet = False
        self.entry: PromptState = {"status": "running", "run_id": context.principal.run_id, "reason": None}
        self.steering = Steering(prompt.id, prompt.recovery.max_steers)
        self._context = context
        self._prompt = prompt
        self._targets = context.packet.targets_of(prompt)
        self._workspace = workspace
        self._leftovers = Leftovers(prompt.id, context.records.prompts, self._workspace)
        self._earlier = context.records.prompts.get(prompt.id, {})
        self._attempts: list[Attempt] = []
        self._commits: dict[str, str] = {}

    async def require_dependencies(self) -> None:
        """Records the prompt as blocked, and raises, if a prompt that it depends on is not completed."""
        records = self._context.records
        if missing := [other for other in self._prompt.depends_on if other not in records.completed]:
            reason = f"it depends on {', '.join(missing)}, not completed"
            self.entry |= {"status": "blocked_by_dependency", "reason": reason}
            await asyncio.to_thread(records.save, self._prompt.id, self._earlier | self.entry)
            raise SpwnError("conflict", f"{reason} (blocked_by_dependency)")

    async def run(self) -> None:
        """Runs the prompt and records how it ended. It raises if the prompt is not completed."""
        context, prompt = self._context, self._prompt
        try:
            put_back(prompt.contract, self._workspace)
            await self._note_baselines()
            report = await self._verify_first()
            if report and report.ok:
                self.entry |= {"session_ran": False, "source": "preflight_verify", "last_verifier": report_json(report)}
                await self._commit_or_record()
            elif context.packet.control:
                await self._iterate(context.packet.control)
            elif report and context.options.repair:
                await self._work(prompt.body + repair_instructions(report, None), context.principal, mode="repair")
            else:
                await self._work(prompt.body, context.principal)
            await self._complete()
        except BaseException as error:
            await shielded(self._fail(error))
            raise
        finally:
            self.steering.end()

    async def _note_baselines(self) -> None:
        self._workspace.baselines.clear()
        for repo in self._targets:
            await self._workspace.note_baseline(repo)
        await note_baselines(self._prompt.contract, self._workspace)
        self._leftovers.claim()

    async def _verify_first(self) -> Report | None:
        """Evaluates the contract before any agent starts, or returns None if a pass would prove nothing."""
        if not await self._should_verify_first():
            return None
        return (await self._context.area.verify(self._prompt.contract, self._workspace, self._prompt)).without_faults()

    async def _should_verify_first(self) -> bool:
        packet, options, contract = self._context.packet, self._context.options, self._prompt.contract
        if contract.is_empty or packet.control:
            return False
        is_wanted = options.remaining if options.verify_first is None else options.verify_first
        # The agent had done its part, and then a check could not run, or the commit failed.
        was_worked = self._earlier.get("status") in ("verifier_fault", "commit_failed")
        if options.repair or (is_wanted and was_worked and any(self._leftovers.own.values())):
            return True
        if not is_wanted or contract.changed_paths_only is not None or packet.agent_owned:
            return False
        # A pass that rests on uncommitted files would complete a prompt whose work is in no commit.
        if await self._workspace.has_changed():
            return False
        return not any(self._is_dirty(entry) for _, entry in contract.entries())

    def _is_dirty(self, entry: Entry) -> bool:
        """Returns whether a contract's entry names a path that was uncommitted before the prompt."""
        from wcmatch import glob

        if not isinstance(entry, PathEntry):
            return False
        repo, path = self._workspace.locate(entry.repo, entry.path)
        pattern = posixpath.normpath(path if isinstance(entry, Glob) else glob.escape(path))
        named = posixpath.join(glob.escape(str(self._workspace.folder(repo))), pattern).removesuffix("/.")
        dirty = [f"{top}/{path}" for top, baseline in self._workspace.baselines.items() for path in baseline.dirty]
        return bool(glob.globfilter(dirty, [named, f"{named}/**"], flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB))

    async def _work(
        self, text: str, principal: Principal, channel: control.Channel | None = None, mode: Mode = "run"
    ) -> None:
        """Sends `text` through the correction loop until the contract passes, and then commits the work."""
        context, attempts = self._context, [Attempt(mode=mode)]

        async def on_new_attempt() -> None:
            if channel:
                channel.discard_directive()
            if len(attempts) > 1:
                await self._leftovers.note()
                await asyncio.to_thread(context.records.log_progress, self._prompt.id, None)
            self._attempts.append(attempts[-1])
            context.emit("attempt_started", self._prompt.id, attempt=len(attempts), mode=attempts[-1].mode)
            await asyncio.to_thread(self._save)

        worker = PromptWorker(
            context, self._prompt, self._workspace, self.steering, principal, channel, text, attempts, on_new_attempt
        )
        await on_new_attempt()
        repeats = MOST_ITERATIONS if context.packet.agent_owned else None
        loop = Loop(self._prompt.recovery, attempts, principal.log, trusts_a_pass=not channel, repeats=repeats)
        try:
            await loop.run(worker)
        finally:
            await shielded(worker.release())
        await self._commit_or_record()

    async def _iterate(self, rules: AgentControl) -> None:
        """Repeats the prompt until its agent says to go on, finishes the packet, is blocked or reaches the limit."""
        principal, unmet = self._context.principal, ""
        for iteration in range(1, rules.max_iterations + 1):
            action, reason = await self._run_iteration(rules, iteration, self._prompt.body + unmet)
            principal.log("info", f"iteration {iteration}: {action}{f' ({reason})' if reason else ''}")
            if action == "blocked":
                raise SpwnError("agent-error", f"the agent says that it is blocked: {reason}")
            report = await self._context.verify_completion() if action == "finish" else None
            self.finishes_the_packet = bool(report and report.ok)
            if action == "continue" or self.finishes_the_packet:
                return
            unmet = still_unmet(report) if report else ""
            await self._note_baselines()
        raise SpwnError("agent-error", f"it is not done after {rules.max_iterations} iterations (max_iterations)")

    async def _run_iteration(self, rules: AgentControl, iteration: int, text: str) -> _Directive:
        """Runs one iteration with a control channel of its own, and returns the agent's directive or the default."""
        principal = self._context.principal
        text += control.INSTRUCTIONS.format(
            iteration=iteration, most=rules.max_iterations, default=rules.default_action
        )
        with control.Channel.opened() as channel:
            about = {"iteration": iteration, "channel": str(channel.folder)}
            self.entry["agent_control"] = {**self.entry.get("agent_control", {}), **about}
            try:
                env = principal.env.with_variables(channel.variables(principal.env.get("PATH")))
                await self._work(text, replace(principal, env=env), channel)
            finally:
                if progress := channel.read_progress():
                    self.entry["agent_control"]["progress"] = {**progress, "iteration": iteration}
            directive = channel.read_directive()
        return _Directive(directive.get("action", rules.default_action), directive.get("reason"))

    async def _commit_or_record(self) -> None:
        """Commits the work or, under `--no-commit`, records it as the prompt's leftovers."""
        await (shielded(self._commit()) if self._context.options.commit else self._leftovers.note())

    async def _commit(self) -> None:
        made: dict[Path, Committed] = {}
        for name in self._targets:
            await self._commit_in(name, made)
        self._leftovers.own = {}

    async def _commit_in(self, name: str, by_checkout: dict[Path, Committed]) -> None:
        """Commits the prompt's work in one target, and warns of any file that the commit leaves out.

        Targets in one checkout share its commit.
        """
        try:
            git = self._workspace.checkout(name)
            before = self._workspace.baselines[str(git.folder)]
            leftovers = self._leftovers.of_other_prompts[str(git.folder)]
            work = await find_prompt_work(git, before, leftovers)
            made = by_checkout.get(git.folder) or await self._context.area.commit(git, work, self._prompt)
            by_checkout[git.folder] = made
        except (Fault, KeyError, SpwnError) as error:
            why = "git could not read it before the prompt" if isinstance(error, KeyError) else error
            raise SpwnError("commit-failed", f"the work is in {name}, but not committed: {why}") from None
        if made.head != before.head:
            self._commits[name] = made.head
        if left_out := sorted({*work.shared, *made.held_back, *self._leftovers.taken_over & before.dirty.keys()}):
            self.entry["left_out"] = sorted({*self.entry.get("left_out", []), *left_out})
            because = "they hold work that was uncommitted before the prompt, or look like secrets"
            self._context.principal.log(
                "warn", f"left out of the commit in {name}, as {because}: {', '.join(left_out)}"
            )

    async def _complete(self) -> None:
        """Records the prompt as completed, with its commits or the reason that it has none."""
        commits = [f"{name}={commit}" if len(self._targets) > 1 else commit for name, commit in self._commits.items()]
        is_uncommitted = not self._context.options.commit or "left_out" in self.entry
        why_none = "no_commit" if is_uncommitted else "no_changes"
        commit_info = ",".join(commits) or (why_none if self._attempts else "no_session")

        def record() -> None:
            self._context.records.log_progress(self._prompt.id, commit_info)
            self._save()

        self.entry |= {"status": "completed", "commit_info": commit_info}
        await shielded(asyncio.to_thread(record))

    async def _fail(self, error: BaseException) -> None:
        """Records the prompt as failed or stopped, with the files that it leaves uncommitted."""
        if self.entry["status"] == "completed":
            return
        failure = None if isinstance(error, asyncio.CancelledError) else error
        status = _STATUSES.get(getattr(failure, "code", ""), "failed") if failure else "stopped"
        self.entry |= {"status": status, "reason": str(failure) if failure else None}
        for attempt in self._attempts[-1:]:
            attempt.status = "failed" if attempt.status == "running" else attempt.status
        with contextlib.suppress(SpwnError):
            await self._leftovers.note()
        if status not in ("verifier_fault", "stopped"):
            await asyncio.to_thread(self._context.records.log_progress, self._prompt.id, None)
        await asyncio.to_thread(self._save)

    def _save(self) -> None:
        """Brings `entry` up to date and writes it to `state.json`, which blocks."""
        attempts = [attempt_json(attempt) for attempt in self._attempts]
        if report := next((each.report for each in reversed(self._attempts) if each.report), None):
            self.entry["last_verifier"] = report_json(report)
        self.entry |= {"last_attempt": len(attempts), "attempts": attempts, "uncommitted": self._leftovers.own}
        if self.steering.messages:
            self.entry["steers"] = list(map(self._context.principal.env.mask, self.steering.messages))
        is_running = self.entry["status"] == "running"
        self.entry["dirty_before"] = {top: each.dirty for top, each in self._workspace.baselines.items() if is_running}
        self._context.records.save(self._prompt.id, self.entry)
