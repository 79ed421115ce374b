"""Runs the `session-integrate` hooks on a merged result, in a throwaway worktree beside the session's."""

import secrets
from dataclasses import replace

from spwn.core.waiting import shielded
from spwn.git import exporting
from spwn.git.repository import Repository
from spwn.git.transfer import fetch_missing
from spwn.hooks.runner import HookRun, Hooks, MergeChecks
from spwn.hooks.staging import may_reach_the_project
from spwn.sessions.egress import about_refusals
from spwn.sessions.principal import Principal
from spwn.sessions.worktree import Worktree

TRIAL_PREFIX = "trial-"
"""Starts the folder name of each throwaway worktree in which a merge is verified."""


async def run_trial(
    worktree: Worktree,
    repository: Repository,
    hooks: Hooks,
    principal: Principal,
    commit: str,
    checks: MergeChecks,
    base: str | None,
) -> list[HookRun]:
    """`base` is the person's branch that the checks come from, whose files a confined check is shown a copy of."""
    folder = worktree.path.with_name(f"{TRIAL_PREFIX}{secrets.token_hex(4)}")
    site, scope = worktree.site.for_trial(folder), worktree.launcher.scope()

    async def clean_up() -> None:
        await scope.end()
        await site.remove()
        await repository.remove_worktree(folder)

    try:
        await shielded(repository.add_worktree(folder, commit))
        async with site.visit(principal, scope) as visit:
            await fetch_missing(visit.git, f"refs/heads/{worktree.branch}", commit)
            await repository.check_out(visit.git)
            await worktree.fill_submodules(principal, visit.git)
            if (staging := visit.staging) and any(map(may_reach_the_project, checks.scripts)):
                copy = await exporting.write_out(repository.git, base or "HEAD", staging.folder)
                visit = replace(visit, staging=staging._replace(project=copy))
            folders = {"SPWN_TRIAL_WORKTREE": str(folder), "SPWN_SESSION_WORKTREE": str(worktree.path)}
            runs = await hooks.run_checks(checks, worktree.hooks.context(principal, visit, **folders))
            for run in (each for each in runs if not each["ok"]):
                run["output"] += about_refusals(visit.refused_hosts)
            return runs
    finally:
        await shielded(clean_up())
