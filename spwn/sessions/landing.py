"""Gets a session's work onto its base: sync, verify, merge and push.

Whatever changes a worktree or a branch is shielded, so it is finished even if its run is stopped meanwhile.
"""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal

from typing_extensions import TypeAliasType, TypedDict

from spwn.core.errors import SpwnError, some_of
from spwn.core.project_config import ProjectConfig
from spwn.core.waiting import now_ms, shielded
from spwn.git import comparing, landing, rewinds, syncing
from spwn.git.comparing import Tip
from spwn.git.repository import Repository
from spwn.hooks.runner import HookRun, Hooks, MergeChecks
from spwn.sessions import protection
from spwn.sessions.base_files import BaseFiles
from spwn.sessions.confining import Confinement
from spwn.sessions.merge_status import SessionMergeStatus, branch_tips, why_half_done
from spwn.sessions.notifier import Notifier
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session
from spwn.sessions.taken_back import adopt_dropped_commits, has_new_work, why_not_again
from spwn.sessions.trial import run_trial
from spwn.sessions.worktree import Uncommitted

_RACES = 5
_LEFT_UNCOMMITTED = "What was left uncommitted"


class UpToDate(TypedDict):
    outcome: Literal["upToDate"]


class Merged(TypedDict):
    outcome: Literal["merged"]
    summary: str


class Conflicted(TypedDict):
    outcome: Literal["conflicted"]
    conflicts: list[str]


class ReplayedResolution(TypedDict):
    outcome: Literal["replayedResolution"]
    files: list[str]


SyncOutcome = TypeAliasType("SyncOutcome", UpToDate | Merged | Conflicted | ReplayedResolution)


class VerifyOutcome(TypedDict):
    ok: bool
    """False if there are no scripts."""
    noScripts: bool
    runs: list[HookRun]
    head: str
    base: str


