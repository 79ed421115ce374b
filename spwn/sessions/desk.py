"""The parts of a session that its turns work with: the agent, the transcript, the hooks and the worktree."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from spwn.agents.protocol import Update
from spwn.agents.requests import Ask
from spwn.core.errors import SpwnError
from spwn.git.commits import Committed, commit_all
from spwn.git.conflicts import merge_head, sync_note
from spwn.git.rollback import roll_back
from spwn.sessions.conversation import Conversation
from spwn.sessions.facilities import Facilities
from spwn.sessions.herald import Herald
from spwn.sessions.principal import Principal
from spwn.sessions.transcript import Transcript
from spwn.store.sessions import SessionRow

FAULTS_OF_THE_DISK = ("store", "commit-failed")
"""The codes that a full one gives. A turn that fails by one can be taken up again."""


class Desk:
    def __init__(
        self,
        row: SessionRow,
        principal: Principal,
        shared: Facilities,
        hear: Callable[[Update], None],
        ask: Ask,
        notify: Callable[[], None],
    ) -> None:
        self.row = row
        self.principal = principal
        self.shared = shared
        self.notify = notify
        self.closing = False
        """It is being deleted. Its row says so only once its work has been saved."""
        self.attached = False
        self.ignored_at_first: set[str] = set()
        """For `agents.run`, which tells by them whether its agent wrote to an ignored path."""
        self.conversation = Conversation(row, shared, hear, ask)
        self.transcript = Transcript(row.id, shared.table, shared.tasks, self.mask)
        self.herald = Herald(row, shared, lambda: self.principal)

    @property
    def is_open(self) -> bool:
        return self.row.phase == "open" and not self.closing

    @property
    def subject(self) -> str:
        return " ".join(self.row.title.split())[:72]

    @property
    def sync_subject(self) -> str:
        return f"Merge {self.row.base_branch} into {self.row.branch}"

    def mask(self, text: str) -> str:
        """The agent's process may have been started with the secrets of an earlier principal."""
        return self.principal.env.mask((self.conversation.env or self.principal.env).mask(text))

    async def take_back_a_failed_sync(self, principal: Principal) -> None:
        if self.row.branch:
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):  # a damaged worktree, reported later
                await roll_back(sync_note(Path(self.row.cwd)), self.shared.git(principal))

    async def commit(self, principal: Principal, occasion: str) -> Committed:
        row = self.row
        if not row.branch:
            return Committed(None, [], [])
        git = self.shared.git(principal).in_worktree(Path(row.cwd))
        subject = self.sync_subject if merge_head(git.folder) else self.subject
        message = f"{subject}\n\n{occasion}, in spwn session {row.id}."
        try:
            await self.take_back_a_failed_sync(principal)
            made = await commit_all(
                git, row.branch, row.base_branch, message, sign=self.shared.settings.current.sign_commits
            )
        except SpwnError as error:
            raise SpwnError("commit-failed", f"the work is in {row.cwd}, but not committed: {error}") from None
        if made.held_back:
            principal.log("warn", f"session {row.id[:8]}: left out of the commit: {', '.join(made.held_back)}")
        return made
