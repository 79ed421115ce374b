"""Runs a checked turn through the correction loop. Each correction is a follow-up in the same conversation.

It is all one turn, whose row holds the loop's progress. So keys, blocking and restarts work as for any other turn.
"""

import asyncio
import contextlib
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from pydantic import Field

from spwn.checks import answers
from spwn.checks.commands import put_back
from spwn.checks.contract import Contract, PathEntry
from spwn.checks.loop import Attempt, Loop, Mode
from spwn.checks.recovery import Recovery
from spwn.checks.report import Item, Report, for_the_agent
from spwn.checks.results import Checked
from spwn.checks.verifier import note_baselines, verify
from spwn.checks.workspace import Baseline, Workspace
from spwn.core.errors import STORAGE_FAILURES, SpwnError
from spwn.core.globs import before_any_wildcard
from spwn.core.threads import in_thread
from spwn.sessions.checks import Checks
from spwn.sessions.egress import about_refusals
from spwn.sessions.principal import Principal
from spwn.sessions.sites import Visit
from spwn.sessions.worktree import Worktree
from spwn.store.sessions import TurnRow

T = TypeVar("T")


class CheckedTurn(Protocol):
    """What the loop needs of the `Turn` that it drives."""

    row: TurnRow
    principal: Principal
    interruption: asyncio.Future[None]

    async def prompt_and_commit(self) -> None: ...

    async def commit_and_run_hooks(self) -> None: ...

    async def commit(self) -> None: ...

    async def save(self) -> None: ...


class Progress(Checks):
    """What `TurnRow.checks` holds: the checks that were asked for, and how far the loop has come."""

    attempts: list[Attempt] = Field(default_factory=list)
    baselines: dict[str, Baseline] = Field(default_factory=dict)
    answer: list[Any] = Field(default_factory=list)
    """The last value that fitted the schema, as a list of one, since the value may be null. Empty if there is none."""

    def outcome(self) -> Checked:
        """Returns the fields that a checked turn's result, or its error, gains."""
        report = next((each.report for each in reversed(self.attempts) if each.report), None)
        found: Checked = {"attempts": [attempt.to_json() for attempt in self.attempts]}
        if self.answer_schema is not None:
            found["value"] = self.answer[0] if self.answer else None
        return {**found, "report": report.to_json() if report else None}


class _RunStopped(Exception):
    """The turn's run has been stopped, so no further attempt or check is begun."""


