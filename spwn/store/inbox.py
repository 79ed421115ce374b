"""Stores the inbox: the questions, blocked agents, stuck runs and posts that wait for a person.

The functions at the end take a connection, so that other tables can change the inbox within their own transactions.
"""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import Field

from spwn.core.config import ItemKind
from spwn.core.models import Model
from spwn.core.waiting import now_ms
from spwn.store.database import AsJson, Connection, Database, saving

MACHINE = ""
"""The project of an item that is about the server itself. Every project's inbox shows it."""

LAST_NUMBER = "SELECT coalesce(max(number), 0) FROM inbox"
OPEN = "closed_at IS NULL AND (deadline IS NULL OR deadline > ?)"
_CALLED_FROM = "run IN (SELECT number FROM runs WHERE origin = ?)"
_TROUBLE = "SELECT 1 FROM inbox WHERE project = ? AND trouble = ?"
_WITHDRAW = "UPDATE inbox SET closed_at = ? WHERE project = ? AND closed_at IS NULL AND kind = 'post' AND name = ?"
END_TROUBLE = "UPDATE inbox SET closed_at = coalesce(closed_at, ?), trouble = NULL WHERE"


class Item(Model):
    number: int | None = None
    """Each item has a higher number than the last, so this serves as the cursor of a listing."""
    id: str = Field(default_factory=lambda: secrets.token_hex(5))
    project: str
    kind: ItemKind
    run: int | None
    name: str | None = None
    """A question's name in its run's journal, or a blocked session's id. For a post, the workflow that failed
    unattended, or `WORKFLOW/KEY`."""
    text: str
    options: AsJson[list[str]] = Field(default_factory=list)
    answer_schema: AsJson[dict[str, Any]] | None = None
    at: int = Field(default_factory=now_ms)
    deadline: int | None = None
    closed_at: int | None = None
    answer: str | None = None
    trouble: str | None = None
    """The key of a lasting problem. It gets only one item, even if that is dismissed, which is closed when it ends."""
    is_from_handler: bool = False
    """True of a post that a run made while it handled an inbox item. No handler is told of it, or it could loop."""

    @property
    def key(self) -> int:
        assert self.number
        return self.number

    @property
    def session(self) -> str | None:
        """The session that needs a person: its agent is blocked, it lacks consent, or its turn was cut off."""
        if self.trouble and self.trouble.startswith(("consent:", "cut-off:")):
            return self.trouble.partition(":")[2]
        return self.name if self.kind == "blocked" else None

    @property
    def host(self) -> str | None:
        """The host that the item asks a person to allow, if it is such a question."""
        return self.trouble.removeprefix("host:") if self.trouble and self.trouble.startswith("host:") else None


