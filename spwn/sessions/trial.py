"""Verifies a merge by running the `session-integrate` hooks on its result, in a throwaway worktree.

Each run is a trial.
"""

import contextlib
import functools
import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace

from spwn.core.errors import SpwnError
from spwn.core.waiting import Signal, again_if_its_machine_is_lost, shielded
from spwn.git import exporting
from spwn.git.transfer import fetch_missing
from spwn.hooks.runner import HookRun, Hooks, MergeChecks
from spwn.hooks.staging import may_reach_the_project
from spwn.sessions.base_files import BaseFiles
from spwn.sessions.confining import Confinement
from spwn.sessions.egress import about_refusals
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session
from spwn.sessions.sites import Site
from spwn.sessions.worktree import Worktree

TRIAL_PREFIX = "trial-"
"""Starts the folder name of each throwaway worktree in which a merge is verified."""


@dataclass(eq=False)
class Trial:
    runs: list[HookRun] | None = None
    """None if the base has no hooks."""
    is_exclusive: bool = False
    """If true, the trial waits for any other that it could interfere with, and holds later ones back."""
    has_overlapped: bool = False
    """True if another trial ran at the same time, and the two could have used the same port or database."""

    @property
    def has_passed(self) -> bool:
        return bool(self.runs) and all(run["ok"] for run in self.runs or [])


class Trials:
    def __init__(
        self, repositories: ProjectRepositories, hooks: Hooks, base_files: BaseFiles, confinement: Confinement
    ) -> None:
        self._repositories = repositories
        self._hooks = hooks
        self._base_files = base_files
        self._confinement = confinement
        self._sharing: list[Trial] = []
        """The trials that are not isolated, in any project, in the order in which they became ready to run."""
        self._one_has_ended = Signal()

    async def run(
        self, members: Sequence[Session], principal: Principal, commit: str, *, exclusive: bool = False
    ) -> Trial:
        """Runs the base's hooks on `commit`, which has the work of `members`."""
        session = members[-1]
        async with self._base_files.folder(session.row, principal, whole=True) as folder:
            checks = self._hooks.checks(principal.project, folder)
            if not (checks.scripts or checks.failures):
                for warning in checks.warnings:
                    principal.log("warn", warning)
                return Trial()
            await session.shelving.bring_back(principal)  # a check can read the worktree, as SPWN_SESSION_WORKTREE
            attempt = functools.partial(self._in_a_new_worktree, members, principal, commit, checks, exclusive)
            return await again_if_its_machine_is_lost(attempt)

    async def checks(self, session: Session, principal: Principal) -> MergeChecks:
        """Returns the base's checks for inspection only, since their temporary files may be gone by now."""
        async with self._base_files.folder(session.row, principal) as folder:
            return self._hooks.checks(principal.project, folder)

    async def _in_a_new_worktree(
        self, members: Sequence[Session], principal: Principal, commit: str, checks: MergeChecks, exclusive: bool
    ) -> Trial:
        row, worktree, trial = members[-1].row, members[-1].worktree, Trial(is_exclusive=exclusive)
        repository = await self._repositories.open(principal)
        folder = worktree.path.with_name(f"{TRIAL_PREFIX}{secrets.token_hex(4)}")
        beside = await _send_worktree_if_needed(checks, worktree, principal)
        site = self._confinement.site_for_trial([each.row for each in members], folder, beside)
        scope = worktree.launcher.scope()

        async def clean_up() -> None:
            await scope.end()
            await site.remove()
            await repository.remove_worktree(folder)

        async with contextlib.AsyncExitStack() as until_cleaned_up:
            try:
                await shielded(repository.add_worktree(folder, commit))
                async with site.visit(principal, scope) as visit:
                    await fetch_missing(visit.git, f"refs/heads/{worktree.branch}", commit)
                    await repository.check_out(visit.git)
                    await worktree.fill_submodules(principal, visit.git)
                    if (staging := visit.staging) and any(map(may_reach_the_project, checks.scripts)):
                        base = await self._base_files.persons_branch_under(row, principal)
                        copy = await exporting.write_out(repository.git, base or "HEAD", staging.folder)
                        visit = replace(visit, staging=staging._replace(project=copy))
                    await until_cleaned_up.enter_async_context(visit.slot())
                    if not visit.is_isolated:
                        await until_cleaned_up.enter_async_context(self._sharing_the_machine(trial))
                    folders = {"SPWN_TRIAL_WORKTREE": str(folder), "SPWN_SESSION_WORKTREE": str(worktree.path)}
                    context = worktree.hooks.context(principal, visit, **folders)
                    trial.runs = await self._hooks.run_checks(checks, context)
                    # The move lost what the check had installed.
                    if visit.away and visit.away.moves and not trial.has_passed:
                        raise SpwnError("machine", "the machine of a check was lost", reason="lost")
                    for run in (each for each in trial.runs if not each["ok"]):
                        run["output"] += about_refusals(visit.refused_hosts)
                    return trial
            finally:
                await shielded(clean_up())

    @contextlib.asynccontextmanager
    async def _sharing_the_machine(self, trial: Trial) -> AsyncIterator[None]:
        def before() -> list[Trial]:
            return self._sharing[: self._sharing.index(trial)]

        self._sharing.append(trial)
        try:
            await self._one_has_ended.until(
                lambda: not any(trial.is_exclusive or each.is_exclusive for each in before())
            )
            for each in before():
                each.has_overlapped = trial.has_overlapped = True
            yield
        finally:
            self._sharing.remove(trial)
            self._one_has_ended.notify()


async def _send_worktree_if_needed(checks: MergeChecks, worktree: Worktree, principal: Principal) -> Site | None:
    """If a check reads the session's worktree, sends that to its node and returns the session's site."""
    if not any(b"SPWN_SESSION_WORKTREE" in script.read_bytes() for script in checks.scripts):
        return None
    async with worktree.site.visit(principal, worktree.launcher, with_git=False) as visit, visit.slot():
        if visit.away:
            await visit.away.send()
    return worktree.site