class Verification:
    def __init__(self, turn: CheckedTurn, worktree: Worktree, visit: Visit) -> None:
        self._refused_hosts = visit.refused_hosts
        self._visit = visit
        self._turn = turn
        self._worktree = worktree
        self._row = turn.row
        self._principal = turn.principal
        self._progress = progress = Progress.model_validate(turn.row.checks)
        self._contract = Contract.model_validate(progress.verify or {})
        git_here = (lambda top: replace(visit.git, folder=top)) if visit.away else None
        self._workspace = Workspace(
            worktree.git_for_checks(visit), visit.env, baselines=progress.baselines, git_at=git_here
        )

    async def run(self) -> bool:
        """Returns True once the work has passed, or False if the run was stopped first. Any other end raises."""
        row, progress = self._row, self._progress
        try:
            put_back(self._contract, self._workspace)
            if not progress.attempts:
                await note_baselines(self._contract, self._workspace)
                progress.attempts.append(Attempt())
                if progress.answer_schema is not None and row.phase == "queued":
                    row.prompt += answers.request_for(progress.answer_schema)
                self._note_progress()
            await Loop(Recovery.model_validate(progress.recovery or {}), progress.attempts, self._log).run(self)
            if row.phase != "answered":  # the agent failed, but only after it had done the work
                await self._turn.commit_and_run_hooks()
            elif any(command.regenerates for command in self._contract.commands):
                await self._turn.commit()
        except _RunStopped:
            return False
        except SpwnError as error:
            was_answered = any(attempt.report and not attempt.error for attempt in progress.attempts)
            if error.code == "check-fault" or (was_answered if row.again else error.code in STORAGE_FAILURES):
                row.again = "check"
            details = {**error.details, **progress.outcome(), "text": row.text}
            raise SpwnError(error.code, error.message, **details) from None
        finally:
            self._note_progress()
        row.again = None
        return True

    async def work(self) -> SpwnError | None:
        failure = None
        try:
            await self._turn.prompt_and_commit()
        except SpwnError as error:
            failure = error
        # A spent budget also interrupts the turn, and is the more useful error.
        if not (failure and failure.code == "budget"):
            self._raise_if_halted()
        return failure

    async def judge(self) -> Report:
        self._refused_hosts.clear()
        report = await self._unless_halted(self._verify())
        for item in (each for each in report.items if each.command and not each.ok):
            item.details += about_refusals(self._refused_hosts)
        if self._row.held_back:
            advice = "your change to it holds a secret, so it cannot be committed: read the secret from the environment"
            half_done = (await self._worktree.uncommitted(self._principal)).half_done
            report.items += [Item(kind="held_back", path=path, ok=False, details=advice) for path in half_done]
        if (schema := self._progress.answer_schema) is not None:
            report.items.append(await in_thread(self, self._judge_answer, schema))
        return report

    async def has_changed_anything(self) -> bool:
        return await self._workspace.has_changed()

    async def prepare_to_resume(self) -> None:
        await self._save()

    async def prepare(self, mode: Mode, last: Attempt, after_seconds: float) -> None:
        if mode == "repair":
            self._row.prompt, self._row.is_command = self._correction(last), False
        self._row.phase = "queued"
        await self._save()
        await self._unless_halted(asyncio.sleep(after_seconds))

    async def _verify(self) -> Report:
        """Evaluates the contract.

        Commands run on the session's node, if it has one, and files are fetched to be read here.
        """
        contract, visit, site = self._contract, self._visit, self._worktree.site
        if not visit.away:
            return await verify(contract, self._workspace)
        folder = self._worktree.folder.relative_to(self._worktree.path)
        visit.away.want(
            str(folder / (each.repo or "") / name) for each in contract.commands for name in each.regenerates
        )
        read = [
            before_any_wildcard(str(folder / (each.repo or "") / each.path))
            for _, each in contract.entries()
            if isinstance(each, PathEntry)
        ]
        async with (
            site.sharing(self._principal, read) if read else contextlib.nullcontext(),
            visit.slot() if contract.commands else contextlib.nullcontext(),
        ):
            return await verify(contract, self._workspace)

    def _judge_answer(self, schema: dict[str, Any]) -> Item:
        """Checks the reply against the schema. After a repair, an earlier answer stands unless there is a new one."""
        if self._row.phase != "answered":  # a reply that was cut off is no answer
            return Item(kind="schema", ok=False, details="the turn ended before the answer")
        found = answers.find(self._row.text or "", schema)
        if found:
            self._progress.answer = [] if found.mismatch else [found.value]
        why = (found and found.mismatch) or "the reply holds no JSON"
        return Item(kind="schema", ok=bool(self._progress.answer), details="it fits" if self._progress.answer else why)

    def _correction(self, last: Attempt) -> str:
        assert last.report
        parts = [f"Your last turn failed: {last.error}"] if last.error else []
        parts += [
            "These checks on your work fail. Fix what they name, and nothing else.",
            for_the_agent(last.report.failures),
        ]
        if self._progress.answer_schema is not None:
            parts.append("End your reply with your whole answer again, as JSON in a code fence.")
        return "\n\n".join(parts)

    async def _unless_halted(self, work: Coroutine[Any, Any, T]) -> T:
        """Does `work`, and cancels it if the turn is interrupted or its run is stopped."""
        task = asyncio.ensure_future(work)
        try:
            halts = filter(None, (self._turn.interruption, self._principal.stopped))
            await asyncio.wait([task, *halts], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
            self._raise_if_halted()
            return task.result()
        finally:
            task.cancel()
            await asyncio.wait([task])

    def _raise_if_halted(self) -> None:
        if self._row.interrupted or self._turn.interruption.done():
            raise SpwnError("agent-error", "the turn was interrupted before its work had passed its checks")
        if self._principal.is_stopped:
            raise _RunStopped

    def _note_progress(self) -> None:
        self._row.checks = self._progress.model_dump()

    async def _save(self) -> None:
        self._note_progress()
        self._row.again = None
        await self._turn.save()

    def _log(self, level: str, text: str) -> None:
        self._principal.log(level, f"session {self._row.session[:8]}: {text}")
