"""One prompt of a packet that is being run: from its baseline, through the loop, to its commit and its record."""

import asyncio
import contextlib
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from spwn.checks.contract import Glob, Place
from spwn.checks.loop import Attempt, Loop
from spwn.checks.report import Fault, Report, in_brief
from spwn.checks.verifier import note_baselines, verify
from spwn.checks.workspace import Workspace, stamp
from spwn.errors import SpwnError
from spwn.git.command import Git
from spwn.packets import control
from spwn.packets.committing import commit_own
from spwn.packets.manifest import MOST_ITERATIONS, AgentControl
from spwn.packets.packet import Packet
from spwn.packets.prompts import Prompt
from spwn.packets.records import Records, attempt_json, report_json
from spwn.packets.selection import Orders
from spwn.packets.worker import PromptWorker, repair_instructions, still_unmet
from spwn.sessions.manager import Sessions
from spwn.sessions.sponsor import Sponsor
from spwn.waiting import to_the_end

_STATUSES = {"verify": "verification_failed", "check-fault": "verifier_fault", "commit-failed": "commit_failed"}


@dataclass(frozen=True)
class Job:
    """What all of one run's prompts share."""

    packet: Packet
    orders: Orders
    records: Records
    sponsor: Sponsor
    sessions: Sessions
    git: Git
    emit: Callable[..., None]

    async def is_complete(self) -> Report:
        """By `completion_verify`."""
        first = next(iter(self.packet.manifest.repos), "packet")
        report = await verify(self.packet.completion, workspace_of(self.packet, first, self.git, self.sponsor))
        if report.faults:
            raise SpwnError("check-fault", f"completion_verify could not run: {in_brief(report.faults)}")
        return report


def workspace_of(packet: Packet, repo: str, git: Git, sponsor: Sponsor) -> Workspace:
    folders = packet.manifest.folders
    return Workspace(replace(git, folder=folders[repo]), sponsor.env, folders, repo)


