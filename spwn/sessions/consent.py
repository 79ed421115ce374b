"""Keeps a change to a protected path from landing until a person agrees, and records that they have."""

import contextlib
from collections.abc import Sequence

from spwn.core.errors import SpwnError, some_of
from spwn.git import comparing
from spwn.sessions import protection
from spwn.sessions.base_files import BaseFiles
from spwn.sessions.batch import Step
from spwn.sessions.merge_status import SessionMergeStatus, branch_tips
from spwn.sessions.notifier import Notifier
from spwn.sessions.own_work import OwnWork
from spwn.sessions.principal import Principal
from spwn.sessions.protection import Protection
from spwn.sessions.refusals import why_unpublishable
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session
from spwn.sessions.taken_back import adopt_dropped_commits


class Consent:
    def __init__(self, repositories: ProjectRepositories, base_files: BaseFiles, notifier: Notifier) -> None:
        self._repositories = repositories
        self._base_files = base_files
        self._notifier = notifier

    async def require_for(self, steps: Sequence[Step], principal: Principal, verb: str) -> None:
        """Refuses a step that changes a protected path, unless a person has agreed to that session's work.

        Invalid project settings refuse it even when a person asks.
        """
        config = await self._base_files.config(steps[-1].session.row, principal)
        guard = Protection(self._repositories.git(principal), config)
        for session, _, onto, result in () if principal.can_consent else steps:
            if paths := await guard.lacking_consent(row := session.row, onto, result):
                await self._notifier.note_lack_of_consent(row, some_of(paths))
                message = f"{row.branch} was not {verb}, as {protection.why_protected(row, paths)}"
                raise SpwnError("denied", message, files=paths[:1000], reason="protected", session=row.id)

    async def why_denied(self, session: Session, principal: Principal, status: SessionMergeStatus) -> str | None:
        """Returns why `principal` may not land a session that nothing else blocks, and sets `awaitsConsent` in
        `status`.

        A merge queue that is told this never calls `merge`, so this is also where the inbox is asked for consent.
        """
        row, base, head = session.row, status["base"], status["head"]
        if not (base and head and status["ahead"]):
            return None
        try:
            config = await self._base_files.config(row, principal)
        except SpwnError as error:
            return error.message
        if head != row.screened_commit and not session.mid_turn:  # someone has committed by hand since the last scan
            if names := await session.worktree.unpublishable(principal, head):
                return why_unpublishable(names)
            await session.save()
        if principal.can_consent or not protection.may_be_protected(status["changedFiles"], row, config):
            return None
        if not (paths := await self.lacking(session, principal, base, head)):
            return None
        status["awaitsConsent"] = True
        if not session.mid_turn and (row.ready or session.run_status == "finished"):
            await self._notifier.note_lack_of_consent(row, some_of(paths))
        return protection.why_protected(row, paths)

    async def lacking(self, session: Session, principal: Principal, base: str, head: str) -> list[str]:
        """Returns the protected paths that landing `head` on `base` would change, and that nobody has agreed to."""
        git, config = self._repositories.git(principal), await self._base_files.config(session.row, principal)
        result = (await comparing.preview(git, base, head)).tree
        return await Protection(git, config).lacking_consent(session.row, base, result)

    async def mark_ready(self, session: Session, principal: Principal, revision: str | None) -> None:
        """Marks a session ready. From a person, that also consents to its protected paths and to any dropped work.

        With the `revision` of a diff, it is refused if the work is no longer what that showed.
        """
        row, git, consent, shown = session.row, self._repositories.git(principal), None, None
        if revision:
            await (shown := await OwnWork.now(session, principal, git)).require_as_shown(revision, git)
        if principal.can_consent and row.branch:
            consent = await git.commit_of(shown.head if shown else await session.worktree.snapshot(principal))
            if row.base_branch:
                with contextlib.suppress(SpwnError):  # its base is gone, so nothing can land
                    repository = await self._repositories.open(principal)
                    head, base, _ = await branch_tips(session, repository.git)
                    await adopt_dropped_commits(row, repository, head, base.commit)
            await self._notifier.note_lack_of_consent(row, None)
        await session.mark_ready(consent)
