"""Gets a session's work onto its base: it verifies the merged result, asks for consent, and moves the base.

Whatever changes a worktree or a branch is shielded, so it is finished even if its run is stopped meanwhile.
"""

import contextlib
from pathlib import Path
from typing import NamedTuple

from typing_extensions import TypedDict

from spwn.core.errors import SpwnError, some_of
from spwn.core.waiting import now_ms, shielded
from spwn.git import comparing, landing, rewinds
from spwn.git.comparing import Tip
from spwn.git.repository import Repository
from spwn.hooks.runner import HookRun, Hooks, MergeChecks
from spwn.sessions import protection, squashing
from spwn.sessions.base_files import BaseFiles
from spwn.sessions.confining import Confinement
from spwn.sessions.merge_status import SessionMergeStatus, branch_tips
from spwn.sessions.notifier import Notifier
from spwn.sessions.principal import Principal
from spwn.sessions.refusals import refuse_conflicts, refuse_half_done, refuse_offences, why_unpublishable
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session
from spwn.sessions.taken_back import adopt_dropped_commits, why_not_again
from spwn.sessions.trial import run_trial
from spwn.sessions.worktree import Uncommitted
from spwn.sessions.worktree_lock import busy, is_busy, worktree_lock
from spwn.store.sessions import SessionRow

_RACES = 5


class Manner(NamedTuple):
    """How a session is landed."""

    commit_first: bool = True
    squash: bool = False
    message: str | None = None
    """This is for the commit that the landing makes. With one, the base is not fast-forwarded."""


class VerifyOutcome(TypedDict):
    ok: bool
    """False if there are no scripts."""
    noScripts: bool
    runs: list[HookRun]
    head: str
    base: str


