"""Stores sessions, their turns and their transcripts, so that the next server can continue any of them."""

import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, NamedTuple, cast

from typing_extensions import TypedDict

from spwn.core.masking import mask_json
from spwn.core.models import Model
from spwn.store.database import AsJson, Connection, Database, saving
from spwn.store.runs import RunStatus, TimelineEntry

LOCAL = "local"
"""The name of the machine that the server is on."""

Again = Literal["send", "resume", "check"]
"""How a failed turn is retried: its prompt is sent again, its agent is asked to continue, or its work is checked."""


class LandingNote(TypedDict):
    """A landing that has begun. The session's own commit is `result`, on `onto`, and the base moves to `commit`."""

    head: str
    merged: str
    """The commit that merges `head` into `onto`. It has the same files as `result`, and is `result` unless squashed."""
    onto: str
    result: str
    commit: str
    is_squashed: bool


class SessionRow(Model):
    id: str
    project: str
    owner: str | None = None
    """The project of the workflow that made the session, if that is not `project`."""
    workflow: str | None
    key: str | None
    run: int | None
    """The run that made the session, or a later one of the same workflow that has prompted it."""
    title: str
    agent: str
    mode: str | None
    model: str | None
    tuning: AsJson[dict[str, Any]] | None = None
    equipment: AsJson[dict[str, Any]] = {}  # noqa: RUF012
    """The session's `Equipment`, without the parts that may hold a secret."""
    variables: str | None = None
    """The key under which `KeptVariables` has the rest of the equipment."""
    confine: AsJson[dict[str, list[str]]] | None = None
    """None if the session is not confined. Otherwise, whichever of `network`, `read` and `env` it was given."""
    machine: str | None = LOCAL
    """The machine that the session last ran on. None if it is to run on a node of the cluster, and has yet to."""
    labels: AsJson[dict[str, str]] = {}  # noqa: RUF012
    """The labels that the session's node must have."""
    refused_hosts: AsJson[list[str]] = []  # noqa: RUF012
    """The latest hosts that the session's sandbox was refused access to."""
    forked_from: str | None = None
    """The id of the session that this one is a fork of."""
    headless: bool
    cwd: str
    subfolder: str = ""
    """Where the project is in its repository, and so where the agent works in the worktree."""
    branch: str | None = None
    """None for an agent that was sent to work in an existing folder."""
    base_branch: str | None = None
    base_commit: str | None = None
    upstream_commit: str | None = None
    """For a session that was cut from a remote's commit, that commit. What leads up to it is not the session's work."""
    consent_commit: str | None = None
    """The work that a person has marked ready, whose changes to protected paths may land."""
    landed: AsJson[dict[str, Any]] | None = None
    """The session's latest landing: the base's new `commit`, the session's `head`, and `at`."""
    landing: AsJson[LandingNote] | None = None
    screened_commit: str | None = None
    """A commit whose history is known to hold nothing that must not be published."""
    adopted: AsJson[list[str]] = []  # noqa: RUF012
    """Commits that were taken off the base, and that a person has since marked ready as part of this session."""
    secrets: AsJson[dict[str, str]] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Fingerprints of the secrets of all who have worked in it, so that anybody's commit holds those back."""
    phase: Literal["creating", "open", "deleting"] = "creating"
    conversation: str | None = None
    """The agent's own id for its conversation."""
    conversation_usd: float = 0
    """The running total that the agent last reported."""
    conversation_tokens: int | None = None
    """The running total of tokens, if the agent reports one. None for a conversation that is older than this column."""
    draft: str = ""
    """Text that was sent with `submit: false`, and that will begin the next prompt."""
    ready: bool = False
    is_unchecked: bool = False
    """True if the uncommitted files may be the work of a packet's prompt that has not passed its checks."""
    created_at: int

    @property
    def home(self) -> str:
        """The project of the workflow that made the session, which is where its key is looked up."""
        return self.owner or self.project

    @property
    def short_id(self) -> str:
        return self.id[:8]


