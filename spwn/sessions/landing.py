"""Gets a session's work onto its base: sync, verify, merge and push.

Whatever changes a worktree or a branch is shielded, so it is finished even if its run is stopped meanwhile.
"""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal

from typing_extensions import TypeAliasType, TypedDict

from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded
from spwn.git import landing
from spwn.git.repository import Repository
from spwn.hooks.runner import HookRun, Hooks
from spwn.sessions.merge_status import branch_tips
from spwn.sessions.notifier import Notifier
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session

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
    def __init__(self, repositories: ProjectRepositories, hooks: Hooks, notifier: Notifier) -> None:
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
            if session.worktree.has_open_merge:
                await session.worktree.abort_merge(principal)

    async def verify(self, session: Session, principal: Principal) -> VerifyOutcome:
        """Runs the hooks on the merged result. No lock is held meanwhile, so `merge` checks that nothing has moved."""
        repository = await self._repository_of(session, principal)
        head, base, _ = await branch_tips(session, repository.git)
        still_open = await session.worktree.open_conflicts(principal)
        await _refuse_conflicts(session, repository, base.commit, head, still_open)
        result = await landing.merged(repository, base.commit, head, _merge_message(session), sign=False)
        if not self._has_checks(principal):
            for warning in self._checks_never_run(principal):
                principal.log("warn", warning)
            return {"ok": False, "noScripts": True, "runs": [], "head": head, "base": base.commit}
        runs = await session.worktree.run_trial(principal, result)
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
            has_work, still_open = await worktree.uncommitted(principal)
            if has_work:
                raise _busy(session, "landed")
            return await self._land(session, repository, verified, still_open)
        async with _worktree_lock(session, "landed"):
            if commit_first and worktree.exists:
                still_open = (await shielded(worktree.commit(principal, _LEFT_UNCOMMITTED))).conflicts
            else:
                still_open = await worktree.open_conflicts(principal)
            return await self._land(session, repository, verified, still_open)

    async def verify_and_merge(self, session: Session, principal: Principal, *, commit_first: bool) -> str:
        """Lands the session only if it has hooks and they pass. The error holds the output of those that failed."""
        if commit_first and not _is_busy(session) and session.worktree.exists:
            async with _worktree_lock(session, "landed"):
                await shielded(session.worktree.commit(principal, _LEFT_UNCOMMITTED))
        if not (verified := await self.verify(session, principal))["ok"]:
            outputs = "".join(f"\n{run['script']}:\n{run['output']}" for run in verified["runs"] if not run["ok"])
            why = "a check failed" if outputs else ". ".join(self._checks_never_run(principal))
            raise SpwnError("verify", f"not landed: {why or 'there is no session-integrate hook'}{outputs}")
        return await self.merge(session, principal, commit_first=commit_first, verified=verified)

    def expects_checks(self, principal: Principal) -> bool:
        """Tells whether the project has a `session-integrate` hook, or a file that looks meant as one."""
        return self._has_checks(principal) or bool(self._checks_never_run(principal))

    async def push(self, session: Session, principal: Principal, remote: str) -> Pushed:
        """Pushes the branch, never by force. It sets no upstream, which would need the lock on `.git/config`."""
        repository, branch = await self._repository_of(session, principal), session.worktree.branch
        git = repository.git.with_env(**await self._repositories.credentials(principal))
        commit = await git("rev-parse", "--verify", f"refs/heads/{branch}")
        if (repository.common_dir / "lfs/objects").exists():  # the pre-push hook's job, but no hook runs
            await git("lfs", "push", "--", remote, f"refs/heads/{branch}")
        options = ("-q", "--no-follow-tags", "--recurse-submodules=no")
        await git("push", *options, "--", remote, f"{commit}:refs/heads/{branch}")
        return {"remote": remote, "branch": branch, "commit": commit}

    async def remove_trial(self, trial: Path, principal: Principal) -> None:
        """Removes the throwaway worktree of a verification that an earlier server was cut off in."""
        await (await self._repositories.open(principal)).remove_worktree(trial, None)

    async def _repository_of(self, session: Session, principal: Principal) -> Repository:
        """Gives the project's repository, having refused a session that is not open or has no branch."""
        session.require_open()
        session.worktree.require_branch()
        return await self._repositories.open(principal)

    def _has_checks(self, principal: Principal) -> bool:
        return bool(self._hooks.scripts(principal.project, "session-integrate"))

    def _checks_never_run(self, principal: Principal) -> list[str]:
        return self._hooks.never_run(principal.project, "session-integrate")

    async def _land(
        self, session: Session, repository: Repository, verified: VerifyOutcome | None, still_open: list[str]
    ) -> str:
        branch, name, sign = session.worktree.branch, session.row.base_branch or "", self._repositories.signs_commits
        async with repository.locks.landing:
            for _ in range(_RACES):  # against a person, or another program
                head, base, _ = await branch_tips(session, repository.git)
                await _refuse_conflicts(session, repository, base.commit, head, still_open)
                if verified and (verified["head"], verified["base"]) != (head, base.commit):
                    moved = branch if verified["head"] != head else name
                    raise SpwnError("stale", f"{moved} has moved since the verification: verify again")
                result = await landing.merged(repository, base.commit, head, _merge_message(session), sign=sign)
                if result == base.commit:
                    return f"{name} already has all of {branch}."
                if await shielded(landing.advance(repository, name, base, result)):
                    session.row.ready = False
                    await session.save()
                    how = "by fast-forward" if result == head else "with a merge commit"
                    return f"Landed {branch} on {name} at {result[:8]}, {how}."
        raise SpwnError("base-busy", f"{name} kept moving while {branch} was being landed")


async def _sync(session: Session, principal: Principal, repository: Repository) -> SyncOutcome:
    worktree = session.worktree
    if still_open := (await worktree.commit(principal, _LEFT_UNCOMMITTED)).conflicts:
        return {"outcome": "conflicted", "conflicts": still_open}
    head, base, _ = await branch_tips(session, repository.git)
    behind, _, marked = await repository.divergence(base.commit, head)
    if marked:
        return {"outcome": "conflicted", "conflicts": marked}
    if not behind:
        return {"outcome": "upToDate"}
    if (replayed := await worktree.merge_in(principal, head, base.commit)) is None:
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


def _merge_message(session: Session) -> str:
    return f"Merge {session.worktree.branch}: {session.worktree.commit_subject}"
