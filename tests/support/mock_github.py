"""Stands in for GitHub. Each test gives it the routes that it needs."""

import hashlib
from urllib.parse import urlencode

from tests.support.loopback import Loopback, Reply


class MockGitHub(Loopback):
    """Like GitHub, it tags what a GET gives, and charges nothing for saying that it has not changed."""

    token = "ghp_dummy0123456789"
    charged = 0

    def answer(self, request):
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return Reply(401, {"message": "Bad credentials"})
        reply = super().answer(request)
        if request.method == "GET" and reply.status == 200 and isinstance(reply.body, dict | list | bytes):
            etag = f'W/"{hashlib.sha256(repr(reply.body).encode()).hexdigest()}"'
            if request.headers.get("if-none-match") == etag:
                return Reply(304, headers={"etag": etag})
            reply = Reply(200, reply.body, {**reply.headers, "etag": etag})
        self.charged += 1
        return reply

    def paged(self, items, wrapper=None, most=None, **beside):
        """A route that gives `items` by page, as they are when it is asked. It lists only the first `most` of them."""

        def route(request):
            page, size = int(request.query.get("page", 1)), min(int(request.query.get("per_page", 30)), 100)
            listed = items[:most]
            shown = listed[(page - 1) * size : page * size]
            following = f"{self.url}{request.path}?{urlencode({**request.query, 'page': page + 1})}"
            headers = {"link": f'<{following}>; rel="next"'} if page * size < len(listed) else {}
            return Reply(200, {"total_count": len(items), **beside, wrapper: shown} if wrapper else shown, headers)

        return route


def in_turn(*replies):
    """A route that gives each reply once, and the last for ever."""
    left = list(replies)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]
