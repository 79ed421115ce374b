"""What the correction loop decides after each attempt."""

import asyncio

import pytest

from spwn.checks.loop import Attempt, Loop
from spwn.checks.recovery import Failure, Recovery
from spwn.checks.report import Item, Report
from spwn.core.errors import SpwnError

PASSES = Report(items=[Item(kind="files_exist")])
FAILS = Report(items=[Item(kind="files_exist", ok=False)])
MISFITS = Report(items=[Item(kind="schema", ok=False)])
FAULTS = Report(items=[Item(kind="commands", ok=False, fault=True)])
UNCHECKED = Report()

BROKE = SpwnError("agent-error", "it broke")
DIED = SpwnError("agent-exited", "it died")
GUARDED = SpwnError("agent-error", "a guardrail stopped it")
DENIED = SpwnError("agent-error", "no", failure=Failure.of_class("approval_denied")._asdict())
LIMITED = SpwnError("usage-limit", "until noon", resetsAt=1)


class FakeWorker:
    """It plays one (error, report) for each turn, and repeats the last."""

    def __init__(self, turns, changes_files=False):
        self.turns, self.changes_files = list(turns), changes_files
        self.prepared, self.delays = [], []

    async def work(self):
        error, self.report = self.turns.pop(0) if len(self.turns) > 1 else self.turns[0]
        return error

    async def judge(self):
        return self.report

    async def has_changed_anything(self):
        return self.changes_files

    async def prepare_to_resume(self):
        self.prepared.append("resume")

    async def prepare(self, mode, last, after_seconds):
        self.prepared.append(mode)
        self.delays.append(after_seconds)


def decisions(worker, recovery=None, attempts=None, **options):
    """What the worker was told to do, and then "done" or the error's code."""
    settings = Recovery.model_validate({"retry": {"max_attempts": 1}, **(recovery or {})})
    try:
        asyncio.run(Loop(settings, attempts or [Attempt()], lambda *_: None, **options).run(worker))
    except SpwnError as error:
        return " ".join([*worker.prepared, error.code])
    return " ".join([*worker.prepared, "done"])


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([(None, PASSES)], "done"),
        ([(None, FAILS), (None, PASSES)], "repair done"),
        ([(None, FAILS)], "repair repair verify"),
        ([(None, MISFITS)], "repair repair schema"),
        ([(None, FAULTS)], "check-fault"),
        ([(BROKE, FAILS), (None, PASSES)], "retry done"),
        ([(BROKE, FAILS)], "retry agent-error"),
        ([(BROKE, UNCHECKED)], "retry agent-error"),
        ([(BROKE, PASSES)], "done"),
        ([(DENIED, PASSES)], "agent-error"),
        ([(GUARDED, FAILS)], "agent-error"),
        ([(DIED, FAILS)], "resume resume retry resume resume agent-exited"),
        ([(SpwnError("budget", "spent"), PASSES)], "budget"),
        ([(LIMITED, FAILS), (BROKE, FAILS), (None, PASSES)], "retry retry done"),
    ],
)
def test_each_outcome_leads_to_its_next_step(turns, expected):
    assert decisions(FakeWorker(turns)) == expected


@pytest.mark.parametrize(
    ("error", "switch", "when_on", "when_off"),
    [
        (None, "enabled", "repair done", "verify"),
        (None, "trigger_on_nominal_success_with_failed_verifier", "repair done", "verify"),
        (GUARDED, "trigger_on_provider_failure_with_workspace_changes", "repair done", "agent-error"),
        (BROKE, "trigger_on_retry_exhaustion_with_workspace_changes", "repair done", "agent-error"),
    ],
)
def test_each_switch_turns_off_its_own_kind_of_repair(error, switch, when_on, when_off):
    for is_on, expected in ((True, when_on), (False, when_off)):
        worker = FakeWorker([(error, FAILS), (None, PASSES)], changes_files=True)
        assert decisions(worker, {"retry": {"max_attempts": 0}, "repair": {switch: is_on}}) == expected


def test_a_pass_that_is_not_trusted_does_not_excuse_a_failure():
    assert decisions(FakeWorker([(BROKE, PASSES)]), trusts_a_pass=False) == "agent-error"


def test_an_agent_that_owns_completion_repeats_in_place_of_repairs():
    assert decisions(FakeWorker([(None, FAILS)]), repeats=1) == "agent_owned_repeat verify"


def test_a_loop_that_is_taken_up_again_keeps_what_it_has_spent():
    attempts = [Attempt(status="verification_failed"), Attempt(attempt=2, mode="repair")]
    assert decisions(FakeWorker([(None, FAILS)]), attempts=attempts) == "repair verify"


def test_only_retries_wait_and_each_attempt_is_recorded():
    worker, attempts = FakeWorker([(BROKE, FAILS), (None, FAILS), (BROKE, FAILS), (None, PASSES)]), [Attempt()]
    assert decisions(worker, {"retry": {"jitter": False}}, attempts) == "retry repair retry done"
    assert worker.delays == [1, 0, 2]
    assert [each.status for each in attempts] == ["failed", "verification_failed", "failed", "completed"]
