"""Tells the hooks, the listening runs and the inbox about one session."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from spwn.agents.protocol import Request
from spwn.hooks.runner import Asker, HookContext, HookRun
from spwn.processes import Launcher
from spwn.sessions.facilities import Facilities
from spwn.sessions.happenings import Name
from spwn.sessions.principal import Principal
from spwn.store.inbox import Item
from spwn.store.sessions import SessionRow


class Herald:
    def __init__(self, row: SessionRow, shared: Facilities, principal: Callable[[], Principal]) -> None:
        self.asker: Asker | None = None
        """Answers `spwn prompt`: the `onHookPrompt` that was last given for this session."""
        self._row = row
        self._shared = shared
        self._principal = principal

    @property
    def launcher(self) -> Launcher:
        """What a hook leaves running, such as a development server, lasts as long as the session."""
        return self._shared.hook_scopes[self._row.id]

    async def announce(self, event: Name) -> None:
        await self.run_hooks(event)
        self.emit(event)

    async def run_hooks(self, event: str, turn: str | None = None) -> list[HookRun]:
        row, principal = self._row, self._principal()
        if not (row.branch and Path(row.cwd).is_dir()):  # a person's own folder is no place for a worktree's hooks
            return []
        occasion = self.occasion(principal, self.launcher, Path(row.cwd), {"SPWN_TURN_UUID": turn})
        return await self._shared.hooks.run(event, occasion)

    def occasion(
        self, principal: Principal, launcher: Launcher, cwd: Path, more: Mapping[str, str | None]
    ) -> HookContext:
        row = self._row
        variables = {
            "SPWN_TERMINAL_ID": row.id,
            "SPWN_SESSION_ID": row.conversation,
            "SPWN_BRANCH": row.branch,
            "SPWN_BASE_BRANCH": row.base_branch,
            "SPWN_WORKFLOW": row.workflow,
            "SPWN_WORKFLOW_RUN_ID": principal.run_id,
            **more,
        }
        return HookContext(principal.project, principal.env, principal.log, launcher, cwd, variables, self.asker)

    def show_in_inbox(self, request: Request | None, *, instead_of: str | None) -> str | None:
        """Gives the new item's id."""
        row, inbox, tasks = self._row, self._shared.inbox, self._shared.tasks
        if instead_of:
            tasks.start(_written(inbox.close(instead_of)))
        if request is None:
            return None
        is_question = request.kind == "question"
        item = Item(
            project=row.project,
            kind="blocked",
            run=self._principal().run,
            name=row.id,
            text=f"{row.title}: {'' if is_question else 'allow this? '}{request.title}",
            options=[option.label for option in request.options] if is_question else ["allow", "deny"],
        )
        tasks.start(_written(inbox.add(item)))
        return item.id

    def emit(self, event: Name, turn: str | None = None) -> None:
        row = self._row
        payload: dict[str, object] = {
            "event": event,
            "projectId": row.project,
            "terminalId": row.id,
            "sessionId": row.conversation,
            "turnUuid": turn,
            "branch": row.branch,
            "worktree": row.cwd,
            "workflow": row.workflow and {"name": row.workflow, "key": row.key},
        }
        self._shared.happenings.emit(row.project, event, payload)


async def _written(write: Awaitable[object]) -> None:
    await write
