"""Tells the inbox when work that nobody is watching has failed."""

from spwn.core.waiting import now_ms
from spwn.runs.live import LiveRuns
from spwn.store import Store
from spwn.store.inbox import Item
from spwn.store.runs import RunRow, interruption_of

_REPEAT_AFTER_MS = 3_600_000


class UnattendedFailures:
    def __init__(self, store: Store, live: LiveRuns) -> None:
        self._store = store
        self._live = live

    def watch(self, row: RunRow) -> None:
        self._live.tasks.start(self._report_if_it_fails(row))

    async def report(self, project: str, workflow: str, text: str, run: int | None = None) -> None:
        """Posts a failure to the inbox, replacing the workflow's last one.

        A repeated failure is posted once an hour.
        """
        inbox = self._store.inbox
        last = next((each for each in inbox.waiting(project, 0) if (each.kind, each.name) == ("post", workflow)), None)
        if last and now_ms() - last.at < _REPEAT_AFTER_MS and not self._has_finished_since(project, workflow, last.at):
            return
        await inbox.add(Item(project=project, kind="post", run=run, name=workflow, text=text))
        if last:
            await inbox.close(last.id)

    async def report_interruptions(self, rows: list[RunRow]) -> None:
        """Reports those of `rows` that the server's end has cut short, once. A child is resumed with its parent."""
        for row in map(self._live.current, rows):
            if row.status == "interrupted" and not row.parent:
                said = f"{row.ref} was interrupted when the server ended. `spwn resume {row.ref}` carries it on"
                await self._store.inbox.report_trouble(row.project, interruption_of(row), said)

    async def _report_if_it_fails(self, row: RunRow) -> None:
        if run := self._live.runs.get(row.key):
            await run.until_over()
        row = self._live.current(row)
        if row.status == "failed" or (row.status, row.error_code) == ("stopped", "timeout"):
            why = (row.error or "").partition("\n")[0]
            said = f"{row.workflow} failed: {why}. See `spwn logs {row.workflow}`"
            await self.report(row.project, row.workflow, said, row.key)
        await self.report_interruptions([row])

    def _has_finished_since(self, project: str, workflow: str, at: int) -> bool:
        return any((row.ended_at or 0) > at for row in self._store.runs.newest(project, workflow, 1, ["finished"]))
