"""Keeps the values of `spwn secret` out of the store, which holds a reference in each one's place.

Temporary triggers put the reference in before a write commits, and every read takes it out again, so no query can
forget to. A read gives the secret's value as it is then, which is how a new key reaches a recorded step's result.

A reference is made with the store's own random salt, so text from outside cannot be written to look like one.
"""

import contextlib
import hmac
import re
from collections.abc import Callable
from typing import NamedTuple

from spwn.core.errors import SpwnError
from spwn.core.masking import JSON_STRING, in_base64
from spwn.core.secrets import Secret, Secrets, is_distinctive
from spwn.store.database import Connection, Database
from spwn.store.encoded import EncodedReferences
from spwn.store.spellings import Spelling, spellings_of

_REFERENCE = re.compile(r"\*\*\*\w{1,128}:[0-9a-f]{16}\*\*\*")
_SHORTEST_INSIDE_A_WORD = 8
_OF_ITS_RUN = "(SELECT project || '/' || workflow FROM runs WHERE number = NEW.run)"
_OF_ITS_OWN = "NEW.project || '/' || NEW.workflow"


class _Columns(NamedTuple):
    """The columns of one table that hold what workflows, agents and people have written."""

    workflow: str
    """SQL for the `PROJECT/WORKFLOW` that a row belongs to."""
    json: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """Columns that rows are looked up by. They cannot hold a reference, so a secret in one is refused."""


_TABLES = {
    "journal": _Columns(_OF_ITS_RUN, ("value",), names=("name",)),
    "events": _Columns(_OF_ITS_RUN, ("data",), ("source",), ("id",)),
    "inbox": _Columns(_OF_ITS_RUN, ("options", "answer", "answer_schema"), ("text",)),
    "log": _Columns(_OF_ITS_RUN, text=("msg",)),
    "turns": _Columns(_OF_ITS_RUN, ("options", "checks", "error"), ("prompt", "text", "again", "on_resume"), ("key",)),
    "messages": _Columns("NULL", ("message",)),
    "runs": _Columns(_OF_ITS_OWN, ("inputs", "outcome", "result"), ("error",), ("id", "call_key")),
    "state": _Columns(_OF_ITS_OWN, ("value",), names=("key",)),
    "sessions": _Columns(_OF_ITS_OWN, ("equipment",), ("title", "draft"), ("key",)),
    "deleted_sessions": _Columns("NULL", ("session",)),
    "autostarts": _Columns(_OF_ITS_OWN, ("inputs",)),
}


class _Replacer:
    """Puts references into text, or into the strings of a JSON text."""

    def __init__(self, secrets: Secrets, reference: Callable[[str | None, str, str], str], *, in_json: bool) -> None:
        self._secrets = secrets
        self._reference = reference
        self._in_json = in_json
        self._found: dict[str, dict[Secret, Spelling]] = {}
        """For each text to look for, the secrets that it spells, and how."""
        for secret in secrets.known:
            for spelling in spellings_of(secret.value, in_json=in_json):
                self._found.setdefault(spelling.text, {}).setdefault(secret, spelling)
        spellings = map(_as_pattern, sorted(self._found, key=len, reverse=True))
        self._pattern = re.compile("|".join([_REFERENCE.pattern, *spellings]))

    def is_needed_for(self, text: str) -> bool:
        return any(spelling in text for spelling in self._found)

    def replace(self, text: str, workflow: str | None) -> str:
        """Replaces each secret in `text` with a reference.

        A short secret is replaced only in the rows of a workflow that declares it. That workflow's reference is to
        whichever secret its project has under the name, its own or a shared one.
        """
        project, names = (workflow or "").partition("/")[0], self._secrets.readers.get(workflow or "", ())

        def reference(found: re.Match[str]) -> str:
            ranked = sorted(self._found.get(found[0], {}).items(), key=lambda each: each[0].name not in names)
            for secret, spelling in ranked:
                if secret.name in names and secret.project in (None, project):
                    return self._reference(project, secret.name, spelling.key)
                if is_distinctive(spelling.part):
                    return self._reference(secret.project, secret.name, spelling.key)
            return found[0]

        if self._in_json:
            return JSON_STRING.sub(lambda string: self._pattern.sub(reference, string[0]), text)
        return self._pattern.sub(reference, text)


def _as_pattern(spelling: str) -> str:
    """Returns a pattern for one spelling. A short one matches only as a whole word, not inside a commit's id."""
    if len(spelling) >= _SHORTEST_INSIDE_A_WORD:
        return re.escape(spelling)
    return rf"(?:(?<![A-Za-z\d])|(?<=\\[nrt])){re.escape(spelling)}(?![A-Za-z\d])"


