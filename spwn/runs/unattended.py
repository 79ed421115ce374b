"""Tells the inbox when work that nobody is watching has failed."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterator

from spwn.core.waiting import Tasks, now_ms
from spwn.store import Store
from spwn.store.inbox import Item
from spwn.store.runs import RunRow, interruption_of

_REPEAT_AFTER_MS = 3_600_000


class UnattendedFailures:
    """Reports each run that ends badly, however it was started, unless somebody is following it and so is told."""

    def __init__(self, store: Store, tasks: Tasks) -> None:
        self.grace_seconds: float = 1
        """How late a follower may come. A client starts a run with one request, and waits for it with the next."""
        self._store = store
        self._tasks = tasks
        self._followers: Counter[int] = Counter()
        self._unseen: set[int] = set()
        self._reporting = asyncio.Lock()

    @contextlib.contextmanager
    def following(self, row: RunRow) -> Iterator[None]:
        """Marks a block that tells its own caller how the run ends."""
        self._unseen.discard(row.key)
        self._followers[row.key] += 1
        try:
            yield
        finally:
            self._followers[row.key] -= 1
            if not self._followers[row.key]:
                del self._followers[row.key]

    def note_end(self, row: RunRow) -> None:
        if row.parent or row.key in self._followers:
            return
        if row.status == "interrupted":
            self._tasks.start(self.report_interruption(row))
        elif row.status == "failed" or (row.status, row.error_code) == ("stopped", "timeout"):
            self._unseen.add(row.key)
            self._tasks.start(self._report_unless_seen(row))

    async def report(self, project: str, workflow: str, text: str, run: int | None = None) -> None:
        """Posts a failure to the inbox, replacing the workflow's last one.

        A repeated failure is posted once an hour.
        """
        inbox = self._store.inbox
        async with self._reporting:
            posts = (each for each in inbox.waiting(project, 0) if (each.kind, each.name) == ("post", workflow))
            if (last := next(posts, None)) and self._still_stands(last, workflow):
                return
            await inbox.add(Item(project=project, kind="post", run=run, name=workflow, text=text))
            if last:
                await inbox.close(last.id)

    async def report_interruption(self, row: RunRow) -> None:
        """Reports the run, once, if the server's end has cut it short. A child is resumed with its parent."""
        if row.status == "interrupted" and not row.parent:
            said = f"{row.ref} was interrupted when the server ended. `spwn resume {row.ref}` carries it on"
            await self._store.inbox.report_trouble(row.project, interruption_of(row), said)

    async def _report_unless_seen(self, row: RunRow) -> None:
        await asyncio.sleep(self.grace_seconds)
        if row.key in self._unseen:
            self._unseen.remove(row.key)
            why = (row.error or "").partition("\n")[0]
            said = f"{row.workflow} failed: {why}. See `spwn logs {row.ref}`"
            await self.report(row.project, row.workflow, said, row.key)

    def _still_stands(self, post: Item, workflow: str) -> bool:
        """True if the post is recent, and no run of the workflow has succeeded since."""
        finished = self._store.runs.newest(post.project, workflow, 1, ["finished"])
        return now_ms() - post.at < _REPEAT_AFTER_MS and not any((row.ended_at or 0) > post.at for row in finished)
