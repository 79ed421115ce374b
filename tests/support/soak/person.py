"""Who sets the project up, gives it work and sees to its inbox. They send again whatever was not acknowledged."""

import collections
import contextlib
import os
import re
import shutil
import time
from pathlib import Path
from unittest import mock

from spwn.client.transport import Transport
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from tests.support.confining import confine_the_simulated_agent
from tests.support.project import wait_until

PROJECT = Path(__file__).with_name("project")
PER_TALLY = 20
KEPT_ALIVE = ("poller", "janitor", "queue")
MEND = "test ! -e flaws || { git rm -qrf flaws; git commit -qm 'Mend the flaw'; }"
METERED = 'confine.key = "ANTHROPIC_API_KEY"\nconfine.url = "ANTHROPIC_BASE_URL"\nconfine.api = "anthropic"\n'
_SECONDS_BETWEEN_OFFERS, _LONGEST_DELAY_SECONDS = 30, 6


def receipt_of(job):
    return f"receipt-{job}"


class Person:
    """`patience` is the seconds that they wait for anything, and `pause` those between two events."""

    def __init__(self, spwn, outside, *, patience, pause):
        self.spwn, self.outside, self.patience, self._pause = spwn, outside, patience, pause
        self.events = self.jobs = 0
        self.items_seen, self.chores = set(), collections.Counter()
        self._next_offers, self._restarting_since = {}, {}
        self._transport = Transport(Home(spwn.home), str(spwn.dir))

    def install(self):
        spwn, outside = self.spwn, self.outside
        shutil.copytree(PROJECT, spwn.dir / ".spwn")
        (spwn.home / "cache").unlink()  # `spwn gc` would empty one that others share
        spwn.env |= {
            "GITHUB_API_URL": outside.github.url,
            "GITHUB_TOKEN": outside.github.token,
            "ANTHROPIC_BASE_URL": outside.model.url,
            "ANTHROPIC_API_KEY": "dummy-key-of-the-soak",
            "SPWN_SIMULATED_SCRIPT": str(PROJECT / "simulated.toml"),
        }
        definition = confine_the_simulated_agent(spwn)
        definition.write_text(definition.read_text() + METERED)
        self._configure(keep_runs_days=30)
        spwn("new", "queue", "--example", "merge-queue"), spwn("allow")
        for name in KEPT_ALIVE:
            spwn("autostart", name)

    def work(self, rounds=1):
        for _ in range(rounds):
            wait_until(self.try_the_next_event, self.patience)
            self.outside.newest = self.events = self.events + 1
            if self.events % PER_TALLY == 0:
                wait_until(lambda: self._try_to_emit("tally", self.events // PER_TALLY - 1, "close"), self.patience)
            if self.events % 5 == 0:
                self.see_to_the_inbox()
            time.sleep(self._pause)

    def try_the_next_event(self):
        """It has the same id each time, until `work` has counted it."""
        return self._try_to_emit("tally", self.events // PER_TALLY, "add", self.events)

    def start_jobs(self, count):
        for _ in range(count):
            wait_until(lambda: self._try_to_emit("job", self.jobs, "go"), self.patience)
            self.jobs += 1

    def see_to_the_inbox(self):
        with contextlib.suppress(SpwnError):  # the item is still there at the next look
            for item in self.request("GET", "/inbox"):
                self.items_seen.add(item["id"])
                self._see_to(item)

    def settle(self):
        """Waits until every job has landed and been cleared away, and the poller has caught up."""
        self.outside.is_flaky = False
        self.work(-self.events % PER_TALLY)

        def is_settled():
            self.see_to_the_inbox()
            self._cut_long_delays_short()
            time.sleep(0.2)
            return not self.unfinished()

        try:
            wait_until(is_settled, self.patience)
        except AssertionError:
            raise AssertionError(f"it has not settled in {self.patience} s: {self.unfinished()}") from None
        self.outside.is_flaky = True

    def unfinished(self):
        newest = self.request("GET", "/state", workflow="poller").get("newest")
        return [
            *(run for run in self.request("GET", "/status")["runs"] if run["ref"].startswith(("job", "work", "tally"))),
            *self.request("GET", "/sessions"),
            *self.request("GET", "/inbox"),
            *self.spwn.branches(),
            *self.spwn.worktrees(),
            *([] if newest == self.events else [f"the poller is at {newest} of {self.events}"]),
        ]

    def free_the_disk(self):
        """Ended runs are kept until now, for the audit to read."""
        self._configure(keep_runs_days=0)
        self.spwn("gc")
        self._configure(keep_runs_days=30)

    def request(self, method, path, **given):
        """With the project's variables, since a client that finds no server starts one with its own."""
        with mock.patch.dict(os.environ, self.spwn.env, clear=True):
            return self._transport.request(method, path, **given)

    def _cut_long_delays_short(self):
        """A keep-alive run that has failed often waits five minutes for its next attempt."""
        for run in self.request("GET", "/status")["runs"]:
            if run["status"] != "restarting" or run["ref"].partition("/")[0] not in KEPT_ALIVE:
                self._restarting_since.pop(run["ref"], None)
            elif (
                time.monotonic() - self._restarting_since.setdefault(run["ref"], time.monotonic())
                > _LONGEST_DELAY_SECONDS
            ):
                self.spwn("stop", run["ref"]), self.spwn("resume", run["ref"], "--detach")
                self.chores["keep-alive runs resumed"] += 1

    def _see_to(self, item):
        if session := re.search(r"`spwn session ready (\w+)`", item["text"]):
            self._mend_and_offer(session[1])
            return
        if item["kind"] == "question":
            answer = receipt_of(re.fullmatch(r"What is the receipt of job (\d+)\?", item["text"])[1])
        else:
            answer = {"stuck": "resume", "post": "ok"}[item["kind"]]
        self.request("POST", f"/inbox/{item['id']}/reply", answer=answer)
        self.chores[{"question": "answers", "stuck": "runs resumed", "post": "notes dismissed"}[item["kind"]]] += 1

    def _mend_and_offer(self, session):
        """The queue's note stays until the session lands, and a fault can fail the check of a mended one."""
        if time.monotonic() >= self._next_offers.get(session, 0):
            self.request("POST", f"/sessions/{session}/sh", script=MEND)
            self.request("POST", f"/sessions/{session}/ready")
            self._next_offers[session] = time.monotonic() + _SECONDS_BETWEEN_OFFERS
            self.chores["sessions offered again"] += 1

    def _try_to_emit(self, workflow, run, event, data=None):
        given = {"workflow": workflow, "id": str(run), "event": event, "data": data, "eventId": f"{event}-{data}"}
        with contextlib.suppress(SpwnError):
            return self.request("POST", "/events", **given)["outcome"] != "refused"

    def _configure(self, *, keep_runs_days):
        draft = self.spwn.write(
            self.spwn.scratch / "config.toml",
            f"""
            agent_idle_seconds = 1
            keep_worktrees_days = 0
            keep_runs_days = {keep_runs_days}
            notify.urls = ["{self.outside.service.address}"]
            """,
        )
        draft.replace(self.spwn.home / "config.toml")
