"""Tells the rest of the server about a session: the runs that listen, the inbox and the panel."""

from collections.abc import Awaitable, Callable

from spwn.agents.protocol import Request
from spwn.core.waiting import Signal, Tasks
from spwn.sessions.events import EventBus, EventName, SessionEvent, SessionStatus
from spwn.store.changes import Changes
from spwn.store.inbox import InboxTable, Item
from spwn.store.sessions import SessionRow, TurnRow


class Notifier:
    def __init__(self, bus: EventBus, inbox: InboxTable, changes: Changes, activity: Signal, tasks: Tasks) -> None:
        self.refuse_question: Callable[[int, str], bool] = lambda run, asked: False
        """Called with a run and its agent's question. True means that the run takes no input, and nobody is to be
        asked.
        """
        self._bus = bus
        self._inbox = inbox
        self._changes = changes
        self._activity = activity
        self._tasks = tasks

    def emit(self, event: EventName, row: SessionRow, turn: str | None = None) -> None:
        payload: SessionEvent = {
            "event": event,
            "projectId": row.project,
            "terminalId": row.id,
            "sessionId": row.conversation,
            "turnUuid": turn,
            "branch": row.branch,
            "worktree": row.cwd,
            "workflow": {"name": row.workflow, "key": row.key} if row.workflow else None,
        }
        self._bus.emit(row.project, event, payload)

    def emit_status(self, row: SessionRow, status: SessionStatus) -> None:
        self._bus.emit(row.project, "status", {"terminalId": row.id, "status": status})

    def note_change(self, row: SessionRow) -> None:
        """Reports a change that is only in memory. The store's own triggers report what is written."""
        self._activity.notify()
        self._changes.note("sessions", f"session:{row.id}", f"run:{row.run}")

    def note_verification(self) -> None:
        self._changes.note("verifications")

    async def note_pin(self, project: str, pin: str, used: str | None) -> None:
        """Tells the inbox if an autostart's pinned branch is gone, and `used` stands in for it."""
        if used == pin:
            return await self._inbox.end_trouble(project, f"branch:{pin}")
        instead = f"{used or 'whatever is checked out'} is used instead. `spwn autostart NAME` pins it afresh"
        message = f"the branch {pin}, which an autostart is pinned to, is gone: {instead}"
        return await self._inbox.report_trouble(project, f"branch:{pin}", message)

    async def note_lack_of_consent(self, row: SessionRow, paths: str | None) -> None:
        """Tells the inbox that a session waits for consent to `paths` or, with None, that it no longer does."""
        if paths is None:
            return await self._inbox.end_trouble(row.project, f"consent:{row.id}")
        advice = f"Read `spwn session diff {row.short_id}`, then `spwn session ready {row.short_id}` lets it land"
        message = f"{row.title} was not landed, as it changes protected paths: {paths}. {advice}"
        return await self._inbox.report_trouble(row.project, f"consent:{row.id}", message)

    async def note_cut_off(self, row: SessionRow) -> None:
        """Tells the inbox that a turn which a person sent was cut off. No run is going to carry it on."""
        advice = f"The panel or another prompt carries it on, and `spwn session interrupt {row.short_id}` ends it"
        message = f"{row.title}: its turn was cut off when the server ended. {advice}"
        await self._inbox.report_trouble(row.project, f"cut-off:{row.id}", message)

    def withdraw_cut_off(self, row: SessionRow) -> None:
        self._tasks.start(self._inbox.end_trouble(row.project, f"cut-off:{row.id}"))

    def ask_about_host(self, row: SessionRow, host: str) -> None:
        text = f"{row.title}: may confined sessions of this project reach {host}? One has tried to, and was refused"
        options, trouble = ["allow", "deny"], f"host:{host}"
        item = Item(project=row.project, kind="question", run=None, text=text, options=options, trouble=trouble)
        self._tasks.start(self._inbox.add_once(item))

    async def note_unconfined(self, project: str, agent: str, why: str | None) -> None:
        """Tells the inbox that an agent has neither a sandbox nor permission prompts or, with None, that it is
        confined.
        """
        if why is None:
            return await self._inbox.end_trouble(project, f"unconfined:{agent}")
        message = f"a session with bypassPermissions has your whole account, as it cannot be confined: {why}"
        return await self._inbox.report_trouble(
            project, f"unconfined:{agent}", f"{message}. `confine: false` says that this is meant"
        )

    def note_cluster(self, project: str, about: str, trouble: str | None) -> None:
        """Tells the inbox what is wrong with the cluster or, with None, that it no longer is."""
        inbox, key = self._inbox, f"cluster:{about}"
        self._tasks.start(inbox.report_trouble(project, key, trouble) if trouble else inbox.end_trouble(project, key))

    def note_unknown_price(self, project: str, model: str) -> None:
        message = f"no price is known for the model '{model[:100]}', so budgets count it as the most expensive one"
        self._tasks.start(
            self._inbox.report_trouble(project, f"price:{model[:100]}", f"{message}: upgrade genai-prices")
        )

    def note_credit(self, row: SessionRow, turn: TurnRow) -> None:
        """Tells the inbox when an agent's account has run out of credit, until one of its turns succeeds."""
        trouble = f"credit:{row.agent}"
        if turn.error and turn.error.get("reason") == "no-credit":
            self._tasks.start(self._inbox.report_trouble(row.project, trouble, turn.error["message"]))
        elif not (turn.error or turn.interrupted):
            self._tasks.start(self._inbox.end_trouble(row.project, trouble))

    async def post(self, row: SessionRow, text: str, run: int | None) -> None:
        await self._inbox.add(Item(project=row.project, kind="post", run=run, text=f"{row.title}: {text}"))

    def open_inbox_item(self, row: SessionRow, request: Request, run: int | None) -> str:
        """Puts a blocked agent's request in the inbox, and gives the item's id."""
        is_question = request.kind == "question"
        item = Item(
            project=row.project,
            kind="blocked",
            run=run,
            name=row.id,
            text=f"{row.title}: {'' if is_question else 'allow this? '}{request.in_full}",
            options=[option.label for option in request.options] if is_question else ["allow", "deny"],
        )
        if not (run and self.refuse_question(run, item.text)):
            self._tasks.start(_written(self._inbox.add(item)))
        return item.id

    def close_inbox_item(self, item: str) -> None:
        self._tasks.start(_written(self._inbox.close(item)))


async def _written(write: Awaitable[object]) -> None:
    await write