class Landing:
    def __init__(
        self,
        repositories: ProjectRepositories,
        hooks: Hooks,
        base_files: BaseFiles,
        notifier: Notifier,
        confinement: Confinement,
    ) -> None:
        self._confinement = confinement
        self._base_files = base_files
        self._repositories = repositories
        self._hooks = hooks
        self._notifier = notifier

    async def repository_of(self, session: Session, principal: Principal) -> Repository:
        """Gives the project's repository, having refused a session that is not open or has no branch."""
        session.require_open()
        session.worktree.require_branch()
        return await self._repositories.open(principal)

    async def verify(self, session: Session, principal: Principal) -> VerifyOutcome:
        """Runs the hooks on the merged result. No lock is held meanwhile, so `merge` checks that nothing has moved."""
        repository = await self.repository_of(session, principal)
        head, base, _ = await branch_tips(session, repository.git)
        still_open = await session.worktree.open_conflicts(principal)
        await refuse_conflicts(session, repository, base.commit, head, still_open)
        result = await landing.merged(repository, base.commit, head, _merge_message(session, principal), sign=False)
        runs = await self.try_out(session, principal, result)
        return {
            "ok": _have_passed(runs),
            "noScripts": runs is None,
            "runs": runs or [],
            "head": head,
            "base": base.commit,
        }

    async def try_out(self, session: Session, principal: Principal, commit: str) -> list[HookRun] | None:
        """Runs the base's `session-integrate` hooks on `commit`, or gives None if it has none."""
        async with self._base_files.folder(session.row, principal, whole=True) as folder:
            checks = self._hooks.checks(principal.project, folder)
            if not (checks.scripts or checks.failures):
                for warning in checks.warnings:
                    principal.log("warn", warning)
                return None
            await session.shelving.bring_back(principal)  # a check is given it, as SPWN_SESSION_WORKTREE
            repository = await self._repositories.open(principal)
            branch = await self._base_files.persons_branch_under(session.row, principal)
            return await run_trial(session.worktree, repository, self._hooks, principal, commit, checks, branch)

    async def require_a_pass(
        self, session: Session, principal: Principal, runs: list[HookRun] | None, verb: str
    ) -> None:
        """Raises unless hooks have run and passed. The error holds the output of those that failed."""
        if not _have_passed(runs):
            outputs = "".join(f"\n{run['script']}:\n{run['output']}" for run in runs or [] if not run["ok"])
            why = "a check failed" if outputs else ". ".join((await self._checks(session, principal)).warnings)
            raise SpwnError("verify", f"not {verb}: {why or 'there is no session-integrate hook'}{outputs}")

    async def merge(
        self, session: Session, principal: Principal, manner: Manner, verified: VerifyOutcome | None
    ) -> str:
        """Lands the session's branch on its base, and gives a sentence that says how."""
        repository, worktree = await self.repository_of(session, principal), session.worktree
        if verified and not (verified["ok"] or verified["noScripts"]):
            raise SpwnError("verify", f"{worktree.branch} was not landed: its verification failed")
        if is_busy(session) and not manner.squash:
            if (left := await worktree.uncommitted(principal)).has_work:
                raise busy(session, "landed")
            return await self._land(session, principal, repository, manner, verified, left)
        async with worktree_lock(session, "squashed" if manner.squash else "landed"):
            left, made = Uncommitted(False, [], []), None
            if manner.commit_first and worktree.exists:
                made = await shielded(worktree.commit_what_is_left(principal))
            if worktree.exists and (not made or made.conflicts or made.held_back):
                left = await worktree.uncommitted(principal)
            return await self._land(session, principal, repository, manner, verified, left)

    async def verify_and_merge(self, session: Session, principal: Principal, manner: Manner) -> str:
        """Lands the session only if it has hooks and they pass."""
        if manner.commit_first and not is_busy(session) and session.worktree.exists:
            async with worktree_lock(session, "landed"):
                await shielded(session.worktree.commit_what_is_left(principal))
        verified = await self.verify(session, principal)
        await self.require_a_pass(session, principal, verified["runs"], "landed")
        return await self.merge(session, principal, manner, verified)

    async def require_consent(self, session: Session, principal: Principal, base: str, result: str, verb: str) -> None:
        """Refuses a move from `base` to `result` that changes a protected path without a person's word.

        A mistake in the project's settings refuses it for a person too.
        """
        row, config = session.row, await self._base_files.config(session.row, principal)
        if principal.can_consent:
            return
        if paths := await protection.lacking_consent(self._repositories.git(principal), row, base, result, config):
            await self._notifier.note_lack_of_consent(row, some_of(paths))
            said = f"{row.branch} was not {verb}, as {protection.why_protected(row, paths)}"
            raise SpwnError("denied", said, files=paths[:1000], reason="protected")

    async def why_denied(self, session: Session, principal: Principal, status: SessionMergeStatus) -> str | None:
        """Gives why `principal` may not land a session that nothing else blocks.

        A queue that is told this does not call `merge`, so for a finished session it is here that the inbox is told.
        """
        row, git, base, head = session.row, self._repositories.git(principal), status["base"], status["head"]
        if not (base and head and status["ahead"]):
            return None
        try:
            config = await self._base_files.config(row, principal)
        except SpwnError as error:
            return error.message
        if head != row.screened_commit and not session.mid_turn:  # somebody has committed by hand
            if names := await session.worktree.offences(principal, head):
                return why_unpublishable(names)
            await session.save()
        if principal.can_consent or not protection.protected_by_name(status["changedFiles"], row, config):
            return None
        result = (await comparing.preview(git, base, head)).tree
        if not (paths := await protection.lacking_consent(git, row, base, result, config)):
            return None
        if not session.mid_turn and (row.ready or session.run_status == "finished"):
            await self._notifier.note_lack_of_consent(row, some_of(paths))
        return protection.why_protected(row, paths)

    async def mark_ready(self, session: Session, principal: Principal) -> None:
        """From a person, this is also consent to its protected paths as they now are, and to what was taken back."""
        row, consent = session.row, None
        if principal.can_consent and row.branch:
            consent = await self._repositories.git(principal).commit_of(await session.worktree.snapshot(principal))
            if row.base_branch:
                with contextlib.suppress(SpwnError):  # its base is gone, so nothing can land
                    repository = await self._repositories.open(principal)
                    head, base, _ = await branch_tips(session, repository.git)
                    await adopt_dropped_commits(row, repository, head, base.commit)
            await self._notifier.note_lack_of_consent(row, None)
        await session.mark_ready(consent)

    async def expects_checks(self, session: Session, principal: Principal) -> bool:
        """Tells whether the base has a `session-integrate` hook, or a file that looks meant as one."""
        checks = await self._checks(session, principal)
        return bool(checks.scripts or checks.broken)

    async def remove_trial(self, trial: Path, principal: Principal) -> None:
        """Removes the throwaway worktree of a verification that an earlier server was cut off in."""
        await (await self._repositories.open(principal)).remove_worktree(trial)

    async def _checks(self, session: Session, principal: Principal) -> MergeChecks:
        """Gives the base's checks, to be looked at but not run, since their files may be gone by now."""
        async with self._base_files.folder(session.row, principal) as folder:
            return self._hooks.checks(principal.project, folder)

    async def _land(
        self,
        session: Session,
        principal: Principal,
        repository: Repository,
        manner: Manner,
        verified: VerifyOutcome | None,
        left: Uncommitted,
    ) -> str:
        branch, name, sign = session.worktree.branch, session.row.base_branch or "", self._repositories.signs_commits
        refuse_half_done(session, left.half_done, "landed")
        given = manner.message and session.worktree.screening.screen(principal).secrets.mask(manner.message.strip())
        own_message = None if manner.squash else given
        async with repository.locks.landing:
            for _ in range(_RACES):  # against a person, or another program
                head, base, _ = await branch_tips(session, repository.git)
                await refuse_conflicts(session, repository, base.commit, head, left.open_conflicts)
                if verified and (verified["head"], verified["base"]) != (head, base.commit):
                    moved = branch if verified["head"] != head else name
                    raise SpwnError("stale", f"{moved} has moved since the verification: verify again")
                message = own_message or _merge_message(session, principal)
                result = await landing.merged(
                    repository, base.commit, head, message, sign=sign, may_fast_forward=not own_message
                )
                if result == base.commit:
                    return f"{name} already has all of {branch}."
                await self._require_fit(session, principal, repository, head, base.commit, result)
                if manner.squash:
                    landed = await shielded(self._squash(session, principal, repository, head, base, result, given))
                else:
                    landed = await shielded(self._advance(session, principal, repository, head, base, result))
                if landed == base.commit:
                    return f"{name} already has all of {branch}."
                if landed:
                    how = (
                        "squashed" if manner.squash else "by fast-forward" if result == head else "with a merge commit"
                    )
                    return f"Landed {branch} on {name} at {landed[:8]}, {how}."
        raise SpwnError("base-busy", f"{name} kept moving while {branch} was being landed")

    async def _require_fit(
        self, session: Session, principal: Principal, repository: Repository, head: str, base: str, result: str
    ) -> None:
        """Refuses secrets, and what only a person may land: work that has been taken back, and protected paths."""
        row = session.row
        await refuse_offences(session, principal, head, "landed")
        if not principal.can_consent:
            moves = await rewinds.moves_of(repository.git, row.base_branch or "")
            if why := await why_not_again(row, repository, head, base, moves):
                raise SpwnError("denied", f"{row.branch} was not landed: {why}")
        await self.require_consent(session, principal, base, result, "landed")

    async def _squash(
        self,
        session: Session,
        principal: Principal,
        repository: Repository,
        head: str,
        base: Tip,
        merged: str,
        message: str | None,
    ) -> str | None:
        """Like `_advance`, to one commit with the files of `merged`."""
        row, worktree, git = session.row, session.worktree, repository.git
        async with self._confinement.git_in(base.checkout, principal) as there:  # before the session is changed
            await landing.require_free(repository, row.base_branch or "", base, merged, there)
        message = message or f"{worktree.commit_subject(principal)}\n\nSquashed from spwn session {row.id}."
        sign = self._repositories.signs_commits
        squashed = await squashing.squash_commit(git, row, base.commit, merged, message, sign=sign)
        async with squashing.moved_to(git, worktree, principal, head, merged, squashed):
            if squashed != base.commit and not await self._move_base(row, principal, repository, base, squashed):
                return None
        if squashed != base.commit:
            await self._note_landing(session, squashed, squashed)
        return squashed

    async def _advance(
        self, session: Session, principal: Principal, repository: Repository, head: str, base: Tip, result: str
    ) -> str | None:
        """Gives the base's new commit, or None if somebody else has moved it first."""
        if not await self._move_base(session.row, principal, repository, base, result):
            return None
        await self._note_landing(session, head, result)
        return result

    async def _move_base(
        self, row: SessionRow, principal: Principal, repository: Repository, base: Tip, to: str
    ) -> bool:
        name, branches = row.base_branch or "", repository.session_branches
        if not base.exists and name in branches.marked("remote"):  # its local copy is no more a person's than it is
            branches.mark("local", name, row.short_id)
        async with self._confinement.git_in(base.checkout, principal) as there:
            return await landing.advance(repository, name, base, to, there)

    async def _note_landing(self, session: Session, head: str, commit: str) -> None:
        row = session.row
        row.ready, row.consent_commit, row.landed = False, None, {"commit": commit, "head": head, "at": now_ms()}
        await session.save()
        await self._notifier.note_lack_of_consent(row, None)


def _have_passed(runs: list[HookRun] | None) -> bool:
    return bool(runs) and all(run["ok"] for run in runs or [])


def _merge_message(session: Session, principal: Principal) -> str:
    return f"Merge {session.worktree.branch}: {session.worktree.commit_subject(principal)}"
