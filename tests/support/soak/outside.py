"""GitHub, the model and a notification service, on loopback. Each keeps its own record of what reached it."""

import collections
import contextlib
import random

from tests.support.loopback import Reply
from tests.support.mock_github import MockGitHub
from tests.support.mock_model import MockModel
from tests.support.mock_service import MockService

GITHUB_FAILURES = [Reply(502), Reply(503), Reply(429, {}, {"retry-after": "1"}), Reply(None)]


class Outside(contextlib.ExitStack):
    """While `is_flaky`, GitHub and the notification service fail one request in ten."""

    def __init__(self, seed):
        super().__init__()
        self.is_flaky, self.failures, self._random = True, collections.Counter(), random.Random(seed)
        self.newest = 0
        self.heard = collections.defaultdict(dict)
        """By job and then by session, how often an agent was given the job's prompt."""
        self.github, self.model, self.service = map(self.enter_context, (MockGitHub(), MockModel(), MockService()))
        self.github.routes |= {"GET /newest": self._give_the_newest, "POST /heard": self._note_what_was_heard}
        take = self.service.answer
        self.service.answer = lambda request: Reply(503) if self._fails("a notification refused") else take(request)

    def _fails(self, what):
        if fails := self.is_flaky and self._random.random() < 0.1:
            self.failures[what] += 1
        return fails

    def _give_the_newest(self, request):
        self.github.requests.clear()
        if self._fails("GitHub failed"):
            return self._random.choice(GITHUB_FAILURES)
        return Reply(200, {"newest": self.newest})

    def _note_what_was_heard(self, request):
        report = request.json
        self.heard[int(report["job"])][report["session"]] = report["times"]
        return Reply(200, {})
