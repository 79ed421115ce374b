"""Stands in for GitHub. Each test gives it the routes that it needs."""

from tests.support.loopback import Loopback, Reply


class MockGitHub(Loopback):
    token = "ghp_dummy0123456789"

    def answer(self, request):
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return Reply(401, {"message": "Bad credentials"})
        return super().answer(request)
