"""The fingerprints of the secrets that stored values hold, such as steps' results, state and agents' replies.

Such a value can reach a run or a person whose own variables lack the secret. It is masked for them all the same.
"""

from spwn.core.fingerprints import Fingerprints
from spwn.core.masking import Masks
from spwn.core.secrets import Secrets
from spwn.store.database import Database


class StoredSecrets(Fingerprints):
    def __init__(self, database: Database, secrets: Secrets) -> None:
        super().__init__({row["fingerprint"]: row["mask"] for row in database.rows("SELECT * FROM secrets")})
        self._db = database
        self._secrets = secrets

    def masks_in(self, text: str) -> Masks:
        """Returns the masks for `text`.

        They include the `spwn secret` values, which reading from the store puts back.
        """
        return {**super().masks_in(text), **self._secrets.masks_in_the_store}

    def note(self, text: str, masks: Masks) -> dict[str, str]:
        """Records the secrets in `text`.

        Call it, on any thread, before writing `text`, so that they are stored first.
        """
        if added := super().note(text, masks):
            sql = "INSERT OR IGNORE INTO secrets VALUES (?, ?)"
            self._db.write_with_the_next(lambda db: db.executemany(sql, added.items()))
        return added