class Pushed(TypedDict):
    remote: str
    branch: str
    commit: str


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

    async def sync(self, session: Session, principal: Principal) -> SyncOutcome:
        repository = await self._repository_of(session, principal)
        async with _worktree_lock(session, "synced"):
            synced = await shielded(_sync(session, principal, repository))
        self._notifier.note_change(session.row)
        return synced

    async def abort_sync(self, session: Session, principal: Principal) -> None:
        await self._repository_of(session, principal)
        async with _worktree_lock(session, "reset"):
            if session.worktree.has_open_merge or syncing.is_aborting(session.worktree.path):
                await session.worktree.abort_merge(principal)

    async def verify(self, session: Session, principal: Principal) -> VerifyOutcome:
        """Runs the hooks on the merged result. No lock is held meanwhile, so `merge` checks that nothing has moved."""
        repository = await self._repository_of(session, principal)
        head, base, _ = await branch_tips(session, repository.git)
        still_open = await session.worktree.open_conflicts(principal)
        await _refuse_conflicts(session, repository, base.commit, head, still_open)
        result = await landing.merged(repository, base.commit, head, _merge_message(session, principal), sign=False)
        async with self._base_files.folder(session.row, principal, whole=True) as folder:
            checks = self._hooks.checks(principal.project, folder)
            if not (checks.scripts or checks.failures):
                for warning in checks.warnings:
                    principal.log("warn", warning)
                return {"ok": False, "noScripts": True, "runs": [], "head": head, "base": base.commit}
            branch = await self._base_files.persons_branch_under(session.row, principal)
            runs = await run_trial(session.worktree, repository, self._hooks, principal, result, checks, branch)
        ok = bool(runs) and all(run["ok"] for run in runs)
        return {"ok": ok, "noScripts": False, "runs": runs, "head": head, "base": base.commit}

    async def merge(
        self, session: Session, principal: Principal, *, commit_first: bool, verified: VerifyOutcome | None
    ) -> str:
        """Lands the session's branch on its base, and gives a sentence that says how."""
        repository, worktree = await self._repository_of(session, principal), session.worktree
        if verified and not (verified["ok"] or verified["noScripts"]):
            raise SpwnError("verify", f"{worktree.branch} was not landed: its verification failed")
        if _is_busy(session):
            if (left := await worktree.uncommitted(principal)).has_work:
                raise _busy(session, "landed")
            return await self._land(session, principal, repository, verified, left)
        async with _worktree_lock(session, "landed"):
            left, made = Uncommitted(False, [], []), None
            if commit_first and worktree.exists:
                made = await shielded(worktree.commit(principal, _LEFT_UNCOMMITTED))
            if worktree.exists and (not made or made.conflicts or made.held_back):
                left = await worktree.uncommitted(principal)
            return await self._land(session, principal, repository, verified, left)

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
                return _why_unpublishable(names)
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

    async def verify_and_merge(self, session: Session, principal: Principal, *, commit_first: bool) -> str:
        """Lands the session only if it has hooks and they pass. The error holds the output of those that failed."""
        if commit_first and not _is_busy(session) and session.worktree.exists:
            async with _worktree_lock(session, "landed"):
                await shielded(session.worktree.commit(principal, _LEFT_UNCOMMITTED))
        if not (verified := await self.verify(session, principal))["ok"]:
            outputs = "".join(f"\n{run['script']}:\n{run['output']}" for run in verified["runs"] if not run["ok"])
            why = "a check failed" if outputs else ". ".join((await self._checks(session, principal)).warnings)
            raise SpwnError("verify", f"not landed: {why or 'there is no session-integrate hook'}{outputs}")
        return await self.merge(session, principal, commit_first=commit_first, verified=verified)

    async def expects_checks(self, session: Session, principal: Principal) -> bool:
        """Tells whether the base has a `session-integrate` hook, or a file that looks meant as one."""
        checks = await self._checks(session, principal)
        return bool(checks.scripts or checks.broken)

    async def push(self, session: Session, principal: Principal, remote: str) -> Pushed:
        """Pushes the branch, never by force. It sets no upstream, which would need the lock on `.git/config`."""
        repository, branch = await self._repository_of(session, principal), session.worktree.branch
        git = repository.git.with_env(**await self._repositories.credentials(principal))
        async with self._confinement.git_in(session.worktree.path, principal):  # which brings out what a crash has left
            commit = await git("rev-parse", "--verify", f"refs/heads/{branch}")
        await _refuse_offences(session, principal, commit, "pushed")
        if (repository.common_dir / "lfs/objects").exists():  # the pre-push hook's job, but no hook runs
            await git("lfs", "push", "--", remote, f"refs/heads/{branch}")
        options = ("-q", "--no-follow-tags", "--recurse-submodules=no")
        await git("push", *options, "--", remote, f"{commit}:refs/heads/{branch}")
        return {"remote": remote, "branch": branch, "commit": commit}

    async def remove_trial(self, trial: Path, principal: Principal) -> None:
        """Removes the throwaway worktree of a verification that an earlier server was cut off in."""
        await (await self._repositories.open(principal)).remove_worktree(trial)

    async def _repository_of(self, session: Session, principal: Principal) -> Repository:
        """Gives the project's repository, having refused a session that is not open or has no branch."""
        session.require_open()
        session.worktree.require_branch()
        return await self._repositories.open(principal)

    async def _checks(self, session: Session, principal: Principal) -> MergeChecks:
        """Gives the base's checks, to be looked at but not run, since their files may be gone by now."""
        async with self._base_files.folder(session.row, principal) as folder:
            return self._hooks.checks(principal.project, folder)

    async def _land(
        self,
        session: Session,
        principal: Principal,
        repository: Repository,
        verified: VerifyOutcome | None,
        left: Uncommitted,
    ) -> str:
        branch, name, sign = session.worktree.branch, session.row.base_branch or "", self._repositories.signs_commits
        if why := why_half_done(left.half_done):
            raise SpwnError("denied", f"{branch} was not landed: {why}", files=left.half_done)
        async with repository.locks.landing:
            for _ in range(_RACES):  # against a person, or another program
                head, base, _ = await branch_tips(session, repository.git)
                await _refuse_conflicts(session, repository, base.commit, head, left.open_conflicts)
                if verified and (verified["head"], verified["base"]) != (head, base.commit):
                    moved = branch if verified["head"] != head else name
                    raise SpwnError("stale", f"{moved} has moved since the verification: verify again")
                message = _merge_message(session, principal)
                result = await landing.merged(repository, base.commit, head, message, sign=sign)
                if result == base.commit:
                    return f"{name} already has all of {branch}."
                config = await self._base_files.config(session.row, principal)
                await _refuse_offences(session, principal, head, "landed")
                if not principal.can_consent:
                    await self._require_consent(session, repository, head, base.commit, result, config)
                if await shielded(self._advance(session, principal, repository, head, base, result)):
                    how = "by fast-forward" if result == head else "with a merge commit"
                    return f"Landed {branch} on {name} at {result[:8]}, {how}."
        raise SpwnError("base-busy", f"{name} kept moving while {branch} was being landed")

    async def _require_consent(
        self, session: Session, repository: Repository, head: str, base: str, result: str, config: ProjectConfig
    ) -> None:
        """Refuses what only a person may land: protected paths, and work that a person has taken back."""
        row, git = session.row, repository.git
        if why := await why_not_again(row, repository, head, base, await rewinds.moves_of(git, row.base_branch or "")):
            raise SpwnError("denied", f"{row.branch} was not landed: {why}")
        if paths := await protection.lacking_consent(git, row, base, result, config):
            await self._notifier.note_lack_of_consent(row, some_of(paths))
            said = f"{row.branch} was not landed, as {protection.why_protected(row, paths)}"
            raise SpwnError("denied", said, files=paths[:1000], reason="protected")

    async def _advance(
        self, session: Session, principal: Principal, repository: Repository, head: str, base: Tip, result: str
    ) -> bool:
        row = session.row
        async with self._confinement.git_in(base.checkout, principal) as there:
            if not await landing.advance(repository, row.base_branch or "", base, result, there):
                return False
        row.ready, row.consent_commit, row.landed = False, None, {"commit": result, "head": head, "at": now_ms()}
        await session.save()
        await self._notifier.note_lack_of_consent(row, None)
        return True


