"""The agents that have reached a usage limit, and until when their turns wait."""

from spwn.store.database import Database


class PauseTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def after(self, at_ms: int) -> dict[str, int]:
        """Gives the end of each pause that lasts beyond `at_ms`, by agent."""
        rows = self._db.rows("SELECT agent, until FROM pauses WHERE until > ?", at_ms)
        return {row["agent"]: row["until"] for row in rows}

    async def save(self, agent: str, until_ms: int) -> None:
        await self._db.execute("INSERT OR REPLACE INTO pauses VALUES (?, ?)", agent, until_ms)