class PromptRun:
    def __init__(self, job: Job, prompt: Prompt) -> None:
        self.finishes_the_packet = False
        self.entry: dict[str, Any] = {"status": "running", "run_id": job.sponsor.run_id, "reason": None}
        self._job = job
        self._prompt = prompt
        self._targets = job.packet.targets_of(prompt)
        self._workspace = workspace_of(job.packet, self._targets[0], job.git, job.sponsor)
        self._left: dict[str, dict[str, str]] = job.records.prompts.get(prompt.id, {}).get("uncommitted") or {}
        """What its own attempts have left uncommitted, by checkout and path, so that it is not taken for a person's."""
        self._attempts: list[Attempt] = []
        self._commits: dict[str, str] = {}

    async def run(self) -> None:
        """Raises if the prompt is not completed."""
        job, prompt = self._job, self._prompt
        try:
            await self._note_baselines()
            if await self._needs_no_session():
                return await self._complete("no_session")
            if job.packet.control:
                await self._iterate(job.packet.control)
            else:
                await self._work(prompt.body, job.sponsor)
            commits = [
                f"{name}={commit}" if len(self._targets) > 1 else commit for name, commit in self._commits.items()
            ]
            await self._complete(",".join(commits) or ("no_changes" if job.orders.commit else "no_commit"))
        except BaseException as error:
            await to_the_end(self._fail(error))
            raise

    async def _note_baselines(self) -> None:
        self._workspace.baselines.clear()
        for repo in self._targets:
            await self._workspace.note_baseline(repo)
        await note_baselines(self._prompt.contract, self._workspace)
        for top, baseline in self._workspace.baselines.items():
            own = self._left.get(top, {})
            baseline.dirty = {path: found for path, found in baseline.dirty.items() if own.get(path) != found}

    async def _needs_no_session(self) -> bool:
        job, contract = self._job, self._prompt.contract
        is_wanted = job.orders.remaining if job.orders.verify_first is None else job.orders.verify_first
        cannot_tell = contract.is_empty or contract.changed_paths_only is not None or job.packet.control
        if not is_wanted or cannot_tell or job.packet.agent_owned or job.orders.repair:
            return False
        if await self._workspace.has_changed() or any(self._is_dirty(entry) for _, entry in contract.entries()):
            return False
        report = await verify(contract, self._workspace)
        if report.faults:
            raise SpwnError("check-fault", f"a check could not run: {in_brief(report.faults)}")
        if report.ok:
            self.entry |= {"session_ran": False, "source": "preflight_verify", "last_verifier": report_json(report)}
        return report.ok

    def _is_dirty(self, entry: object) -> bool:
        from wcmatch import glob

        if not isinstance(entry, Place):
            return False
        repo, path = self._workspace.locate(entry.repo, entry.path)
        pattern = posixpath.normpath(path if isinstance(entry, Glob) else glob.escape(path))
        named = posixpath.join(glob.escape(str(self._workspace.folder(repo))), pattern).removesuffix("/.")
        dirty = [f"{top}/{path}" for top, baseline in self._workspace.baselines.items() for path in baseline.dirty]
        return bool(glob.globfilter(dirty, [named, f"{named}/**"], flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB))

    async def _work(self, text: str, sponsor: Sponsor, channel: control.Channel | None = None) -> None:
        job, attempts = self._job, [Attempt()]
        if job.orders.repair and not self._attempts:
            report = job.records.last_report(self._prompt.id) or await verify(self._prompt.contract, self._workspace)
            attempts[0].mode, text = "repair", text + repair_instructions(report, None)

        async def on_new_attempt() -> None:
            if channel:
                channel.discard_directive()
            if len(attempts) > 1:
                await self._note_what_is_left()
                await asyncio.to_thread(job.records.log_progress, self._prompt.id, None)
            self._attempts.append(attempts[-1])
            job.emit("attempt_started", self._prompt.id, attempt=len(attempts), mode=attempts[-1].mode)
            await asyncio.to_thread(self._save)

        worker = PromptWorker(
            job.packet, self._prompt, self._workspace, job.sessions, sponsor, text, attempts, on_new_attempt
        )
        await on_new_attempt()
        repeats = MOST_ITERATIONS if job.packet.agent_owned else None
        await Loop(self._prompt.recovery, attempts, sponsor.log, trusts_a_pass=not channel, repeats=repeats).run(worker)
        await to_the_end(self._commit()) if job.orders.commit else await self._note_what_is_left()

    async def _iterate(self, rules: AgentControl) -> None:
        sponsor, unmet = self._job.sponsor, ""
        for iteration in range(1, rules.max_iterations + 1):
            told = control.INSTRUCTIONS.format(
                iteration=iteration, most=rules.max_iterations, default=rules.default_action
            )
            with control.Channel.opened() as channel:
                about = {"iteration": iteration, "channel": str(channel.folder)}
                self.entry["agent_control"] = {**self.entry.get("agent_control", {}), **about}
                try:
                    env = sponsor.env.with_variables(channel.variables(sponsor.env.get("PATH")))
                    await self._work(self._prompt.body + unmet + told, replace(sponsor, env=env), channel)
                finally:
                    if progress := channel.read("progress"):
                        self.entry["agent_control"]["progress"] = {**progress, "iteration": iteration}
                directive = channel.read("directive")
            action, reason = directive.get("action", rules.default_action), directive.get("reason")
            sponsor.log("info", f"iteration {iteration}: {action}{f' ({reason})' if reason else ''}")
            if action == "blocked":
                raise SpwnError("agent-error", f"the agent says that it is blocked: {reason}")
            report = await self._job.is_complete() if action == "finish" else None
            self.finishes_the_packet = bool(report and report.ok)
            if action == "continue" or self.finishes_the_packet:
                return
            unmet = still_unmet(report) if report else ""
            await self._note_baselines()
        raise SpwnError("agent-error", f"it is not done after {rules.max_iterations} iterations (max_iterations)")

    async def _commit(self) -> None:
        sign = self._job.sessions.shared.settings.current.sign_commits
        for name in self._targets:
            try:
                git = self._workspace.checkout(name)
                made = await commit_own(git, self._workspace.baselines[str(git.folder)], self._prompt.commit, sign=sign)
            except (Fault, KeyError, SpwnError) as error:
                why = "git could not read it before the prompt" if isinstance(error, KeyError) else error
                raise SpwnError("commit-failed", f"the work is in {name}, but not committed: {why}") from None
            if made.commit:
                self._commits[name] = made.commit
            if made.left_out:
                self.entry["left_out"] = sorted({*self.entry.get("left_out", []), *made.left_out})
                because = "they hold work that was uncommitted before the prompt, or look like secrets"
                self._job.sponsor.log(
                    "warn", f"left out of the commit in {name}, as {because}: {', '.join(made.left_out)}"
                )
        self._left = {}

    async def _note_what_is_left(self) -> None:
        for git in self._workspace.checkouts():
            top, changed = str(git.folder), await self._workspace.changed_paths(git)
            others = self._workspace.baselines[top].dirty
            self._left[top] = {path: stamp(git.folder / path) for path in changed if path not in others}

    async def _complete(self, suffix: str) -> None:
        def record() -> None:
            self._job.records.log_progress(self._prompt.id, suffix)
            self._save()

        self.entry |= {"status": "completed", "commit_info": suffix}
        await to_the_end(asyncio.to_thread(record))

    async def _fail(self, error: BaseException) -> None:
        if self.entry["status"] == "completed":
            return
        failure = None if isinstance(error, asyncio.CancelledError) else error
        status = _STATUSES.get(getattr(failure, "code", ""), "failed") if failure else "stopped"
        self.entry |= {"status": status, "reason": failure and str(failure)}
        for attempt in self._attempts[-1:]:
            attempt.status = "failed" if attempt.status == "running" else attempt.status
        with contextlib.suppress(SpwnError):
            await self._note_what_is_left()
        if status not in ("verifier_fault", "stopped"):
            await asyncio.to_thread(self._job.records.log_progress, self._prompt.id, None)
        await asyncio.to_thread(self._save)

    def _save(self) -> None:
        attempts = [attempt_json(attempt) for attempt in self._attempts]
        if report := next((each.report for each in reversed(self._attempts) if each.report), None):
            self.entry["last_verifier"] = report_json(report)
        self.entry |= {"last_attempt": len(attempts), "attempts": attempts, "uncommitted": self._left}
        self._job.records.save(self._prompt.id, self.entry)
