"""Getting a session's work onto its base: sync, verify, merge and push."""

import contextlib
import secrets
from collections.abc import AsyncIterator
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.models import Model
from spwn.core.waiting import shielded
from spwn.git import conflicts, landing, syncing
from spwn.git.commits import Committed, is_uncommitted_work
from spwn.git.repository import Repository
from spwn.git.status import status
from spwn.hooks.runner import HookRun
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session
from spwn.sessions.standing import branch_of, ends

TRIAL = "trial-"
_RACES = 5


class Verified(Model):
    ok: bool
    no_scripts: bool = False
    runs: list[HookRun] = []  # noqa: RUF012 (pydantic copies defaults)
    head: str
    base: str


class Merging:
    """Whatever changes a worktree or a branch is seen through to its end, even if its run is stopped meanwhile."""

    def __init__(self, session: Session, principal: Principal, repository: Repository) -> None:
        self._repository = repository
        self._session = session
        self._row = session.row
        self._principal = principal
        self._shared = session.desk.shared
        self._branch = branch_of(session.row)
        self._git = repository.git
        self._worktree = self._git.in_worktree(Path(session.row.cwd))
        self._sign = self._shared.settings.current.sign_commits

    @classmethod
    async def of(cls, session: Session, principal: Principal) -> "Merging":
        session.require_open()
        return cls(session, principal, await session.desk.shared.repository(principal))

    async def sync(self) -> dict[str, object]:
        async with self._floor("synced"):
            synced = await shielded(self._sync())
        self._shared.changes.note("sessions")
        return synced

    async def abort_sync(self) -> None:
        async with self._floor("reset"):
            if conflicts.merge_head(self._worktree.folder):
                ref = f"refs/spwn/aborted/{self._row.id[:8]}"
                await shielded(syncing.abort(self._worktree, ref))
                self._principal.log("info", f"session {self._row.id[:8]}: the aborted sync is saved as {ref}")

    async def verify(self) -> Verified:
        """Holds no lock while the hooks run, so `merge` checks that nothing has moved."""
        head, base, _ = await ends(self._row, self._git)
        await self._refuse_conflicts(base.commit, head, await self._open_conflicts())
        result = await landing.merged(self._repository, base.commit, head, self._message(), sign=False)
        if not self._has_checks:
            for warning in self._checks_never_run:
                self._principal.log("warn", warning)
            return Verified(ok=False, no_scripts=True, head=head, base=base.commit)
        runs = await self._try_out(result)
        return Verified(ok=bool(runs) and all(run.ok for run in runs), runs=runs, head=head, base=base.commit)

    async def merge(self, *, commit_first: bool = True, verified: Verified | None = None) -> str:
        if verified and not (verified.ok or verified.no_scripts):
            raise SpwnError("verify", f"{self._branch} was not landed: its verification failed")
        if self._is_busy:
            if await is_uncommitted_work(self._worktree, (await status(self._worktree)).changes):
                raise self._busy("landed")
            return await self._land(verified, await self._open_conflicts())
        async with self._floor("landed"):
            if commit_first and self._worktree.folder.is_dir():
                made = await shielded(self._commit_what_is_left())
                return await self._land(verified, made.conflicts)
            return await self._land(verified, await self._open_conflicts())

    async def merge_for_a_person(self, verify: bool | None) -> str:
        """Unless told otherwise, it is verified if there is a hook to verify it with."""
        if verify is False or not (verify or self._has_checks or self._checks_never_run):
            return await self.merge()
        if not self._is_busy and self._worktree.folder.is_dir():
            async with self._floor("landed"):
                await shielded(self._commit_what_is_left())
        if not (verified := await self.verify()).ok:
            outputs = "".join(f"\n{run.script}:\n{run.output}" for run in verified.runs if not run.ok)
            why = "a check failed" if outputs else ". ".join(self._checks_never_run)
            raise SpwnError("verify", f"not landed: {why or 'there is no session-integrate hook'}{outputs}")
        return await self.merge(verified=verified)

    async def push(self, remote: str) -> dict[str, object]:
        """Never forced, and sets no upstream, which would need the lock on `.git/config`."""
        git = self._git.with_env(**await self._shared.git_credentials(self._principal))
        commit = await git("rev-parse", "--verify", f"refs/heads/{self._branch}")
        if (self._repository.common_dir / "lfs/objects").exists():  # the pre-push hook's job, but no hook runs
            await git("lfs", "push", "--", remote, f"refs/heads/{self._branch}")
        options = ("-q", "--no-follow-tags", "--recurse-submodules=no")
        await git("push", *options, "--", remote, f"{commit}:refs/heads/{self._branch}")
        return {"remote": remote, "branch": self._branch, "commit": commit}

    @property
    def _is_busy(self) -> bool:
        return bool(self._session.mid_turn or self._session.desk.attached)

    @property
    def _has_checks(self) -> bool:
        return bool(self._shared.hooks.scripts(self._principal.project, "session-integrate"))

    @property
    def _checks_never_run(self) -> list[str]:
        return self._shared.hooks.never_run(self._principal.project, "session-integrate")

    async def _commit_what_is_left(self) -> Committed:
        return await self._session.desk.commit(self._principal, "What was left uncommitted")

    async def _sync(self) -> dict[str, object]:
        if still_open := (await self._commit_what_is_left()).conflicts:
            return {"outcome": "conflicted", "conflicts": still_open}
        head, base, _ = await ends(self._row, self._git)
        behind, _, marked = await self._repository.divergence(base.commit, head)
        if marked:
            return {"outcome": "conflicted", "conflicts": marked}
        if not behind:
            return {"outcome": "upToDate"}
        subject = self._session.desk.sync_subject
        replayed = await syncing.merge_in(self._worktree, head, base.commit, subject, sign=self._sign)
        if replayed is None:
            return {"outcome": "merged", "summary": f"Merged {_commits(behind)} from {self._row.base_branch}."}
        if still_open := (await self._session.desk.commit(self._principal, "A recorded resolution")).conflicts:
            return {"outcome": "conflicted", "conflicts": still_open}
        return {"outcome": "replayedResolution", "files": replayed}

    async def _land(self, verified: Verified | None, still_open: list[str]) -> str:
        name = self._row.base_branch or ""
        async with self._repository.locks.landing:
            for _ in range(_RACES):  # against a person, or another program
                head, base, _ = await ends(self._row, self._git)
                await self._refuse_conflicts(base.commit, head, still_open)
                if verified and (verified.head, verified.base) != (head, base.commit):
                    moved = self._branch if verified.head != head else name
                    raise SpwnError("stale", f"{moved} has moved since the verification: verify again")
                result = await landing.merged(self._repository, base.commit, head, self._message(), sign=self._sign)
                if result == base.commit:
                    return f"{name} already has all of {self._branch}."
                if await shielded(landing.advance(self._repository, name, base, result)):
                    self._row.ready = False
                    await self._shared.table.save(self._row)
                    how = "by fast-forward" if result == head else "with a merge commit"
                    return f"Landed {self._branch} on {name} at {result[:8]}, {how}."
        raise SpwnError("base-busy", f"{name} kept moving while {self._branch} was being landed")

    async def _try_out(self, commit: str) -> list[HookRun]:
        principal, repository, launcher = self._principal, self._repository, self._shared.launcher.scope()
        trial = self._shared.home.worktrees / principal.project.id / f"{TRIAL}{secrets.token_hex(4)}"
        places = {"SPWN_TRIAL_WORKTREE": str(trial), "SPWN_SESSION_WORKTREE": self._row.cwd}
        occasion = self._session.desk.herald.occasion(principal, launcher, trial, places)

        async def clear_up() -> None:
            await launcher.end()
            await repository.remove_worktree(trial, None)

        try:
            await shielded(repository.add_worktree(trial, None, commit))
            await repository.fill(trial)
            return await self._shared.hooks.run("session-integrate", occasion)
        finally:
            await shielded(clear_up())

    async def _open_conflicts(self) -> list[str]:
        if conflicts.may_have_any(self._worktree.folder):
            return await conflicts.still_open(self._worktree, await status(self._worktree))
        return []

    async def _refuse_conflicts(self, base: str, head: str, still_open: list[str]) -> None:
        if files := still_open or (await self._repository.divergence(base, head)).marked:
            raise SpwnError("conflict", f"{self._branch} has unresolved conflicts in {', '.join(files)}", files=files)
        if conflicts.merge_head(self._worktree.folder):
            raise SpwnError(
                "conflict", f"{self._branch} has a merge that is resolved but not committed: sync it", files=[]
            )

    @contextlib.asynccontextmanager
    async def _floor(self, verb: str) -> AsyncIterator[None]:
        if self._is_busy:
            raise self._busy(verb)
        async with self._session.floor:
            self._session.require_open()
            yield

    def _busy(self, verb: str) -> SpwnError:
        why = "a person is attached to it" if self._session.desk.attached else "it is in the middle of a turn"
        return SpwnError("conflict", f"session {self._row.id[:8]} cannot be {verb} now: {why}", files=[])

    def _message(self) -> str:
        return f"Merge {self._branch}: {self._session.desk.subject}"


def _commits(count: int) -> str:
    return f"{count} commit{'s' * (count != 1)}"