class InboxTable:
    def __init__(self, database: Database) -> None:
        self.listeners: list[Callable[[], None]] = []
        """Callbacks that are called once new items are on disk."""
        self._db = database
        database.after_inserts("inbox", self._tell_listeners)

    def waiting(self, project: str, after: int, limit: int = -1) -> list[Item]:
        """Gives the project's own items, and those of the children that its runs have called in other projects."""
        newer = f"SELECT * FROM inbox WHERE number > ? AND {OPEN}"
        sql = f"{newer} AND project IN (?, '{MACHINE}') UNION {newer} AND {_CALLED_FROM} ORDER BY number LIMIT ?"
        return self._db.all(Item, sql, *[after, now_ms(), project] * 2, limit)

    def waiting_anywhere(self, after: int, limit: int = -1) -> list[Item]:
        sql = f"SELECT * FROM inbox WHERE number > ? AND {OPEN} ORDER BY number LIMIT ?"
        return self._db.all(Item, sql, after, now_ms(), limit)

    def awaiting_consent(self, project: str) -> list[Item]:
        """Gives the item of each session that still lacks consent, even if the item has been dismissed."""
        return self._db.all(Item, "SELECT * FROM inbox WHERE project = ? AND trouble GLOB 'consent:*'", project)

    def newer_than(self, number: int) -> list[Item]:
        """Returns the items that were added after the one with `number`, including those that have been closed."""
        return self._db.all(Item, "SELECT * FROM inbox WHERE number > ? ORDER BY number", number)

    def last_number(self) -> int:
        return int(self._db.value(LAST_NUMBER))

    def counts(self) -> dict[str, int]:
        """Returns the number of open items, by project."""
        sql = f"SELECT project, count(*) FROM inbox WHERE {OPEN} GROUP BY project"
        return {row[0]: row[1] for row in self._db.rows(sql, now_ms())}

    def get(self, item: str) -> Item | None:
        return self._db.one(Item, "SELECT * FROM inbox WHERE id = ?", item)

    def with_number(self, number: int) -> Item | None:
        return self._db.one(Item, "SELECT * FROM inbox WHERE number = ?", number)

    def add(self, item: Item) -> Awaitable[int]:
        return self._db.write(saving("inbox", item))

    def replace_post(self, item: Item) -> Awaitable[int]:
        """Adds a post, in place of any that has its name."""

        def replace(db: Connection) -> int:
            if item.name:
                db.execute(_WITHDRAW, (now_ms(), item.project, item.name))
            return saving("inbox", item)(db)

        return self._db.write(replace)

    def withdraw_post(self, project: str, name: str) -> Awaitable[int]:
        return self._db.execute(_WITHDRAW, now_ms(), project, name)

    async def report_trouble(self, project: str, trouble: str, text: str, run: int | None = None) -> None:
        """Posts `text` once for a lasting problem. With `run`, the post is closed when that run ends, if not before."""
        await self.add_once(Item(project=project, kind="post", run=run, text=text, trouble=trouble))

    async def add_once(self, item: Item, *, for_all_projects: bool = False) -> None:
        """Adds `item`, unless its trouble has already had an item or its run has ended."""
        told = "SELECT 1 FROM inbox WHERE ? NOT NULL AND trouble = ?" if for_all_projects else _TROUBLE
        project, trouble, run = item.project, item.trouble, item.run

        def report(db: Connection) -> None:
            has_ended = db.execute("SELECT 1 FROM runs WHERE number = ? AND ended_at", (run,)).fetchone()
            if not (has_ended or db.execute(told, (project, trouble)).fetchone()):
                saving("inbox", item)(db)

        if not self._db.value(told, project, trouble):
            await self._db.write(report)

    async def end_trouble(self, project: str, trouble: str) -> None:
        """Closes the trouble's item and forgets its key, so that the same trouble can be reported again."""
        if self._db.value(_TROUBLE, project, trouble):
            await self._db.execute(f"{END_TROUBLE} project = ? AND trouble = ?", now_ms(), project, trouble)

    async def close_troubles_but(self, prefix: str, kept: str) -> None:
        """Closes the items, in any project, whose trouble starts with `prefix` but not with `kept`."""
        which = "closed_at IS NULL AND instr(trouble, ?) = 1 AND instr(trouble, ?) != 1"
        if self._db.value(f"SELECT 1 FROM inbox WHERE {which}", prefix, kept):
            await self._db.execute(f"UPDATE inbox SET closed_at = ? WHERE {which}", now_ms(), prefix, kept)

    def close(self, item: str, answer: str | None = None) -> Awaitable[bool]:
        return self._db.write(lambda db: close(db, item, answer))

    async def close_blocked(self) -> None:
        """Closes the items of blocked agents when a server starts, since their requests ended with the last one."""
        is_blocked = "kind = 'blocked' AND closed_at IS NULL"
        if self._db.value(f"SELECT 1 FROM inbox WHERE {is_blocked}"):
            await self._db.execute(f"UPDATE inbox SET closed_at = ? WHERE {is_blocked}", now_ms())

    def _tell_listeners(self) -> None:
        for listener in self.listeners:
            listener()


def close(db: Connection, item: str, answer: str | None) -> bool:
    """Closes an item. Returns False if it was closed already, or its deadline has passed."""
    sql = f"UPDATE inbox SET closed_at = ?, answer = ? WHERE id = ? AND {OPEN}"
    return db.execute(sql, (now_ms(), answer, item, now_ms())).rowcount == 1


def open_question(db: Connection, question: Item) -> None:
    sql = "SELECT 1 FROM inbox WHERE run = ? AND kind = 'question' AND name = ? AND closed_at IS NULL"
    if not db.execute(sql, (question.run, question.name)).fetchone():
        saving("inbox", question)(db)


def close_questions(db: Connection, run: int, name: str | None = None) -> None:
    sql = "UPDATE inbox SET closed_at = ? WHERE run = ? AND kind = 'question' AND closed_at IS NULL"
    db.execute(f"{sql} AND name = coalesce(?, name)", (now_ms(), run, name))


def end_troubles(db: Connection, run: int) -> None:
    db.execute(f"{END_TROUBLE} run = ? AND trouble NOT NULL", (now_ms(), run))


def close_stuck_notice(db: Connection, run: int) -> None:
    db.execute("UPDATE inbox SET closed_at = ? WHERE run = ? AND kind = 'stuck' AND closed_at IS NULL", (now_ms(), run))
