"""Stands in for a notification service, as Apprise's `json://` reaches one."""

from tests.support.loopback import Loopback, Reply
from tests.support.project import wait_until


class MockService(Loopback):
    """It answers with `status`, and `messages` are those that it has taken. Its address holds a secret."""

    def __init__(self):
        super().__init__()
        self.status = 200
        self.messages = []
        self.address = f"{self.url.replace('http', 'json')}/CANARY-path"

    def answer(self, request):
        if (status := self.status) == 200 and request.method == "POST":
            self.messages.append(request.json["message"])
        return Reply(status)

    @property
    def first_lines(self):
        return [message.partition("\n")[0] for message in self.messages]

    def wait_for(self, text):
        return wait_until(lambda: next((message for message in self.messages if text in message), None))
