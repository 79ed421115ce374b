"""A `Site` is where a session's processes run: directly on this machine, in a sandbox, or on a cluster node.

The rest of a session is written against this protocol, and so works the same in all three. Each piece of work calls
`Site.visit` for the launcher, variables and git to use. `PlainSite` is here, and the others are in `confined.py` and
`placed.py`.
"""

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
"""The limit on one message from an agent's relay."""


class Claim(Protocol):
    """A turn's hold on a node's slot, in place of one of this machine's."""

    async def acquire(self) -> None: ...

    def release(self) -> None: ...

    async def send(self) -> None:
        """Sends this machine's changes to the node."""

    async def fetch(self) -> None:
        """Fetches the node's changes. Raises if the node has been lost."""


class OnNode(Protocol):
    """What work needs of a site whose processes run on a node of the cluster."""

    @property
    def moves(self) -> int:
        """How often the site has had to move to another node, losing what had been installed there."""

    def claim(self) -> Claim: ...

    def slot(self) -> AbstractAsyncContextManager[None]: ...

    async def send(self) -> None:
        """Sends the worktree's changes to the node. The caller holds a slot."""

    def want(self, paths: Iterable[str]) -> bool:
        """Has these paths of the worktree fetched from now on, even if they are in a dependency folder."""

    async def find(self, agent: Agent) -> Agent:
        """Returns the agent with the command that starts it on the node. The caller holds a slot."""


@dataclass(frozen=True)
class Visit:
    """The launcher, variables and git with which one piece of work runs at a site."""

    launcher: Launcher
    env: Environment
    git: Git
    """A `Git` at the top of the worktree."""
    staging: Staging | None = None
    refused_hosts: list[str] = field(default_factory=list)
    """The hosts that the gateway has refused since the visit began."""
    is_isolated: bool = False
    """True if the site has its own loopback and reaches only registries, and so shares no port or database."""
    away: OnNode | None = None

    def slot(self) -> AbstractAsyncContextManager[None]:
        """Holds a slot on the site's node, if it has one. Turns, commands and checks all take one."""
        return self.away.slot() if self.away else contextlib.nullcontext()


class ExtraMounts(NamedTuple):
    """What a sandbox is shown for a while besides its own folder, for work that spans several."""

    sites: Sequence["Site"] = ()
    """Other sessions' worktrees, to write and commit in."""
    folders: Sequence[Path] = ()
    """The person's own folders, to write in."""
    read: Sequence[Path] = ()
    env: Sequence[str] = ()
    """The names of more variables to pass in."""


class Site(Protocol):
    def visit(
        self, principal: Principal, scope: Launcher | None = None, *, with_git: bool = True
    ) -> AbstractAsyncContextManager[Visit]:
        """Yields what one piece of work needs to run here.

        Work that runs more than git gives a `scope` for its processes. `with_git=False` skips reconciling a sandbox's
        git folder, and so works before the worktree is filled.
        """

    async def is_away(self, principal: Principal) -> bool:
        """Returns whether the site's work runs on the cluster. Raises if it should, and no node could take it."""

    def sharing(
        self, principal: Principal, paths: Iterable[str] = (), *, writes: bool = False
    ) -> AbstractAsyncContextManager[None]:
        """Hold this while reading `paths` in the worktree, or while writing with `writes`, to keep a node's copy in
        sync.
        """

    async def show(self, mounts: ExtraMounts) -> None:
        """Adds to what the site sees, until `hide`. If that needs new mounts, whatever runs there is ended."""

    async def hide(self, mounts: ExtraMounts) -> None: ...

    async def side_work(self, visit: Visit) -> Sequence[str]:
        """Returns the commits, other than the session's branch, that would be lost with the site."""

    def note_new_checkout(self) -> None:
        """Reports that the worktree has been made again, with an index that the site's own git has yet to see."""

    async def note_switch(self, visit: Visit) -> None:
        """Reports that the git of `visit` has checked out the branch's files, without moving the branch."""

    def serve_model(self, model: ModelAccess | None, on_request: Callable[[], Charge] | None) -> str | None:
        """Has the gateway serve the agent's model, or stop with None.

        Returns the gateway's URL, if the site has one.
        """

    def serve_relay(self, accept: Accept | None) -> str | None:
        """Has `accept` take the connections of the agent's relay.

        Returns the address to use, if the site has its own.
        """

    async def copy_conversations(self, source: "Site", folder: str) -> None:
        """Copies the agent's stored conversations from `source`. They are in `folder`, such as `~/.claude/projects`."""

    async def stop(self) -> None:
        """Ends every process that is left at the site, as far as the site can tell."""

    async def drop_caches(self) -> None:
        """Deletes the site's package and build caches. Call it only after `stop`."""

    async def repair_git(self, failure: SpwnError) -> bool:
        """Repairs the site's git folder if `failure` shows that the agent corrupted it, and returns whether it did."""

    async def remove(self) -> None: ...


@dataclass(frozen=True)
class PlainSite:
    """The site of an unconfined session. Its processes run as the person, and its git is the project's."""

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

    async def show(self, mounts: ExtraMounts) -> None:
        pass

    async def hide(self, mounts: ExtraMounts) -> None:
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

    async def repair_git(self, failure: SpwnError) -> bool:
        return False

    async def remove(self) -> None:
        pass
