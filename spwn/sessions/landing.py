"""Lands sessions' work: it verifies the merged result with the base's hooks, and then merges it.

Whatever changes a worktree or a branch is shielded, so it is finished even if its run is stopped meanwhile.
"""

import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded
from spwn.git import rewinds
from spwn.git.repository import Repository
from spwn.hooks.runner import Hooks
from spwn.sessions import batch, landing_notes
from spwn.sessions.base_files import BaseFiles
from spwn.sessions.batch import History
from spwn.sessions.confining import Confinement
from spwn.sessions.consent import Consent
from spwn.sessions.merge_status import SessionMergeStatus, branch_tips, merge_status
from spwn.sessions.merging import LandingOptions, Merging, for_each
from spwn.sessions.notifier import Notifier
from spwn.sessions.principal import Principal
from spwn.sessions.recent_verifications import RecentVerifications
from spwn.sessions.refusals import refuse_conflicts
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session
from spwn.sessions.trial import Trial, Trials
from spwn.sessions.verification_outcome import VerifiedMember, VerifyOutcome
from spwn.sessions.worktree_lock import is_busy, worktree_lock
from spwn.store.sessions import SessionTable


class Landing:
    def __init__(
        self,
        repositories: ProjectRepositories,
        hooks: Hooks,
        base_files: BaseFiles,
        notifier: Notifier,
        confinement: Confinement,
    ) -> None:
        self.consent = Consent(repositories, base_files, notifier)
        self.trials = Trials(repositories, hooks, base_files, confinement)
        self.recent = RecentVerifications(notifier)
        self._confinement = confinement
        self._repositories = repositories
        self._notifier = notifier

    async def repository_of(self, session: Session, principal: Principal) -> Repository:
        """Returns the project's repository. Raises if the session is not open or has no branch."""
        session.require_open()
        session.worktree.require_branch()
        repository = await self._repositories.open(principal)
        await landing_notes.recover(session, principal, repository.git, self._notifier)
        return repository

    async def status(self, session: Session, principal: Principal, table: SessionTable) -> SessionMergeStatus:
        """Compares the session with its base, having first finished a landing of its that was cut short."""
        unfinished = None
        try:
            if session.row.landing:
                await self.repository_of(session, principal)
        except SpwnError as error:
            unfinished = f"its last landing cannot be finished: {error}"
        found = await merge_status(session, principal, self._repositories, table, self._confinement)
        found["blocker"] = unfinished or found["blocker"] or await self.consent.why_denied(session, principal, found)
        return found

    async def verify(
        self,
        session: Session,
        principal: Principal,
        before: Sequence[Session] | None = None,
        *,
        commit_first: bool = False,
        exclusive: bool = False,
    ) -> VerifyOutcome:
        """Runs the hooks on the merged result, with the sessions `before` it merged first if it is in a batch.

        No lock is held meanwhile, so `merge` checks that the result is still the same.
        """

        async def commit(member: Session) -> None:
            if not is_busy(member) and member.worktree.exists:
                async with worktree_lock(member, "landed"):
                    await shielded(member.worktree.commit_what_is_left(principal))

        async def require_resolved(member: Session) -> None:
            still_open = await member.worktree.open_conflicts(principal)
            await refuse_conflicts(member, repository, base.commit, heads[member], still_open)

        async with self._opening(members := [*(before or []), session], principal) as repository:
            await for_each(members if commit_first else [], commit)
            heads, base = await batch.heads_of(members, repository.git)
            await for_each(members, require_resolved)
            steps = await batch.merge_in_turn(repository, principal, heads, base.commit, History(before is not None))
            tree = await repository.git("rev-parse", f"{steps[-1].result}^{{tree}}")
            to_land = [
                VerifiedMember(id=step.session.row.id, head=step.head, ready=step.session.row.ready)
                for step in steps
                if step.result != step.onto
            ]
            running = self.trials.run(members, principal, steps[-1].result, exclusive=exclusive)
            trial = await self.recent.record(running, session.row, [each.row for each in members], principal)
        return _outcome(trial, heads[session], base.commit, tree, None if before is None else to_land)

    async def verify_base(self, session: Session, principal: Principal, *, exclusive: bool) -> VerifyOutcome:
        """Runs the hooks on the session's base as it is, in the way that they would be run on its merge."""
        async with self._opening([session], principal) as repository:
            base = (await branch_tips(session, repository.git))[1].commit
            tree = await repository.git("rev-parse", f"{base}^{{tree}}")
            running = self.trials.run([session], principal, base, exclusive=exclusive)
            trial = await self.recent.record(running, session.row, [], principal)
        return _outcome(trial, base, base, tree, None)

    async def mark_ready(self, session: Session, principal: Principal, revision: str | None = None) -> None:
        """Marks a session ready to land. If all of its work is uncommitted, that is committed first."""
        worktree = session.worktree
        with contextlib.suppress(SpwnError):  # the session is in a turn, which will commit, or its base is gone
            if session.row.branch and worktree.exists:
                repository = await self.repository_of(session, principal)
                head, base, _ = await branch_tips(session, repository.git)
                if not (await repository.divergence(base.commit, head)).ahead:
                    async with worktree_lock(session, "committed"):
                        await shielded(worktree.commit_what_is_left(principal))
        await self.consent.mark_ready(session, principal, revision)

    async def require_a_pass(self, session: Session, principal: Principal, trial: Trial, verb: str) -> None:
        """Raises unless hooks have run and passed. The error holds the output of those that failed."""
        if not trial.has_passed:
            outputs = "".join(f"\n{run['script']}:\n{run['output']}" for run in trial.runs or [] if not run["ok"])
            why = "a check failed" if outputs else ". ".join((await self.trials.checks(session, principal)).warnings)
            raise SpwnError("verify", f"not {verb}: {why or 'there is no session-integrate hook'}{outputs}")

    async def merge(
        self,
        session: Session,
        principal: Principal,
        options: LandingOptions,
        verified: VerifyOutcome | None,
        find: Callable[[str], Session | None] = lambda id: None,
    ) -> str:
        """Lands the session after any others that `verified` lists, and returns a summary.

        `find` looks those up by id.
        """
        repository = await self.repository_of(session, principal)
        if verified and not (verified["ok"] or verified["noScripts"]):
            raise SpwnError("verify", f"{session.worktree.branch} was not landed: its verification failed")
        members = [*await self._still_to_land(session, repository, verified, find), session] if verified else [session]
        async with self._opening(members, principal):
            parts = self._repositories, self._confinement, self.consent, self._notifier
            return await Merging(members, principal, options, verified, repository, *parts).land()

    async def verify_and_merge(self, session: Session, principal: Principal, options: LandingOptions) -> str:
        """Lands the session only if it has hooks and they pass."""
        verified = await self.verify(session, principal, commit_first=options.commit_first)
        await self.require_a_pass(session, principal, Trial(verified["runs"]), "landed")
        return await self.merge(session, principal, options, verified)

    async def expects_checks(self, session: Session, principal: Principal) -> bool:
        """Returns whether the base has a `session-integrate` hook, or a file that looks meant as one."""
        checks = await self.trials.checks(session, principal)
        return bool(checks.scripts or checks.broken)

    async def remove_trial(self, trial: Path, principal: Principal) -> None:
        """Removes the throwaway worktree of a verification that an earlier server left unfinished."""
        await (await self._repositories.open(principal)).remove_worktree(trial)

    @contextlib.asynccontextmanager
    async def _opening(self, members: Sequence[Session], principal: Principal) -> AsyncIterator[Repository]:
        """Yields the repository, and keeps the members' folders from being shelved meanwhile."""
        batch.require_one_base(members)
        async with contextlib.AsyncExitStack() as looking:
            for member in members:
                with batch.about(member):
                    await looking.enter_async_context(member.shelving.looking(principal))
                    repository = await self.repository_of(member, principal)
            yield repository

    async def _still_to_land(
        self, session: Session, repository: Repository, verified: VerifyOutcome, find: Callable[[str], Session | None]
    ) -> list[Session]:
        """Returns the other members whose verified work the base still lacks."""
        others, members = [each for each in verified.get("members") or [] if each["id"] != session.row.id], []
        base = (await branch_tips(session, repository.git))[1].commit if others else None
        for each in others:
            if base and base != verified["base"] and await rewinds.has_commit(repository.git, base, each["head"]):
                continue
            if (member := find(each["id"])) is None:
                why = f"session {each['id'][:8]} has been deleted since the verification: verify again"
                raise SpwnError("stale", why, session=each["id"])
            members.append(member)
        return members


def _outcome(trial: Trial, head: str, base: str, tree: str, members: list[VerifiedMember] | None) -> VerifyOutcome:
    return {
        "ok": trial.has_passed,
        "noScripts": trial.runs is None,
        "runs": trial.runs or [],
        "head": head,
        "base": base,
        "tree": tree,
        "members": members,
        "overlapped": trial.has_overlapped,
    }
