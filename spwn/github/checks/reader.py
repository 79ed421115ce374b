"""This module reads one repository for one wait, with a token that may not be allowed to see all of it."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from spwn.core.errors import SpwnError
from spwn.github.checks.check import Record
from spwn.github.client import GitHub
from spwn.github.pages import paginate
from spwn.github.rate_limits import says_rate_limit

T = TypeVar("T")


class Reader:
    """Reads paths below `/repos/OWNER/NAME`, and remembers which of them the token was refused.

    `runtime/testing/script.js` lists the paths that a workflow's test need not stub.
    """

    def __init__(self, github: GitHub, repo: str) -> None:
        self.repo = repo
        self.warn = github.warn_once
        self.refusals: dict[str, SpwnError] = {}
        """The error for each refused path.

        Such a path is not requested again, as refusals count against the rate limit.
        """
        self._github = github

    async def one(self, path: str) -> Record:
        return await self._github.rest("GET", f"/repos/{self.repo}{path}") or {}

    async def every(self, path: str, limit: int | None = None) -> list[Record]:
        return await paginate(self._github, f"/repos/{self.repo}{path}", limit=limit)

    async def if_allowed(self, read: Callable[[str], Awaitable[T]], path: str) -> T | None:
        """Returns None for what the token, the repository's plan or the server's version does not offer."""
        if path in self.refusals:
            return None
        try:
            return await read(path)
        except SpwnError as error:
            if error.details.get("status") not in (403, 404) or says_rate_limit(error.message):
                raise
            self.refusals[path] = error
            return None

    def is_kept_from_token(self, path: str) -> bool:
        """Returns whether a path was refused because a fine-grained token, or an app's, lacks the permission."""
        return path in self.refusals and "not accessible by" in self.refusals[path].message
