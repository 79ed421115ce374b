"""Where a person's secrets are kept: in the system's keyring, or else in a file that only its owner can read.

That file is beside the store and not in it. It lists every secret, with either its value or its entry in the keyring.
"""

import asyncio
import json
import secrets
import time
from pathlib import Path

from pydantic import ValidationError

from spwn.core.errors import SpwnError
from spwn.core.files import write_atomically
from spwn.core.models import Model
from spwn.core.secrets import Secret, Secrets
from spwn.core.waiting import now_ms
from spwn.store import keychain
from spwn.store.references import References

_RETRY_SECONDS = 30


class Entry(Model):
    name: str
    project: str | None
    set_at: int
    value: str | None = None
    in_keyring_as: str | None = None


class Vault:
    def __init__(self, path: Path, held: Secrets, references: References) -> None:
        self.entries: list[Entry] = []
        self._path = path
        self._held = held
        self._references = references
        self._from_keyring: dict[str, str] = {}
        self._damage: str | None = None
        self._changing = asyncio.Lock()
        self._retry_at = 0.0
        self._retrying: asyncio.Task[None] | None = None

    async def load(self) -> None:
        """Reads the secrets from the file and the keyring. It never raises: `why_unreadable` reports any problem."""
        async with self._changing:
            await self._load()

    def can_read(self, entry: Entry) -> bool:
        return self._value_of(entry) is not None

    def why_unreadable(self, project: str | None) -> str | None:
        """Returns why one of the project's secrets cannot be read, if so, and now and then starts another try."""
        locked = (why for (_, scope), why in self._held.unreadable.items() if scope in (None, project))
        why = self._damage or next(locked, None)
        if why and time.monotonic() > self._retry_at:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self._retrying = asyncio.create_task(self.load())
        return why

    def require_sound(self) -> None:
        if self._damage:
            raise SpwnError("store", self._damage)

    async def set(self, name: str, project: str | None, value: str) -> Entry:
        """Sets a secret. It gets a new entry in the keyring, so that a crash leaves either the old value or the new."""
        async with self._changing:
            self._read_file()
            self.require_sound()
            entry = Entry(name=name, project=project, set_at=now_ms(), value=value)
            if await keychain.save(label := f"{name} {secrets.token_hex(8)}", value):
                entry.value, entry.in_keyring_as, self._from_keyring[label] = None, label, value
            await self._replace(name, project, entry)
            await self._references.replace_stored(Secret(name, project, value))
            return entry

    async def remove(self, name: str, project: str | None) -> None:
        async with self._changing:
            self._read_file()
            self.require_sound()
            await self._replace(name, project)

    async def _replace(self, name: str, project: str | None, *new: Entry) -> None:
        old = [each for each in self.entries if (each.name, each.project) == (name, project)]
        entries = [*(each for each in self.entries if each not in old), *new]
        content = json.dumps([dict(each) for each in entries], indent=2).encode()
        try:
            await asyncio.to_thread(write_atomically, self._path, content, mode=0o600)
        except OSError as error:
            raise SpwnError("store", f"cannot write {self._path}: {error.strerror}") from None
        self.entries = entries
        await self._publish()
        for label in filter(None, (each.in_keyring_as for each in old)):
            await keychain.remove(label)

    async def _load(self) -> None:
        self._read_file()
        missing = [each.in_keyring_as for each in self.entries if each.in_keyring_as and not self.can_read(each)]
        self._from_keyring |= await keychain.read(missing)
        await self._publish()

    def _read_file(self) -> None:
        self._damage = None
        try:
            self.entries = [Entry.model_validate(each) for each in json.loads(self._path.read_bytes())]
            self._path.chmod(0o600)
        except FileNotFoundError:
            self.entries = []
        # The error's own text could quote a secret.
        except (OSError, ValueError, TypeError, ValidationError):
            self._damage = f"{self._path} cannot be read: mend it, or remove it and set the secrets again"

    async def _publish(self) -> None:
        values = ((each, self._value_of(each)) for each in self.entries)
        self._held.replace_all(Secret(each.name, each.project, value) for each, value in values if value)
        locked = (each for each in self.entries if not self.can_read(each))
        why = "the keyring does not give {}: unlock it, or `spwn secret set` that again"
        self._held.unreadable = {(each.name, each.project): why.format(each.name) for each in locked}
        await self._references.refresh()

    def _value_of(self, entry: Entry) -> str | None:
        return entry.value or self._from_keyring.get(entry.in_keyring_as or "")
