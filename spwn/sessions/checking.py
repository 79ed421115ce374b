"""A checked turn: the correction loop, with each correction a follow-up in the same conversation.

It is all one turn, whose row holds the loop's progress. So keys, blocking and restarts work as for any other turn.
"""

import asyncio
from collections.abc import Coroutine
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import Field

from spwn.checks import answers
from spwn.checks.commands import put_back
from spwn.checks.contract import Contract
from spwn.checks.loop import Attempt, Loop, Mode
from spwn.checks.recovery import Recovery
from spwn.checks.report import Item, Report, for_the_agent
from spwn.checks.verifier import note_baselines, verify
from spwn.checks.workspace import Baseline, Workspace
from spwn.core.errors import SpwnError
from spwn.sessions.demands import Checks
from spwn.sessions.desk import FAULTS_OF_THE_DISK, Desk

if TYPE_CHECKING:
    from spwn.sessions.turn import Turn

T = TypeVar("T")


class Progress(Checks):
    attempts: list[Attempt] = Field(default_factory=list)
    baselines: dict[str, Baseline] = Field(default_factory=dict)
    answer: list[Any] = Field(default_factory=list)
    """The last value that fitted, if there has been one. It may well be null."""


class _LetGo(Exception):
    """The run has been stopped. Its sessions are left alone, but nothing more is begun for it."""


class Checking:
    def __init__(self, turn: "Turn", desk: Desk) -> None:
        self._turn = turn
        self._row = turn.row
        self._progress = progress = Progress.model_validate(turn.row.checks)
        self._contract = Contract.model_validate(progress.verify or {})
        git = replace(desk.shared.git(turn.principal), folder=Path(desk.row.cwd))
        self._workspace = Workspace(git, turn.principal.env, baselines=progress.baselines)
        self._log = lambda level, text: turn.principal.log(level, f"session {desk.row.id[:8]}: {text}")

    async def see_through(self) -> bool:
        """False if it has been left for whoever next waits for it, as a turn that a restart cut off is."""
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
                await self._turn.wrap_up()
            elif any(command.regenerates for command in self._contract.commands):
                await self._turn.commit()
        except _LetGo:
            return False
        except SpwnError as error:
            was_answered = any(attempt.report and not attempt.error for attempt in progress.attempts)
            if error.code == "check-fault" or (was_answered if row.again else error.code in FAULTS_OF_THE_DISK):
                row.again = "check"
            raise SpwnError(
                error.code, error.message, **{**error.details, **outcome(progress), "text": row.text}
            ) from None
        finally:
            self._note_progress()
        row.again = None
        return True

    async def work(self) -> SpwnError | None:
        failure = None
        try:
            await self._turn.hear_and_wrap_up()
        except SpwnError as error:
            failure = error
        if not (failure and failure.code == "budget"):  # which interrupts the turn, and is the better reason
            self._require_leave_to_go_on()
        return failure

    async def judge(self) -> Report:
        report = await self._unless_halted(verify(self._contract, self._workspace))
        if (schema := self._progress.answer_schema) is not None:
            report.items.append(await asyncio.to_thread(self._judge_answer, schema))
        return report

    async def has_changed_anything(self) -> bool:
        return await self._workspace.has_changed()

    async def prepare_to_resume(self) -> None:
        await self._save()

    async def prepare(self, mode: Mode, last: Attempt, after_seconds: float) -> None:
        if mode == "repair":
            self._row.prompt = self._correction(last)
        self._row.phase = "queued"
        await self._save()
        await self._unless_halted(asyncio.sleep(after_seconds))

    def _judge_answer(self, schema: dict[str, Any]) -> Item:
        """After a repair of something else, an answer that the agent does not give again stands."""
        if self._row.phase != "answered":  # what a turn had said when it was cut off is no answer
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
        task = asyncio.ensure_future(work)
        try:
            halts = filter(None, (self._turn.halted, self._turn.principal.stopped))
            await asyncio.wait([task, *halts], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
            self._require_leave_to_go_on()
            return task.result()
        finally:
            task.cancel()
            await asyncio.wait([task])

    def _require_leave_to_go_on(self) -> None:
        if self._row.interrupted or self._turn.halted.done():
            raise SpwnError("agent-error", "the turn was interrupted before its work had passed its checks")
        if (stopped := self._turn.principal.stopped) and stopped.done():
            raise _LetGo

    def _note_progress(self) -> None:
        self._row.checks = self._progress.model_dump()

    async def _save(self) -> None:
        self._note_progress()
        self._row.again = None
        await self._turn.save()


def outcome(progress: Progress) -> dict[str, object]:
    """What a checked turn's result, or its error, gains."""
    report = next((each.report for each in reversed(progress.attempts) if each.report), None)
    found: dict[str, object] = {"attempts": [attempt.to_json() for attempt in progress.attempts]}
    if progress.answer_schema is not None:
        found["value"] = progress.answer[0] if progress.answer else None
    return {**found, "report": report and report.to_json()}