class References:
    def __init__(self, database: Database, secrets: Secrets) -> None:
        self._db = database
        self._secrets = secrets
        self._salt = b""
        self._projects: frozenset[str | None] = frozenset([None])
        self._values: dict[str, dict[str, str]] = {}
        """For each secret's name, the value that each reference to it stands for. It is filled on first use."""
        self._replacers: list[_Replacer] = []
        """The one for text, and the one for JSON."""
        self._encoded = EncodedReferences(self._salt)
        self._in_base64: set[str] = set()
        """The pieces of base64 that show that a text holds a secret."""

    async def refresh(self) -> None:
        """Takes in a change to the secrets. Until there is a first secret, no triggers are added."""
        secrets = self._secrets
        if not secrets.known:
            return
        self._salt = self._salt or self._db.value("SELECT salt FROM salt")
        self._projects |= {row[0] for row in self._db.rows("SELECT id FROM projects")}
        self._values = {}
        is_first = not self._replacers
        self._replacers = [_Replacer(secrets, self._reference, in_json=in_json) for in_json in (False, True)]
        self._encoded = EncodedReferences(self._salt)
        self._in_base64 = {piece for each in secrets.known for piece in in_base64(each.value.strip())}
        if is_first:
            await self._db.configure(self._read, self._add_triggers)

    async def replace_stored(self, secret: Secret) -> None:
        """Replaces `secret` in rows that were stored before it was set, as when it was only in a variable."""
        for table, columns in _TABLES.items() if secret.is_distinctive else ():
            changes, holds = _sql_for(columns._replace(workflow="NULL"), table)
            with contextlib.suppress(SpwnError):  # a full disk must not keep a key from being replaced
                await self._db.execute(f"UPDATE {table} SET {changes} WHERE {holds}")

    def _reference(self, project: str | None, name: str, spelling: str) -> str:
        if project not in self._projects:
            self._projects, self._values = self._projects | {project}, {}
        digest = hmac.digest(self._salt, f"{project} {name} {spelling}".encode(), "sha256")
        return f"***{name}:{digest[:8].hex()}***"

    def _read(self, stored: bytes) -> str:
        text = stored.decode()
        return self._with_values(self._encoded.take_out(text, self._with_values)) if "***" in text else text

    def _with_values(self, text: str) -> str:
        return _REFERENCE.sub(self._value_of, text)

    def _value_of(self, reference: re.Match[str]) -> str:
        """A reference to a secret that is gone stays as it is, and works again once that is set."""
        name, cache = reference[0][3:].partition(":")[0], self._values
        if name not in cache and any(each.name == name for each in self._secrets.current):
            cache[name] = {
                self._reference(project, name, spelling.key): spelling.text
                for project in self._projects
                if (value := self._secrets.values(project).get(name))
                for spelling in spellings_of(value)
            }
        return cache.get(name, {}).get(reference[0], reference[0])

    def _holds(self, text: object, is_json: bool) -> bool:
        return isinstance(text, str) and (self._replacers[is_json].is_needed_for(text) or self._holds_encoded(text))

    def _holds_encoded(self, text: str) -> bool:
        return any(piece in text for piece in self._in_base64)

    def _replace(self, text: str | None, is_json: bool, workflow: str | None) -> str | None:
        if text and self._replacers[is_json].is_needed_for(text):
            text = self._replacers[is_json].replace(text, workflow)
        if text and self._holds_encoded(text):
            text = self._encoded.put_in(text, lambda decoded: self._replacers[False].replace(decoded, workflow))
        return text

    def _is_no_name(self, name: str | None) -> bool:
        return bool(name and self._replace(name, False, None) != name)

    def _add_triggers(self, db: Connection) -> None:
        # Otherwise the value would stay in the page that its row was first written to.
        db.execute("PRAGMA secure_delete = ON")
        # Otherwise that page could reach the disk before the trigger has run.
        db.execute("PRAGMA cache_spill = OFF")
        db.create_function("holds_secret", 2, self._holds)
        db.create_function("with_references", 3, self._replace)
        db.create_function("is_no_name", 1, self._is_no_name)
        for table, columns in _TABLES.items():
            changes, holds = _sql_for(columns, "NEW")
            update = f"WHEN {holds} BEGIN UPDATE {table} SET {changes} WHERE rowid = NEW.rowid; END"
            written = ", ".join((*columns.json, *columns.text))
            db.execute(f"CREATE TEMP TRIGGER {table}_new_secret AFTER INSERT ON {table} {update}")
            db.execute(f"CREATE TEMP TRIGGER {table}_changed_secret AFTER UPDATE OF {written} ON {table} {update}")
            for name in columns.names:
                is_new = f"NOT EXISTS (SELECT 1 FROM {table} WHERE {name} = NEW.{name})"
                why = "a name, an id or a key is stored as it is, so it cannot hold a secret: leave that out of it"
                refuse = f"WHEN is_no_name(NEW.{name}) AND {is_new} BEGIN SELECT RAISE(ABORT, '{why}'); END"
                db.execute(f"CREATE TEMP TRIGGER {table}_secret_{name} BEFORE INSERT ON {table} {refuse}")


def _sql_for(columns: _Columns, row: str) -> tuple[str, str]:
    """Gives the assignments that put references into a row, and the condition on which it needs them."""
    kinds = {**dict.fromkeys(columns.json, 1), **dict.fromkeys(columns.text, 0)}
    changes = (f"{name} = with_references({name}, {kind}, {columns.workflow})" for name, kind in kinds.items())
    return ", ".join(changes), " OR ".join(f"holds_secret({row}.{name}, {kind})" for name, kind in kinds.items())
