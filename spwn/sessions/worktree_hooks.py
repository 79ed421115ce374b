"""Runs hooks in one session's worktree, with the variables that describe the session."""

from pathlib import Path

from spwn.hooks.runner import HookContext, Hooks
from spwn.processes import Launcher
from spwn.sessions.kit import Handlers
from spwn.sessions.pinned import PinnedFiles
from spwn.sessions.principal import Principal
from spwn.sessions.sites import Site, Visit
from spwn.store.sessions import SessionRow


class WorktreeHooks:
    def __init__(self, row: SessionRow, hooks: Hooks, pinned: PinnedFiles, handlers: Handlers) -> None:
        self._handlers = handlers
        self._row = row
        self._hooks = hooks
        self._pinned = pinned

    async def run(self, event: str, principal: Principal, site: Site, scope: Launcher, **more: str | None) -> bool:
        """Runs an event's hooks, and returns whether there were any. A session without its own worktree runs none."""
        if not (self._row.branch and Path(self._row.cwd).is_dir()):
            return False
        async with self._pinned.hooks(principal, event) as scripts:
            if scripts:
                async with site.visit(principal, scope) as visit:
                    await self._hooks.run(event, scripts, self.context(principal, visit, **more))
        return bool(scripts)

    async def has_any(self, event: str, principal: Principal) -> bool:
        async with self._pinned.hooks(principal, event) as scripts:
            return bool(scripts)

    def context(self, principal: Principal, visit: Visit, **more: str | None) -> HookContext:
        row = self._row
        variables = {
            "SPWN_TERMINAL_ID": row.id,
            "SPWN_SESSION_ID": row.conversation,
            "SPWN_BRANCH": row.branch,
            "SPWN_BASE_BRANCH": row.base_branch,
            "SPWN_TURN_UUID": None,
            "SPWN_WORKFLOW": row.workflow,
            "SPWN_WORKFLOW_RUN_ID": principal.run_id,
            **more,
        }
        project, folder = principal.project, visit.git.folder
        return HookContext(
            project,
            visit.env,
            principal.log,
            visit.launcher,
            folder,
            variables,
            self._handlers.on_hook_prompt,
            visit.staging,
        )