async def _sync(session: Session, principal: Principal, repository: Repository) -> SyncOutcome:
    row, worktree = session.row, session.worktree
    if still_open := (await worktree.commit(principal, _LEFT_UNCOMMITTED)).conflicts:
        return {"outcome": "conflicted", "conflicts": still_open}
    head, base, _ = await branch_tips(session, repository.git)
    behind, _, marked = await repository.divergence(base.commit, head)
    if marked:
        return {"outcome": "conflicted", "conflicts": marked}
    if not behind:
        return {"outcome": "upToDate"}
    has_nothing_new = row.landed and not await has_new_work(row, repository.git, head, base.commit)
    if (replayed := await worktree.merge_in(principal, head, base.commit)) is None:
        if row.landed and has_nothing_new:  # what the sync has brought is not new work either
            row.landed = {**row.landed, "head": await repository.git.commit_of(f"refs/heads/{worktree.branch}")}
            await session.save()
        commits = f"{behind} commit{'s' * (behind != 1)}"
        return {"outcome": "merged", "summary": f"Merged {commits} from {session.row.base_branch}."}
    if still_open := (await worktree.commit(principal, "A recorded resolution")).conflicts:
        return {"outcome": "conflicted", "conflicts": still_open}
    return {"outcome": "replayedResolution", "files": replayed}


async def _refuse_conflicts(
    session: Session, repository: Repository, base: str, head: str, still_open: list[str]
) -> None:
    branch = session.worktree.branch
    if files := still_open or (await repository.divergence(base, head)).marked:
        raise SpwnError("conflict", f"{branch} has unresolved conflicts in {', '.join(files)}", files=files)
    if session.worktree.has_open_merge:
        raise SpwnError("conflict", f"{branch} has a merge that is resolved but not committed: sync it", files=[])


async def _refuse_offences(session: Session, principal: Principal, head: str, verb: str) -> None:
    if names := await session.worktree.offences(principal, head):
        said = f"{session.worktree.branch} was not {verb}, as {_why_unpublishable(names)}"
        raise SpwnError("denied", said, files=names)


def _why_unpublishable(names: list[str]) -> str:
    advice = "The end of its next turn takes that out, unless it has been pushed"
    return f"its commits hold what must not be published: {some_of(names)}. {advice}"


@contextlib.asynccontextmanager
async def _worktree_lock(session: Session, verb: str) -> AsyncIterator[None]:
    """Takes the worktree's lock, but does not wait for a turn or a person to give it up."""
    if _is_busy(session):
        raise _busy(session, verb)
    async with session.worktree.lock:
        session.require_open()
        yield


def _is_busy(session: Session) -> bool:
    return session.mid_turn or session.attached


def _busy(session: Session, verb: str) -> SpwnError:
    why = "a person is attached to it" if session.attached else "it is in the middle of a turn"
    return SpwnError("conflict", f"session {session.row.short_id} cannot be {verb} now: {why}", files=[])


def _merge_message(session: Session, principal: Principal) -> str:
    return f"Merge {session.worktree.branch}: {session.worktree.commit_subject(principal)}"
