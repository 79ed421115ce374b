"""What is done to the server while it works. `counts` has only the faults that struck."""

import collections
import contextlib
import tempfile
import time

import psutil

from tests.support.soak.audit import requests_not_charged

_ROUNDS_TO_FIND_AN_AGENT = 100


class Faults:
    """`disk` is a small file system to fill. Without one, writes fail by a limit on the size of the server's files."""

    def __init__(self, person, random, disk=None):
        self._person, self._spwn, self._random, self._disk = person, person.spwn, random, disk
        self.counts = collections.Counter()
        self.charges_in_doubt = 0
        """How many of the model's requests a kill may have kept from being charged."""

    def kill_the_server(self):
        requests = self._person.outside.model.requests
        before, not_charged = len(requests), requests_not_charged(self._person)
        self._spwn.kill_server()
        self.charges_in_doubt = not_charged + len(requests) - before
        self._spwn("runs", "-n", "1")
        self.counts["the server killed"] += 1

    def kill_an_agent(self):
        """Starts a job, so that there will be one."""
        server = self._spwn.server()
        self._person.start_jobs(1)
        for _ in range(_ROUNDS_TO_FIND_AN_AGENT):
            self._person.work()
            with contextlib.suppress(psutil.Error, IndexError):
                agents = [each for each in server.children(True) if "spwn.agents.simulated" in each.cmdline()]
                agent = self._random.choice(agents)
                time.sleep(self._random.random() / 2)
                agent.kill()
                self.counts["an agent killed"] += 1
                return

    def fill_the_disk(self):
        room = 65_000 + 500 * self._person.jobs  # for git's own files: the limit would kill it, as a full disk does not
        taken = []
        with self._filled() if self._disk else self._spwn.full_disk(room):
            for _ in range(5):
                taken.append(self._person.try_the_next_event())
                time.sleep(0.1)
        self.counts["the disk full"] += not all(taken)
        self._person.work()  # which sends that event again

    def collect_garbage(self):
        """It takes the folder of any session that is idle just now."""
        removed = self._spwn.json("gc")["removed"]
        self.counts["a session's folder taken by gc"] += sum(each["kind"] == "worktree" for each in removed)

    @contextlib.contextmanager
    def _filled(self):
        with tempfile.TemporaryFile(dir=self._disk, buffering=0) as filler:
            for size in (1 << 20, 4096):
                with contextlib.suppress(OSError):
                    while filler.write(bytes(size)):
                        pass
            yield
