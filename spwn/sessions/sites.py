"""Where a session's processes run. `Worktree` is written against this, and so serves confined sessions too."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from spwn.agents.definitions import Agent
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.limits import MB
from spwn.gateway.access import Charge, ModelAccess
from spwn.git.command import Git
from spwn.hooks.staging import Staging
from spwn.processes import Launcher
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories

Accept = Callable[[asyncio.StreamReader, asyncio.StreamWriter], None]
LONGEST_MESSAGE = 4 * MB
"""Of those that an agent's relay sends."""


class Claim(Protocol):
    """A turn's hold on a node's slot, in place of one of this machine's."""

    async def acquire(self) -> None: ...

    def release(self) -> None: ...

    async def send(self) -> None:
        """Gives the node what has changed here."""

    async def fetch(self) -> None:
        """Takes what has changed on the node. Raises if that has been lost."""


class Away(Protocol):
    """What work needs of a site whose processes run on a node of the cluster."""

    @property
    def moves(self) -> int:
        """How often it has had to go to another node, without what it had installed."""

    def claim(self) -> Claim: ...

    def slot(self) -> AbstractAsyncContextManager[None]: ...

    async def send(self) -> None:
        """Has the node hold the worktree as it is here. The caller holds a slot."""

    def want(self, paths: Iterable[str]) -> bool:
        """Has these paths of the worktree fetched from now on, even from among its dependencies."""

    async def find(self, agent: Agent) -> Agent:
        """Gives the agent as the node has it. The caller holds a slot."""


@dataclass(frozen=True)
class Visit:
    """What one piece of work at a site starts its processes with."""

    launcher: Launcher
    env: Environment
    git: Git
    """It runs at the top of the worktree."""
    staging: Staging | None = None
    refused_hosts: list[str] = field(default_factory=list)
    """Those that the site has tried to reach, and could not, since the visit began."""
    is_isolated: bool = False
    """It has a loopback of its own and reaches only registries, so it shares no port or database with anything."""
    away: Away | None = None

    def slot(self) -> AbstractAsyncContextManager[None]:
        """Waits for room on its node, if it has one. Turns, commands and checks hold this."""
        return self.away.slot() if self.away else contextlib.nullcontext()


class Beside(NamedTuple):
    """What a site is shown for a while beside its own folder, for work that spans several."""

    sites: Sequence["Site"] = ()
    """Other sessions' worktrees, to write and commit in."""
    folders: Sequence[Path] = ()
    """The person's own, to write in."""
    read: Sequence[Path] = ()
    env: Sequence[str] = ()
    """The names of more variables to pass in."""


class Site(Protocol):
    def visit(
        self, principal: Principal, scope: Launcher | None = None, *, with_git: bool = True
    ) -> AbstractAsyncContextManager[Visit]:
        """One who runs more than git gives the `scope` for it. Without `with_git`, the worktree may still be empty."""

    async def is_away(self, principal: Principal) -> bool:
        """Tells whether its work runs on the cluster. Raises if it is to, and no node could take it."""

    def sharing(
        self, principal: Principal, paths: Iterable[str] = (), *, writes: bool = False
    ) -> AbstractAsyncContextManager[None]:
        """Is held by whoever reads the worktree's files here, or `writes` them. `paths` are those that it will."""

    async def show(self, beside: Beside) -> None:
        """Adds to what the site sees, until `hide`. If that is new to it, whatever runs there is ended."""

    async def hide(self, beside: Beside) -> None: ...

    async def side_work(self, visit: Visit) -> Sequence[str]:
        """Gives the commits, apart from the session's branch, that would go with the site."""

    def note_new_checkout(self) -> None:
        """Is told that the folder has been made again, with an index that the site's own git has yet to see."""

    async def note_switch(self, visit: Visit) -> None:
        """Is told that the git of `visit` has checked out the branch's files, without moving the branch."""

    def serve_model(self, model: ModelAccess | None, on_request: Callable[[], Charge] | None) -> str | None:
        """Has the gateway stand in for the agent's model, or no longer. Gives its address, if the site has one."""

    def serve_relay(self, accept: Accept | None) -> str | None:
        """Has `accept` take the connections of the agent's relay. Gives its address, if the site has one."""

    async def copy_conversations(self, source: "Site", folder: str) -> None:
        """Gives the agent here those that it had at `source`, which it keeps in `folder`, as in `~/.claude`."""

    async def stop(self) -> None:
        """Ends whatever has escaped its scope, as far as the site can."""

    async def drop_caches(self) -> None:
        """Is called once it has been stopped."""

    async def mend_git(self, failure: SpwnError) -> bool:
        """Tells whether `failure` came of a git folder that the agent had wrecked, and that is now repaired."""

    async def remove(self) -> None: ...


@dataclass(frozen=True)
class PlainSite:
    """Its processes run as the person, and its git is the project's."""

    folder: Path
    launcher: Launcher
    repositories: ProjectRepositories

    @contextlib.asynccontextmanager
    async def visit(
        self, principal: Principal, scope: Launcher | None = None, *, with_git: bool = True
    ) -> AsyncIterator[Visit]:
        yield Visit(scope or self.launcher, principal.env, self.repositories.git(principal).in_worktree(self.folder))

    async def is_away(self, principal: Principal) -> bool:
        return False

    def sharing(
        self, principal: Principal, paths: Iterable[str] = (), *, writes: bool = False
    ) -> AbstractAsyncContextManager[None]:
        return contextlib.nullcontext()

    async def show(self, beside: Beside) -> None:
        pass

    async def hide(self, beside: Beside) -> None:
        pass

    async def side_work(self, visit: Visit) -> Sequence[str]:
        return []

    def note_new_checkout(self) -> None:
        pass

    async def note_switch(self, visit: Visit) -> None:
        pass

    def serve_model(self, model: ModelAccess | None, on_request: Callable[[], Charge] | None) -> None:
        pass

    def serve_relay(self, accept: Accept | None) -> None:
        pass

    async def copy_conversations(self, source: Site, folder: str) -> None:
        pass

    async def stop(self) -> None:
        pass

    async def drop_caches(self) -> None:
        pass

    async def mend_git(self, failure: SpwnError) -> bool:
        return False

    async def remove(self) -> None:
        pass
