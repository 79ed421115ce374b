"""Everything that outlives the server, in one SQLite file. All of spwn's SQL is in this package.

Reads are plain calls: in WAL mode they never wait. Writes are awaited, and are on disk when they return.
"""

from collections.abc import Callable
from pathlib import Path

from spwn.core.secrets import Secrets
from spwn.store import topics
from spwn.store.attempts import AttemptTable
from spwn.store.code import CodeTable
from spwn.store.database import Database
from spwn.store.deliveries import DeliveryTable
from spwn.store.inbox import InboxTable
from spwn.store.journal import JournalTable
from spwn.store.pauses import PauseTable
from spwn.store.projects import ProjectTable
from spwn.store.references import References
from spwn.store.runs import RunTable
from spwn.store.secrets import StoredSecrets
from spwn.store.sessions import SessionTable
from spwn.store.spending import SpendingTable
from spwn.store.state import StateTable
from spwn.store.upkeep import StoreUpkeep
from spwn.store.variables import KeptVariables
from spwn.store.vault import Vault
from spwn.store.webhooks import WebhookTable


class Store:
    def __init__(self, path: Path) -> None:
        self._database = Database(path)
        self.vault_secrets = Secrets()
        self.attempts = AttemptTable(self._database)
        self.code = CodeTable(self._database)
        self.deliveries = DeliveryTable(self._database)
        self.inbox = InboxTable(self._database)
        self.journal = JournalTable(self._database)
        self.pauses = PauseTable(self._database)
        self.projects = ProjectTable(self._database)
        self.runs = RunTable(self._database)
        self.secrets = StoredSecrets(self._database, self.vault_secrets)
        self.sessions = SessionTable(self._database)
        self.spending = SpendingTable(self._database)
        self.state = StateTable(self._database)
        self.webhooks = WebhookTable(self._database)
        self.upkeep = StoreUpkeep(self._database)
        self.variables = KeptVariables(path.with_name("variables"), self._database)
        references = References(self._database, self.vault_secrets)
        self.vault = Vault(path.with_name("secrets.json"), self.vault_secrets, references)

    @property
    def is_writing(self) -> bool:
        return self._database.unfinished > 0

    async def report_changes(self, listener: Callable[..., None]) -> None:
        """Reports the topic of every write to `listener` from now on.

        Until this is called, writes do not pay for that.
        """
        self._database.on_change = listener
        await self._database.write(topics.add_triggers)

    def close(self) -> None:
        self._database.close()
