"""Stores the inbox items that are pending for each recipient. A trigger adds each new item for every recipient."""

import json
from collections.abc import Awaitable, Sequence

from spwn.core.waiting import now_ms
from spwn.store.database import Connection, Database
from spwn.store.inbox import END_TROUBLE, LAST_NUMBER, MACHINE, OPEN, Item

HOOKS = "hooks"
"""The recipient that stands for the `inbox-item` hooks. Any other is a digest of a URL."""
BEFORE_A_RESTORE = "restored"
"""Stands for the URLs of the home that a backup came from. A new URL is not sent the items that those were sent."""

_CAUGHT_UP_ON = 20
_AMONG = "IN (SELECT value FROM json_each(?))"


def trouble_of(recipient: str) -> str:
    """Returns the key of the inbox item which says that a recipient is unreachable. Its next delivery closes that."""
    return f"notify:{recipient}"


class DeliveryTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def recipients(self) -> set[str]:
        """Gives the URLs' digests that are current."""
        return {
            row[0] for row in self._db.rows("SELECT id FROM recipients WHERE left_after IS NULL AND id != ?", HOOKS)
        }

    def set_recipients(self, current: Sequence[str], kinds: Sequence[str]) -> Awaitable[None]:
        """Sets the current recipients. A new or returning one is also sent the newest open items that it has missed."""

        def change(db: Connection) -> None:
            before = dict(db.execute("SELECT id, left_after FROM recipients WHERE id != ?", (HOOKS,)))
            for gone in (each for each in before if each not in current and before[each] is None):
                db.execute(f"UPDATE recipients SET left_after = ({LAST_NUMBER}) WHERE id = ?", (gone,))
                _end_trouble(db, gone)
            for new in (each for each in current if before.get(each, 0) is not None):
                db.execute("INSERT OR REPLACE INTO recipients VALUES (?, NULL)", (new,))
                missed = f"FROM inbox WHERE number > ? AND {OPEN} AND kind {_AMONG} ORDER BY number DESC LIMIT ?"
                values = (
                    new,
                    before.get(new, before.get(BEFORE_A_RESTORE, 0)),
                    now_ms(),
                    json.dumps(kinds),
                    _CAUGHT_UP_ON,
                )
                db.execute(f"INSERT INTO deliveries (recipient, item) SELECT ?, number {missed}", values)

        return self._db.write(change)

    def pending(self, recipient: str, limit: int) -> list[Item]:
        """Returns a recipient's pending items, oldest first.

        Failed ones go last, so that they cannot block the rest.
        """
        sql = "SELECT inbox.* FROM deliveries JOIN inbox ON number = item WHERE recipient = ?"
        return self._db.all(Item, f"{sql} ORDER BY failures, item LIMIT ?", recipient, limit)

    def failures(self, recipient: str) -> int:
        """Counts the recipient's failures since its last successful delivery."""
        return self._db.value("SELECT sum(failures) FROM deliveries WHERE recipient = ?", recipient) or 0

    def note_failure(self, recipient: str, item: int) -> Awaitable[int]:
        sql = "UPDATE deliveries SET failures = failures + 1 WHERE recipient = ? AND item = ?"
        return self._db.execute(sql, recipient, item)

    def note_delivery(self, recipient: str, item: int) -> Awaitable[None]:
        def note(db: Connection) -> None:
            db.execute("DELETE FROM deliveries WHERE recipient = ? AND item = ?", (recipient, item))
            db.execute("UPDATE deliveries SET failures = 0 WHERE recipient = ? AND failures > 0", (recipient,))
            _end_trouble(db, recipient)

        return self._db.write(note)

    def drop(self, recipient: str, items: Sequence[int]) -> Awaitable[int]:
        return self._db.execute(
            f"DELETE FROM deliveries WHERE recipient = ? AND item {_AMONG}", recipient, json.dumps(items)
        )


def _end_trouble(db: Connection, recipient: str) -> None:
    db.execute(f"{END_TROUBLE} project = ? AND trouble = ?", (now_ms(), MACHINE, trouble_of(recipient)))
