"""Lands one session or a batch of them. The base is moved once, so either all of them land or none does."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded
from spwn.git import landing, remotes, rewinds
from spwn.git.comparing import Tip
from spwn.git.repository import Repository
from spwn.sessions import batch, landing_notes, pulling, squashing
from spwn.sessions.batch import History, Step, about
from spwn.sessions.confining import Confinement
from spwn.sessions.consent import Consent
from spwn.sessions.notifier import Notifier
from spwn.sessions.own_work import OwnWork
from spwn.sessions.principal import Principal
from spwn.sessions.refusals import refuse_conflicts, refuse_half_done, refuse_unpublishable
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session
from spwn.sessions.taken_back import why_not_again
from spwn.sessions.verification_outcome import VerifyOutcome
from spwn.sessions.worktree import Uncommitted
from spwn.sessions.worktree_lock import busy, is_busy, worktree_lock
from spwn.store.sessions import LandingNote

_MOST_TRIES = 5
_MEMBERS_AT_ONCE = 8


class LandingOptions(NamedTuple):
    """The options of a landing."""

    commit_first: bool = True
    squash: bool = False
    message: str | None = None
    """The message for the landing's commit. With one, the base is not fast-forwarded."""
    remote: str | None = None
    """A remote to push the base to. It goes first, so that the local base never has what the remote refused."""
    revision: str | None = None
    """That of the diff which a person was shown. No other work of the session's is landed."""


