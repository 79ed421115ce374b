"""Pollers, event runs, sessions and the merge queue together, while everything around them fails.

    python -m tests.support.soak [MINUTES] [--seed N] [--disk FOLDER] [--one-server]

`--disk` is a small file system of its own, which is filled. Without it, the server's writes are made to fail by a limit
on the size of its files. The last third of the time has no kill of the server, so that a leak has time to show,
and with `--one-server` none of it has.
"""

import argparse
import collections
import contextlib
import os
import random
import shutil
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil

from spwn import ClientError
from spwn.client.client import Client
from tests.support.loopback import Reply
from tests.support.mock_github import MockGitHub
from tests.support.project import PATH_WITH_SPWN, ScratchProject, wait_until

PROJECT = Path(__file__).with_name("soak_project")
PER_TALLY = 20


class Soak:
    """It acts for the person too: it sends again what was not acknowledged, and resumes what is stuck."""

    def __init__(self, spwn, github, seed, disk=None):
        self.spwn, self.disk, self.random = spwn, disk, random.Random(seed)
        self.client = Client(spwn.dir, home=spwn.home)
        self.sent = self.jobs = 0
        self.faults = collections.Counter()
        self.github_fails = True
        github.routes["GET /newest"] = self._newest
        self._github = github
        shutil.copytree(PROJECT, spwn.dir / ".spwn")
        del spwn.env["SPWN_SIMULATED_SCRIPT"]
        spwn.write(".spwn/hooks/session-integrate.sh", "test -d jobs")
        spwn.configure(agent_idle_seconds=1)
        spwn("new", "queue", "--example", "merge-queue"), spwn("allow")
        for name in ("poller", "janitor", "queue"):
            spwn("autostart", name)

    def work(self, rounds, faults):
        for _ in range(rounds):
            self._emit("tally", self.sent // PER_TALLY, "add", self.sent)
            self.sent += 1
            if self.sent % PER_TALLY == 0:
                self._emit("tally", self.sent // PER_TALLY - 1, "close")
            if self.random.random() < 0.15:
                self._emit("job", self.jobs, "go")
                self.jobs += 1
            if faults and self.random.random() < 0.05:
                (fault := self.random.choice(faults))()
                self.faults[fault.__name__] += 1
            time.sleep(0.1)

    def kill_the_server(self):
        self.spwn("runs", "-n", "1")
        self.spwn.kill_server()
        self.spwn("runs", "-n", "1")

    def kill_an_agent(self):
        with contextlib.suppress(psutil.Error, IndexError):
            self.random.choice(
                [each for each in self.spwn.descendants() if "spwn.agents.simulated" in each.cmdline()]
            ).kill()

    def fill_the_disk(self):
        room = 65_000 + 500 * self.jobs  # for git's own files: the limit would kill it, as a full disk does not
        with self._filled() if self.disk else self.spwn.full_disk(room):
            for _ in range(5):
                self._try_to_emit("tally", self.sent // PER_TALLY, "add", self.sent)
                time.sleep(0.1)
        self.work(1, [])  # which sends that again, by the same id

    def settle(self, seconds=90):
        """Until every job has landed and been cleared away, and the poller has caught up."""
        self.github_fails = False
        self.work(-self.sent % PER_TALLY, [])

        def is_settled():
            for item in self.spwn.json("inbox"):
                self.spwn("reply", item["id"], "resume")
                self.faults["resumed by a person"] += 1
            time.sleep(0.3)
            busy = [run for run in self.spwn.json("status")["runs"] if run["ref"].startswith(("job", "tally"))]
            return (
                not (busy or self.spwn.json("sessions"))
                and self.spwn.json("state", "poller").get("newest") == self.sent
            )

        wait_until(is_settled, seconds)
        self.github_fails = True

    def check(self):
        spwn = self.spwn
        tallies = {int(run["id"]): run["result"] for run in spwn.json("runs", "tally")}
        assert [number for _, numbers in sorted(tallies.items()) for number in numbers] == list(range(self.sent))
        assert sorted(map(int, spwn.git("ls-tree", "--name-only", "main:jobs").split())) == list(range(self.jobs))
        assert list(spwn.json("state", "poller")) == ["newest"]
        heard = collections.Counter(
            line.partition("Do job ")[2].partition(".")[0]
            for history in (spwn.home / "simulated").glob("*.jsonl")
            for line in history.read_text().splitlines()
            if "user_message_chunk" in line and "Do job " in line
        )
        retries = {run["id"]: run["result"] for run in spwn.json("runs", "job")}
        repeats = {job: times - 1 for job, times in heard.items() if times > 1}
        assert len(heard) == self.jobs
        for job, times in repeats.items():  # a kill can lose the last lines of a log, and a result has the last turn's
            assert times <= retries[job] + str(spwn.log(f"job/{job}")).count("(retry)"), job
        self.faults["an agent failed, and was retried"] = sum(repeats.values())
        assert (spwn.git("status", "--porcelain"), spwn.branches(), spwn.worktrees()) == ("", [], [])

    def gauges(self):
        """The least of several looks, since the pollers are always at work."""
        server, looks = self.spwn.server(), []
        for _ in range(20):
            looks.append(
                (
                    round(server.memory_info().rss / 1e6),
                    server.num_threads(),
                    server.num_fds(),
                    len(server.children(True)),
                )
            )
            time.sleep(0.05)
        return dict(zip(("MB", "threads", "descriptors", "processes"), map(min, zip(*looks, strict=True)), strict=True))

    def _emit(self, workflow, run, event, data=None):
        wait_until(lambda: self._try_to_emit(workflow, run, event, data))

    def _try_to_emit(self, workflow, run, event, data):
        """With the project's variables, since a client that finds no server starts one with its own."""
        with contextlib.suppress(ClientError), mock.patch.dict(os.environ, self.spwn.env, clear=True):
            return self.client.emit(workflow, str(run), event, data, event_id=f"{event}-{data}").outcome != "refused"

    def _newest(self, request):
        self._github.requests.clear()
        failures = [Reply(502), Reply(503), Reply(429, {}, {"retry-after": "1"}), Reply(None)]
        if self.github_fails and random.random() < 0.1:
            self.faults["GitHub failed"] += 1
            return random.choice(failures)
        return Reply(200, {"newest": self.sent})

    @contextlib.contextmanager
    def _filled(self):
        with tempfile.TemporaryFile(dir=self.disk, buffering=0) as filler:
            for size in (1 << 20, 4096):
                with contextlib.suppress(OSError):
                    while filler.write(bytes(size)):
                        pass
            yield


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("minutes", type=float, nargs="?", default=21)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--disk")
    parser.add_argument("--one-server", action="store_true")
    given = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(dir=given.disk))
    (scratch / "cache").mkdir()
    print(f"In {scratch}, which is kept if this fails.", flush=True)
    spwn = ScratchProject(scratch, PATH_WITH_SPWN, scratch / "cache")
    with MockGitHub() as github, contextlib.closing(spwn):
        spwn.env |= {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": github.token}
        soak, started = Soak(spwn, github, given.seed, given.disk), time.monotonic()
        for ninth in range(1, 10):
            kills = [] if given.one_server or ninth > 6 else [soak.kill_the_server]
            while time.monotonic() - started < given.minutes * 60 * ninth / 9:
                soak.work(10, [soak.kill_an_agent, soak.fill_the_disk, *kills])
            soak.settle(400)  # a keep-alive run that has failed often waits 300 s
            soak.check()
            print(
                f"{(time.monotonic() - started) / 60:4.1f} min: {soak.sent} events, {soak.jobs} jobs, {soak.gauges()}",
                flush=True,
            )
        print(f"Nothing was lost, and no prompt was paid for twice, through {dict(soak.faults)}")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
