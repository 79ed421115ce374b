"""Finds the webhook deliveries that have been accepted already.

The event that a delivery became is its only record, so no crash can store one without the other.
"""

from spwn.store.database import Database


class WebhookTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def run_given(self, project: str, workflow: str, delivery: str) -> str | None:
        """Gives the id of the run that has had this delivery, if one has."""
        sql = "SELECT runs.id FROM events INDEXED BY events_from_webhooks CROSS JOIN runs ON runs.number = run"
        sql += " WHERE source IN ('webhook', 'github') AND events.id = ? AND project = ? AND workflow = ?"
        found: str | None = self._db.value(sql, delivery, project, workflow)
        return found
