"""Reads hooks and agent definitions from the branch that a run is pinned to, whatever a person has checked
out since.
"""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.files import write_atomically
from spwn.core.project import short_digest
from spwn.hooks.runner import Hooks
from spwn.hooks.staging import may_reach_the_project
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.base_files import BaseFiles
from spwn.sessions.principal import Principal


class PinnedFiles:
    def __init__(self, base_files: BaseFiles, hooks: Hooks, agents: AgentCatalog, cache: Path) -> None:
        self._base_files = base_files
        self._hooks = hooks
        self._agents = agents
        self._cache = cache

    @contextlib.asynccontextmanager
    async def hooks(self, principal: Principal, event: str) -> AsyncIterator[list[Path]]:
        """Yields the scripts to run for an event.

        They may be temporary copies, which last only as long as the block.
        """
        async with self._folder(principal) as folder:
            found = self._hooks.scripts(principal.project, event, folder)
            if folder == principal.project.own_folder or not any(map(may_reach_the_project, found)):
                yield found
                return
        async with self._folder(principal, whole=True) as folder:
            yield self._hooks.scripts(principal.project, event, folder)

    async def refresh_agents(self, principal: Principal) -> None:
        """Returns the catalog, which cannot wait for git, a copy of the pinned definitions.

        Call it before choosing an agent.
        """
        if not principal.branch:
            return
        async with self._folder(principal) as folder:
            copy = None
            if folder != principal.project.own_folder:
                files = {each.name: each.read_bytes() for each in sorted(folder.glob("agents/*")) if each.is_file()}
                copy = self._cache / "agents" / short_digest(repr(files).encode())
                for name in (each for each in files if not (copy / each).exists()):
                    write_atomically(copy / name, files[name], mode=0o600)
            self._agents.pinned[principal.project.id, principal.branch] = copy

    @contextlib.asynccontextmanager
    async def _folder(self, principal: Principal, *, whole: bool = False) -> AsyncIterator[Path]:
        async with contextlib.AsyncExitStack() as stack:
            folder = principal.project.own_folder
            with contextlib.suppress(SpwnError):  # the branch is gone, which the inbox is told when a session is made
                folder = await stack.enter_async_context(self._base_files.on(principal.branch, principal, whole=whole))
            yield folder