@dataclass(frozen=True)
class Merging:
    members: Sequence[Session]
    """The sessions, in the order in which they land. The last is the one that `merge` was called on."""
    principal: Principal
    options: LandingOptions
    verified: VerifyOutcome | None
    repository: Repository
    repositories: ProjectRepositories
    confinement: Confinement
    consent: Consent
    notifier: Notifier

    async def land(self) -> str:
        """Lands the sessions, and returns a sentence that says how."""
        left: dict[Session, Uncommitted] = {}

        async def commit_if_asked(session: Session) -> None:
            left[session] = await self._commit_if_asked(session, is_locked=session in locked)

        async with contextlib.AsyncExitStack() as locks:
            locked = [each for each in self.members if self._is_a_batch or self.options.squash or not is_busy(each)]
            for session in sorted(locked, key=lambda each: each.row.id):  # so that two batches cannot deadlock
                with about(session):
                    verb = "squashed" if self.options.squash else "landed"
                    await locks.enter_async_context(worktree_lock(session, verb))
            await for_each(self.members, commit_if_asked)
            async with self.repository.locks.landing:
                for _ in range(_MOST_TRIES):  # a person or another program may move the base meanwhile
                    if summary := await self._try_to_land(left):
                        return summary
        raise SpwnError("base-busy", f"{self._base_name} kept moving while {self._branch} was being landed")

    @property
    def _is_a_batch(self) -> bool:
        return bool(self.verified and self.verified.get("members") is not None)

    @property
    def _base_name(self) -> str:
        return self.members[-1].row.base_branch or ""

    @property
    def _branch(self) -> str:
        return self.members[-1].worktree.branch

    async def _commit_if_asked(self, session: Session, *, is_locked: bool) -> Uncommitted:
        """Commits the session's work if `commit_first` is set, and returns what is left uncommitted."""
        worktree, left, made = session.worktree, Uncommitted(False, [], []), None
        if is_locked and self.options.commit_first and worktree.exists:
            made = await shielded(worktree.commit_what_is_left(self.principal))
        if worktree.exists and (not made or made.conflicts or made.held_back):
            left = await worktree.uncommitted(self.principal)
        if left.has_work and not is_locked:
            raise busy(session, "landed")
        refuse_half_done(session, left.half_done, "landed")
        return left

    async def _try_to_land(self, left: Mapping[Session, Uncommitted]) -> str | None:
        """Tries once to land. Returns a summary, or None if someone else has moved the base first."""
        repository = self.repository
        heads, base = await batch.heads_of(self.members, repository.git)
        await for_each(
            self.members,
            lambda each: refuse_conflicts(each, repository, base.commit, heads[each], left[each].open_conflicts),
        )
        if self.options.revision:
            asked = self.members[-1]
            work = await OwnWork.up_to(heads[asked], base.commit, asked.row, repository.git)
            await work.require_as_shown(self.options.revision, repository.git)
        steps = [step for step in await self._merge_as_verified(heads, base.commit) if step.result != step.onto]
        if steps:
            await self._require_fit(steps, base.commit)
        notes = await self._squashed(steps, base) if self.options.squash else self._as_merged(steps)
        result = notes[steps[-1].session]["commit"] if steps else base.commit
        if steps and not await shielded(self._move(notes, base, result)):
            return None
        if result == base.commit:
            return f"{self._base_name} already has all of {self._branch}."
        is_fast_forward = all(step.result == step.head for step in steps)
        merges = "with a merge commit" if len(steps) == 1 else "with merge commits"
        how = "squashed" if self.options.squash else "by fast-forward" if is_fast_forward else merges
        branches = ", ".join(step.session.worktree.branch for step in steps)
        return f"Landed {branches} on {self._base_name} at {result[:8]}, {how}."

    async def _merge_as_verified(self, heads: Mapping[Session, str], base: str) -> list[Step]:
        """Works out the merges, and refuses a result whose files differ from those that were verified."""
        options, verified, sign = self.options, self.verified, self.repositories.signs_commits
        history = History(self._is_a_batch) if options.squash else History(self._is_a_batch, self._message, sign)
        moved = self._what_has_moved(heads, base)
        try:
            steps = await batch.merge_in_turn(self.repository, self.principal, heads, base, history)
        except SpwnError as error:
            raise (moved if moved and error.code == "conflict" else error) from None
        if not verified:
            return steps
        tree = await self.repository.git("rev-parse", f"{steps[-1].result}^{{tree}}")
        if tree != verified.get("tree", "" if moved else tree):  # a result that 0.1.0 stored has no tree
            raise moved or SpwnError("stale", "the merge no longer gives what was verified: verify again")
        return steps

    def _what_has_moved(self, heads: Mapping[Session, str], base: str) -> SpwnError | None:
        if not (verified := self.verified):
            return None
        were = {each["id"]: each["head"] for each in verified.get("members") or []}
        for session, head in heads.items():
            if head != were.get(session.row.id, verified["head"]):
                return stale(session.worktree.branch, session=session.row.id)
        return stale(self._base_name) if verified["base"] != base else None

    @property
    def _message(self) -> str | None:
        given, screening = self.options.message, self.members[-1].worktree.screening
        return screening.scanner(self.principal).secrets.mask(given.strip()) if given else None

    async def _require_fit(self, steps: Sequence[Step], base: str) -> None:
        """Refuses secrets, and what only a person may land: protected paths, and work that was dropped from
        the base.
        """
        principal, repository, heads = self.principal, self.repository, {step.session: step.head for step in steps}
        moves = None if principal.can_consent else await rewinds.moves_of(repository.git, self._base_name)

        were_ready = {each["id"] for each in (self.verified and self.verified.get("members")) or [] if each["ready"]}

        async def require_fit(session: Session) -> None:
            if session.row.id in were_ready and not session.row.ready:
                since = "it has been given more to do since the verification, and is no longer ready"
                raise SpwnError("conflict", f"{session.row.branch} was not landed: {since}", files=[])
            await refuse_unpublishable(session, principal, heads[session], "landed")
            if moves is not None and (why := await why_not_again(session.row, repository, heads[session], base, moves)):
                raise SpwnError("denied", f"{session.row.branch} was not landed: {why}")

        await for_each(list(heads), require_fit)
        await self.consent.require_for(steps, principal, "landed")

    def _as_merged(self, steps: Sequence[Step]) -> dict[Session, LandingNote]:
        return {
            session: LandingNote(
                head=head, merged=result, onto=onto, result=result, commit=steps[-1].result, is_squashed=False
            )
            for session, head, onto, result in steps
        }

    async def _squashed(self, steps: Sequence[Step], base: Tip) -> dict[Session, LandingNote]:
        """Makes one commit for each step, with the files that its merge has."""
        git, principal, notes, onto = self.repository.git, self.principal, self._as_merged(steps), base.commit
        if steps:
            async with self.confinement.git_in(base.checkout, principal) as there:  # before any ref is written
                await landing.require_free(self.repository, self._base_name, base, steps[-1].result, there)
        for session, note in notes.items():
            row, given = session.row, self._message if session is self.members[-1] else None
            message = given or f"{session.worktree.commit_subject(principal)}\n\nSquashed from spwn session {row.id}."
            with about(session):
                await squashing.require_its_own_checkout(git, session.worktree, principal)
            sign = self.repositories.signs_commits
            squashed = await squashing.squash_commit(git, row, onto, note["merged"], message, sign=sign)
            note["onto"], note["result"], note["is_squashed"], onto = onto, squashed, True, squashed
        for note in notes.values():
            note["commit"] = onto
        return notes

    async def _move(self, notes: Mapping[Session, LandingNote], base: Tip, result: str) -> bool:
        """Writes the landing notes and moves the base. Returns False if someone else has moved it first."""
        has_moved = False
        try:
            await self._save_notes(notes)
            has_moved = result == base.commit or await self._move_base(base, result)
        finally:
            if not (has_moved or self.options.remote):
                await self._save_notes(dict.fromkeys(notes))

        async def finish(session: Session) -> None:
            git, head = self.repository.git, notes[session]["head"]
            try:
                await landing_notes.finish(session, self.principal, git, self.notifier, head)
            except SpwnError as error:  # the session's note stays, so this is tried again
                self.principal.log("warn", f"session {session.row.short_id} has landed, but is not up to date: {error}")

        await for_each(list(notes) if has_moved else [], finish)
        return has_moved

    async def _save_notes(self, notes: Mapping[Session, LandingNote | None]) -> None:
        for session, note in notes.items():
            session.row.landing = note
        await asyncio.gather(*(session.save() for session in notes))

    async def _move_base(self, base: Tip, to: str) -> bool:
        name, repository, branches = self._base_name, self.repository, self.repository.session_branches
        # The remote's branch is a session's, so its local copy is too.
        if not base.exists and name in branches.marked("remote"):
            branches.mark("local", name, self.members[-1].row.short_id)
        async with self.confinement.git_in(base.checkout, self.principal) as there:
            if self.options.remote and not await branches.includes(repository.git, name):
                await landing.require_free(repository, name, base, to, there)
                await self._push(self.options.remote, to)
            return await landing.advance(repository, name, base, to, there)

    async def _push(self, remote: str, commit: str) -> None:
        repository, name = self.repository, self._base_name
        git = repository.git.with_env(**await self.repositories.credentials(self.principal))
        await remotes.require_known(git, remote)
        if theirs := await pulling.fetch_tip(repository, git, remote, name):
            await pulling.require_nothing_taken_off(repository, remote, name, theirs, commit)
        try:
            await remotes.push(git, remote, commit, name, with_lfs=repository.has_lfs)
        except SpwnError as error:
            why = f"{name} on {remote} has commits that {name} lacks: use pullBase, and verify again"
            raise (SpwnError("stale", why) if error.code == "conflict" else error) from None
        async with repository.locks.remotes:
            await remotes.note_tip(git, remote, name, commit)


def stale(branch: str, **details: object) -> SpwnError:
    return SpwnError("stale", f"{branch} has moved since the verification: verify again", **details)


async def for_each(members: Sequence[Session], work: Callable[[Session], Awaitable[None]]) -> None:
    """Runs `work` on several sessions at once. When all have ended, it raises the first error, if any."""
    turns = asyncio.Semaphore(_MEMBERS_AT_ONCE)

    async def one(session: Session) -> None:
        async with turns:
            with about(session):
                await work(session)

    for outcome in await asyncio.gather(*map(one, members), return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