class DeletedRow(Model):
    """A session that was deleted with work that had not landed."""

    id: str
    project: str
    session: AsJson[dict[str, Any]]
    """The `SessionRow` as it was."""
    commit_id: str | None
    """The commit that has the session's files as they were."""
    deleted_at: int


class TurnRow(Model):
    id: str
    session: str
    position: int
    key: str | None = None
    prompt: str
    is_command: bool = False
    """True if the first word of `prompt` is a command of the agent's, and not text for its model."""
    options: AsJson[dict[str, Any]] = {}  # noqa: RUF012
    """The turn's `PromptOptions`."""
    prompt_digest: str | None = None
    """The digest of the prompt as it was first given, since a correction replaces `prompt`."""
    phase: Literal["queued", "sent", "answered", "ended"] = "queued"
    """Each phase is on disk before its work begins, so that the next server knows what is left to do."""
    text: str | None = None
    interrupted: bool = False
    commit_id: str | None = None
    held_back: AsJson[list[str]] = []  # noqa: RUF012 (pydantic copies defaults)
    refused: AsJson[list[dict[str, str | None]]] = []  # noqa: RUF012
    """The `title` and `command` of each request for permission that was refused."""
    tokens: int | None = None
    usd: float | None = None
    error: AsJson[dict[str, Any]] | None = None
    again: Again | None = None
    """How a prompt with the same key retries the turn. Set if its failure was transient, or came before it was sent."""
    on_resume: Again | None = None
    """How such a prompt retries the turn after any other failure, once its run has been resumed."""
    collected: bool = False
    """True once a caller has been given the turn's result."""
    checks: AsJson[dict[str, Any]] | None = None
    """The turn's checks, and how far the correction loop has come."""
    run: int | None = None
    variables: str | None = None
    """The key of the sender's variables in `KeptVariables`."""
    started_at: int | None = None
    ended_at: int | None = None

    def masked(self, mask: Callable[[str], str]) -> "TurnRow":
        """Gives the turn as a person may see it."""
        said = json.dumps({"text": self.text, "checks": self.checks, "error": self.error}, ensure_ascii=False)
        return self.model_copy(update=json.loads(mask_json(said, mask)))


class Branch(NamedTuple):
    id: str
    title: str
    branch: str
    base_branch: str | None


class SessionTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def save(self, session: SessionRow, *turns: TurnRow) -> Awaitable[int]:
        """Saves a session and its turns. A removed session stays removed, even if a late message asks for this."""
        steps = [saving("sessions", session, "id"), *(saving("turns", turn, "id") for turn in turns)]

        def save(db: Connection) -> int:
            exists = db.execute("SELECT 1 FROM sessions WHERE id = ?", (session.id,)).fetchone()
            return len([step(db) for step in steps if exists])

        return self._db.write(save)

    async def add(self, session: SessionRow) -> None:
        await self._db.write(saving("sessions", session))

    async def remove(self, session: str) -> None:
        await self._db.execute("DELETE FROM sessions WHERE id = ?", session)

    async def note_deleted(self, deleted: DeletedRow) -> None:
        await self._db.write(saving("deleted_sessions", deleted, "id"))

    def deleted_in(self, project: str) -> list[DeletedRow]:
        return self._db.all(DeletedRow, "SELECT * FROM deleted_sessions WHERE project = ?", project)

    def get(self, project: str, session: str) -> SessionRow | None:
        return self._db.one(SessionRow, "SELECT * FROM sessions WHERE project = ? AND id = ?", project, session)

    def project_of(self, session: str) -> str | None:
        return self._db.value("SELECT project FROM sessions WHERE id = ?", session) or None

    def find(self, home: str, workflow: str | None, key: str) -> SessionRow | None:
        """Gives the session of a workflow in `home`, whichever project it works in."""
        if (row := self.find_in(home, workflow, key)) and row.home == home:
            return row
        sql = "SELECT * FROM sessions WHERE owner = ? AND workflow IS ? AND key = ?"
        return self._db.one(SessionRow, sql, home, workflow, key)

    def find_in(self, project: str, workflow: str | None, key: str) -> SessionRow | None:
        """Returns the session with that key that works in `project`, whichever project's workflow made it."""
        sql = "SELECT * FROM sessions WHERE project = ? AND workflow IS ? AND key = ?"
        return self._db.one(SessionRow, sql, project, workflow, key)

    def ids_starting(self, project: str, start: str) -> list[str]:
        sql = "SELECT id FROM sessions WHERE project = ? AND substr(id, 1, ?) = ?"
        return [row[0] for row in self._db.rows(sql, project, len(start), start)]

    def short_ids(self) -> set[str]:
        return {row[0] for row in self._db.rows("SELECT substr(id, 1, 8) FROM sessions")}

    def open_in(self, project: str) -> list[SessionRow]:
        sql = "SELECT * FROM sessions WHERE project = ? AND phase = 'open' ORDER BY rowid"
        return self._db.all(SessionRow, sql, project)

    def open_of(self, home: str, workflow: str) -> list[SessionRow]:
        sql = "SELECT * FROM sessions WHERE (project = ?1 AND owner IS NULL OR owner = ?1) AND workflow = ?2"
        return self._db.all(SessionRow, f"{sql} AND phase = 'open' ORDER BY rowid", home, workflow)

    def branches_in(self, project: str) -> list[Branch]:
        sql = "SELECT id, title, branch, base_branch FROM sessions WHERE project = ? AND phase = 'open'"
        return [Branch(*row) for row in self._db.rows(f"{sql} AND branch != '' ORDER BY rowid", project)]

    def made_by(self, run: int, count: int) -> list[SessionRow]:
        sql = "SELECT * FROM sessions WHERE run = ? AND phase = 'open' ORDER BY rowid DESC LIMIT ?"
        return self._db.all(SessionRow, sql, run, count)

    def forks_of(self, session: SessionRow) -> list[SessionRow]:
        sql = "SELECT * FROM sessions WHERE project = ? AND phase = 'open' AND forked_from = ? ORDER BY rowid"
        return self._db.all(SessionRow, sql, session.project, session.id)

    def refusals(self, session: str, count: int) -> list[dict[str, str | None]]:
        """Gives the latest requests for permission that the session's agent was refused, oldest first."""
        sql = "SELECT value FROM turns, json_each(refused) WHERE session = ?"
        rows = self._db.rows(f"{sql} ORDER BY position DESC, json_each.key DESC LIMIT ?", session, count)
        return [json.loads(row[0]) for row in reversed(rows)]

    def turns_of(self, run: int, count: int) -> list[TimelineEntry]:
        sql = """
            SELECT 'turn' AS kind, title AS name, session, started_at AS startedAt, ended_at AS endedAt,
                CASE WHEN ended_at IS NULL THEN 'open' WHEN error NOT NULL THEN 'failed'
                    WHEN interrupted THEN 'interrupted' ELSE 'done' END AS outcome
            FROM turns JOIN sessions ON sessions.id = session
            WHERE turns.run = ? AND started_at ORDER BY turns.rowid DESC LIMIT ?
        """
        return [cast(TimelineEntry, dict(row)) for row in self._db.rows(sql, run, count)]

    def run_status(self, session: SessionRow) -> RunStatus | None:
        return self._db.value("SELECT status FROM runs WHERE number = ?", session.run) or None

    def half_done(self) -> list[SessionRow]:
        """Returns the sessions whose creation or deletion has begun, and has not finished."""
        return self._db.all(SessionRow, "SELECT * FROM sessions WHERE phase != 'open'")

    def with_a_persons_unended_turn(self) -> list[SessionRow]:
        turns = "SELECT session FROM turns INDEXED BY turns_by_variables WHERE phase != 'ended' AND run IS NULL"
        return self._db.all(SessionRow, f"SELECT * FROM sessions WHERE id IN ({turns}) AND phase = 'open'")

    def last_turn(self, session: str) -> TurnRow | None:
        return self._db.one(TurnRow, "SELECT * FROM turns WHERE session = ? ORDER BY position DESC", session)

    def turn_with_key(self, session: str, key: str) -> TurnRow | None:
        return self._db.one(TurnRow, "SELECT * FROM turns WHERE session = ? AND key = ?", session, key)

    def unended_turns(self, session: str) -> list[TurnRow]:
        sql = "SELECT * FROM turns WHERE session = ? AND phase != 'ended' ORDER BY position"
        return self._db.all(TurnRow, sql, session)

    def times_answered(self, turn: TurnRow) -> int:
        """Counts how many of the session's earlier turns had the same prompt, and a reply."""
        sql = "SELECT 1 FROM turns WHERE session = ? AND position < ? AND prompt = ?"
        sql += " AND error IS NULL AND NOT interrupted"
        return len(self._db.rows(sql, turn.session, turn.position, turn.prompt))

    def run_went_past(self, turn: TurnRow, until: int) -> bool:
        """Tells whether the run has recorded a step or a wait that it began between the end of `turn` and `until`."""
        sql = "SELECT 1 FROM journal WHERE run = ? AND ended_at AND kind IN ('step', 'wait', 'ask')"
        return bool(self._db.value(f"{sql} AND started_at BETWEEN ? AND ?", turn.run, turn.ended_at, until))

    def turn_that_caused(self, run: int, error: str) -> str | None:
        """Gives the latest of the run's failed turns whose message is part of `error`."""
        sql = "SELECT id FROM turns WHERE run = ? AND instr(?, json_extract(error, '$.message')) ORDER BY ended_at DESC"
        return self._db.value(sql, run, error) or None

    def headless_with_turn(self, run: int | None, key: str | None) -> SessionRow | None:
        """Gives the session of a run's `agents.run` with that key, even if another run has since used the key."""
        sql = (
            "SELECT sessions.* FROM turns JOIN sessions ON sessions.id = session WHERE turns.run = ? AND turns.key = ?"
        )
        return self._db.one(
            SessionRow, f"{sql} AND headless AND sessions.phase = 'open' ORDER BY turns.rowid DESC", run, key
        )

    def abandoned(self, ended_before: int) -> list[SessionRow]:
        """Gives the headless sessions of runs that have ended, whose turn was cut off or has long awaited a resume."""
        sql = """
            SELECT DISTINCT sessions.* FROM sessions JOIN turns ON session = sessions.id JOIN runs ON number = turns.run
            WHERE headless AND sessions.phase = 'open' AND runs.ended_at AND status != 'stuck'
            AND held_by IS NOT 'restore' AND (
                turns.phase != 'ended'
                OR runs.ended_at < ? AND sessions.branch NOT NULL
                AND turns.key NOT NULL AND (interrupted OR again NOT NULL)
            )
        """
        return self._db.all(SessionRow, sql, ended_before)

    def last_answered(self, session: str) -> TurnRow | None:
        sql = "SELECT * FROM turns WHERE session = ? AND text IS NOT NULL ORDER BY position DESC"
        return self._db.one(TurnRow, sql, session)

    def messages(self, session: str, start: int = 0, count: int = -1) -> list[str]:
        sql = "SELECT message FROM messages WHERE session = ? AND position >= ? ORDER BY position LIMIT ?"
        return [row[0] for row in self._db.rows(sql, session, start, count)]

    def next_message(self, session: str) -> int:
        return self._db.value("SELECT max(position) + 1 FROM messages WHERE session = ?", session) or 0

    async def copy_messages(self, source: str, session: str) -> None:
        sql = "INSERT INTO messages SELECT ?, position, message FROM messages WHERE session = ?"
        await self._db.execute(sql, session, source)

    def save_messages(self, session: str, messages: Mapping[int, str]) -> Awaitable[None]:
        def save(db: Connection) -> None:
            sql = "INSERT OR REPLACE INTO messages SELECT id, ?, ? FROM sessions WHERE id = ?"
            db.executemany(sql, [(position, message, session) for position, message in messages.items()])

        return self._db.write(save)
