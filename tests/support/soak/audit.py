"""Compares what was asked for with what was done, once the work has settled. A difference is an `AssertionError`."""

import collections
import contextlib
import math
import re
import sqlite3

from tests.support.mock_model import TOKENS_IN, TOKENS_OUT
from tests.support.project import wait_until
from tests.support.soak.person import PER_TALLY, receipt_of

A_REQUEST = TOKENS_IN + TOKENS_OUT


def tokens_charged(person):
    return sum(row["tokens"] or 0 for row in person.request("GET", "/usage"))


def requests_not_charged(person):
    return math.ceil(len(person.outside.model.requests) - tokens_charged(person) / A_REQUEST)


def read_store(spwn, query):
    with contextlib.closing(sqlite3.connect(f"{(spwn.home / 'spwn.db').as_uri()}?mode=ro", uri=True)) as store:
        return store.execute(query).fetchall()


class Audit:
    """Each `check` reads the runs since the last one, as `gc` may have removed the earlier."""

    def __init__(self, person, faults):
        self._person, self._spwn, self._outside, self._faults = person, person.spwn, person.outside, faults
        self._events_checked = self._jobs_checked = 0
        self.figures = collections.Counter()

    def check(self):
        jobs = range(self._jobs_checked, self._person.jobs)
        runs = {int(run["id"]): run for run in self._runs_of("job")}
        self._no_event_was_lost()
        self._each_job_ran_once_and_has_its_answer(jobs, runs)
        self._each_job_landed_and_no_flaw_did()
        self._no_prompt_was_paid_for_twice(jobs, runs)
        self._each_request_was_charged_once()
        self._each_item_was_notified()
        self._events_checked, self._jobs_checked = self._person.events, self._person.jobs

    def _runs_of(self, workflow):
        return self._person.request("GET", "/runs", workflow=workflow)

    def _no_event_was_lost(self):
        tallies = sorted((int(run["id"]), run["result"]) for run in self._runs_of("tally"))
        counted = [number for _, numbers in tallies for number in numbers if number >= self._events_checked]
        assert counted == list(range(self._events_checked, self._person.events)), tallies
        state = self._person.request("GET", "/state", workflow="poller")
        assert state == {"newest": self._person.events}, state

    def _each_job_ran_once_and_has_its_answer(self, jobs, runs):
        receipts = {job: run["result"]["receipt"] for job, run in runs.items() if job in jobs}
        assert receipts == {job: receipt_of(job) for job in jobs}, receipts
        children = sorted(int(run["inputs"]["job"]) for run in self._runs_of("work"))
        assert [job for job in children if job in jobs] == list(jobs), children

    def _each_job_landed_and_no_flaw_did(self):
        spwn = self._spwn
        landed = {int(file.name): file.read_text() for file in spwn.dir.glob("jobs/*")}
        assert sorted(landed) == list(range(self._person.jobs)), sorted(landed)
        assert all(text.startswith("briefed\nanswered\n") for text in landed.values()), landed
        assert not (changes := spwn.git("status", "--porcelain")), changes
        tips = spwn.git("reflog", "--format=%H", "main").split()[:-1]
        for tip in tips[: len(tips) - self.figures["moves of the base"]]:
            assert not spwn.git("ls-tree", tip, "flaws"), f"the base was moved to {tip}, which fails its checks"
        self.figures["moves of the base"] = len(tips)

    def _no_prompt_was_paid_for_twice(self, jobs, runs):
        for job in jobs:
            heard = self._outside.heard[job]
            assert len(heard) == 1 and min(heard.values()) >= 1, f"job {job} had these sessions and prompts: {heard}"
            if repeats := sum(heard.values()) - 1:
                [child] = (run for run in self._runs_of("work") if run["inputs"]["job"] == str(job))
                # A kill can lose the last lines of a log, and a result has only the last turn's retries.
                retries = runs[job]["result"]["retries"] + str(self._spwn.log(child["ref"])).count("(retry)")
                assert repeats <= retries, f"job {job} was prompted {repeats} more times, for {retries} failures"
                self.figures["prompts sent again to an agent that had failed"] += repeats

    def _each_request_was_charged_once(self):
        """Each job has had one request answered in full. Any other may have been cut off, and charged in part."""
        served, charged = len(self._outside.model.requests), tokens_charged(self._person) / A_REQUEST
        least = self._person.jobs - self._faults.charges_in_doubt
        assert least <= charged <= served, f"{charged} requests were charged, of {served}, for {self._person.jobs} jobs"
        self.figures["model requests"], self.figures["requests charged"] = served, round(charged)

    def _each_item_was_notified(self):
        """A notification is repeated only if the server was killed between the sending and its record."""
        person, messages = self._person, self._outside.service.messages
        items = person.items_seen | {id for (id,) in read_store(self._spwn, "SELECT id FROM inbox")}

        def notified():
            return collections.Counter(re.findall(r"(?:spwn reply|Item) (\w+) ", each)[-1] for each in messages[:])

        with contextlib.suppress(AssertionError):
            wait_until(lambda: items <= set(notified()), person.patience)
        told, texts = notified(), set(self._outside.service.first_lines)
        assert items <= set(told), f"nobody was told of the items {items - set(told)}"
        expected = {f"What is the receipt of job {job}?" for job in range(person.jobs)}
        expected |= {f"Tally {tally} is closed." for tally in range(person.events // PER_TALLY)}
        assert expected <= texts, f"nobody was told: {expected - texts}"
        repeats = told.total() - len(told)
        assert repeats <= self._faults.counts["the server killed"], told.most_common(repeats)
        self.figures["items notified"], self.figures["notifications repeated"] = len(told), repeats
