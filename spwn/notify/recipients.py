"""The two kinds of recipient of inbox items: a service at one of the URLs in `[notify]`, and the `inbox-item` hooks."""

import asyncio
import logging
from pathlib import Path

from spwn.core.config import Settings
from spwn.core.control_codes import escape_control_codes
from spwn.core.errors import SpwnError
from spwn.core.masking import mask
from spwn.core.project import Project
from spwn.core.waiting import now_ms
from spwn.hooks.runner import HookContext, Hooks
from spwn.notify.message import Message, message_for
from spwn.notify.sender import Address, Sender
from spwn.processes import Launcher
from spwn.runs.environments import Environments
from spwn.runs.log import Logs
from spwn.runs.principals import principal_of
from spwn.runs.projects import Projects
from spwn.sessions.pinned import PinnedFiles
from spwn.sessions.principal import Principal
from spwn.store import Store
from spwn.store.deliveries import HOOKS, trouble_of
from spwn.store.inbox import MACHINE, Item

# With backoff, this many failures take about eight minutes.
_FAILURES_TO_REPORT = 10
_TIME_TO_ANSWER_MS = 1000
_LONGEST_VARIABLE = 32_000  # characters, since Linux starts no process with a variable of over 128 KB


class UrlRecipient:
    def __init__(
        self, address: Address, sender: Sender, settings: Settings, store: Store, environments: Environments
    ) -> None:
        self.address = address
        self.id = address.id
        self.trouble = trouble_of(address.id)
        self._sender = sender
        self._settings = settings
        self._store = store
        self._environments = environments

    def wants(self, item: Item) -> bool:
        """Tells whether to send `item`.

        A blocked agent's request is skipped once it has been answered. Other kinds are sent even if they have closed.
        """
        is_dealt_with = item.kind == "blocked" and item.closed_at is not None
        return item.kind in self._settings.current.notify.kinds and not is_dealt_with and item.trouble != self.trouble

    async def deliver(self, item: Item) -> None:
        # Give the workflow a moment to answer its own agent before telling a person.
        if item.kind == "blocked":
            await asyncio.sleep(min(item.at + _TIME_TO_ANSWER_MS - now_ms(), _TIME_TO_ANSWER_MS) / 1000)
            item = self._store.inbox.with_number(item.key) or item
        if self.wants(item):
            await self._sender.send(self.address, self._message_for(item))

    async def note_failure(self, error: SpwnError, failures: int) -> None:
        said = f"notifications cannot be sent to {self.address.name} of [notify]: {error.message}"
        if failures == 1:
            logging.getLogger("spwn").warning(said)
        if error.code == "invalid" or failures >= _FAILURES_TO_REPORT:
            advice = "They are kept, and tried again. `spwn notify test` tries the URL"
            await self._store.inbox.report_trouble(MACHINE, self.trouble, f"{said}. {advice}")

    def _message_for(self, item: Item) -> Message:
        row, project = self._store.runs.get(item.run) if item.run else None, self._store.projects.get(item.project)
        env = self._environments.saved(item.project, row.variables if row else None, {})
        message = message_for(item, project.dir if project else None, row.ref if row else None)
        return Message(*(mask(env.mask(part), self._settings.current.notify.masks) for part in message))


class HookRecipient:
    id = HOOKS

    def __init__(
        self,
        hooks: Hooks,
        pinned: PinnedFiles,
        launcher: Launcher,
        store: Store,
        projects: Projects,
        environments: Environments,
        logs: Logs,
    ) -> None:
        self._hooks = hooks
        self._pinned = pinned
        self._launcher = launcher
        self._store = store
        self._projects = projects
        self._environments = environments
        self._logs = logs

    def wants(self, item: Item) -> bool:
        """Tells whether there may be a hook to run.

        A pinned run's hooks are on its branch, so they cannot be ruled out.
        """
        if not self._hooks.has_none(self._project_of(item)):
            return True
        return bool(item.run and (row := self._store.runs.get(item.run)) and row.branch)

    async def deliver(self, item: Item) -> None:
        """Runs the hooks for `item`. As with any hook, a failure is logged and not retried."""
        principal, launcher = self._principal_for(item), self._launcher.scope()
        project, env = principal.project, principal.env
        variables = {
            "SPWN_INBOX_ITEM": item.id,
            "SPWN_INBOX_KIND": item.kind,
            "SPWN_INBOX_TEXT": escape_control_codes(env.mask(item.text))[:_LONGEST_VARIABLE],
            "SPWN_WORKFLOW": principal.workflow,
            "SPWN_WORKFLOW_RUN_ID": principal.run_id,
            "SPWN_TERMINAL_ID": item.name if item.kind == "blocked" else None,
        }
        context = HookContext(project, env, principal.log, launcher, project.dir, variables)
        async with self._pinned.hooks(principal, "inbox-item") as scripts:
            await self._hooks.run("inbox-item", scripts, context)
        if scripts:
            await launcher.end()

    async def note_failure(self, error: SpwnError, failures: int) -> None:
        logging.getLogger("spwn").warning("the inbox-item hooks could not be run: %s", error.message)

    def _project_of(self, item: Item) -> Project:
        """Returns the item's project.

        An item without one gets `/`, which is never allowed, so only global hooks run.
        """
        return self._projects.with_id(item.project) if self._store.projects.get(item.project) else Project.at(Path("/"))

    def _principal_for(self, item: Item) -> Principal:
        project, row = self._project_of(item), self._store.runs.get(item.run) if item.run else None
        if row and row.project == item.project:
            env = self._environments.saved(project.id, row.variables, row.env)
            return principal_of(row, [], project, env, self._logs.of(row.key), None)
        env = self._environments.default(project.id)
        return Principal(project, env, lambda level, text: logging.getLogger("spwn").warning(env.mask(text)))
