"""The `Site` of a confined session whose agent, commands and checks run on a node of the cluster.

Its worktree is still on this machine, and spwn's own git runs on that. Changes are sent to the node before each process
and each turn, and fetched after it, so the rest of spwn finds the files where it always does.
"""

import asyncio
import contextlib
import hashlib
import posixpath
import re
import secrets
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from socket import socket

from spwn.agents.definitions import Agent
from spwn.cluster.file_sync.job import OVERWRITTEN
from spwn.cluster.link import Link
from spwn.cluster.placed_launcher import ReplicaLauncher
from spwn.cluster.placement import Claim, Placement
from spwn.cluster.protocol import ReplicaLayout
from spwn.cluster.read_only_paths import ReadOnlyPaths
from spwn.cluster.replica import Fetched, Replica
from spwn.confinement import homes
from spwn.confinement.launcher import ConfinedLauncher
from spwn.confinement.sandbox import Listening
from spwn.confinement.variables import is_inherited
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError, some_of
from spwn.core.files import remove_tree
from spwn.core.hosts import loopback_ports
from spwn.processes import Launcher
from spwn.sessions.confined import ConfinedSite
from spwn.sessions.confined_parts import ConfinedServices
from spwn.sessions.principal import Principal
from spwn.sessions.sites import Site, Visit
from spwn.store.sessions import LOCAL, SessionRow

_NAMES_A_PATH = re.compile(r"(^|[\s=:]|-[IL])/(?!/)")
_MACHINE_SPECIFIC = ("view", "bwrap", "relay", "spwn")
"""The entries in a sandbox's settings folder that each machine makes for itself."""


class ClusterSite(ConfinedSite):
    """A confined site with a replica on a node.

    A trial that must see the worktree of `beside` runs on the same node.
    """

    def __init__(
        self,
        row: SessionRow,
        shared: ConfinedServices,
        trial: Path | None = None,
        members: Sequence[SessionRow] = (),
        beside: "ClusterSite | None" = None,
    ) -> None:
        super().__init__(row, shared, trial, members)
        self._cluster = shared.cluster.get()
        self._placement = Placement(self._cluster, self._sandbox.folder, self, is_thrown_away=self._is_trial)
        self._neighbour = beside._placement.record if beside else None
        self._placement.wanted_machine = self._neighbour.machine if self._neighbour else None
        self._stays = False
        self._principal: Principal
        self._conversations: str | None = None
        self._also = dict[str, None]()
        self._too_large: list[Path] = []
        self._waiting_because: str | None = None

    @contextlib.asynccontextmanager
    async def visit(
        self, principal: Principal, scope: Launcher | None = None, *, with_git: bool = True
    ) -> AsyncIterator[Visit]:
        if scope or not hasattr(self, "_principal"):
            self._principal = principal
        if with_git and (record := self._placement.record) and record.is_ahead:
            async with super().visit(principal, with_git=False):
                await self._placement.catch_up()
        async with super().visit(principal, scope, with_git=with_git) as visit:
            if scope and await self._may_leave(principal):
                launcher = ReplicaLauncher(self._placement, visit.launcher, visit.env.for_child())
                yield replace(visit, launcher=launcher, away=self)
            else:
                yield visit

    async def is_away(self, principal: Principal) -> bool:
        if is_away := await self._may_leave(principal):
            await self._cluster.require_able(principal.env, self.labels)
        return is_away

    @contextlib.asynccontextmanager
    async def sharing(
        self, principal: Principal, paths: Iterable[str] = (), *, writes: bool = False
    ) -> AsyncIterator[None]:
        placement = self._placement
        if not placement.record:
            yield
            return
        async with self.visit(principal, with_git=False):
            needs_more = self.want(posixpath.normpath(each) for each in paths if placement.is_left_behind(each))
            await placement.catch_up(also_from=lambda: needs_more)
            try:
                yield
            finally:
                with contextlib.suppress(SpwnError):  # otherwise the next process there is sent the change
                    if writes and (link := await placement.reach()) and await placement.is_in_use(link):
                        await placement.send(link)

    def note_new_checkout(self) -> None:
        super().note_new_checkout()
        self._shared.tasks.start(self._placement.remove())

    async def copy_conversations(self, source: Site, folder: str) -> None:
        if isinstance(source, ClusterSite) and hasattr(source, "_principal"):
            async with source.sharing(source._principal):  # fetch first: an agent can go on writing after its turn
                pass
        await super().copy_conversations(source, folder)

    async def stop(self) -> None:
        await self._placement.stop()
        await super().stop()

    async def drop_caches(self) -> None:
        await self._placement.remove()
        await super().drop_caches()

    async def remove(self) -> None:
        await self._placement.remove()
        await super().remove()

    # The methods of `OnNode`.

    @property
    def moves(self) -> int:
        return self._placement.moves

    def claim(self) -> Claim:
        return Claim(self._placement)

    @contextlib.asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        self._placement.claims.add(claim := object())
        try:
            await self._placement.settle()
            yield
        finally:
            self._placement.release(claim)

    async def send(self) -> None:
        await self._placement.send(await self._placement.settle())

    def want(self, paths: Iterable[str]) -> bool:
        self._also |= (new := dict.fromkeys(each for each in paths if not f"{each}/".startswith(("../", "/", "./"))))
        self._also = dict.fromkeys(list(self._also)[-200:])
        return bool(new)

    async def find(self, agent: Agent) -> Agent:
        link = await self._placement.settle()
        return agent._replace(argv=await link.call("find_agent", agent, self._principal.project.dir))

    # The methods of `Original`, for the placement.

    @property
    def env(self) -> Environment:
        return self._principal.env

    @property
    def labels(self) -> Mapping[str, str]:
        return {name: value for row in self._members or [self.row] for name, value in row.labels.items()}

    def tips(self) -> Collection[str]:
        assert self._mirror
        return self._mirror.borrowed_tips()

    def shown(self) -> ReadOnlyPaths:
        shown = ReadOnlyPaths([self._sandbox.settings, *self._sandbox.options.read], _MACHINE_SPECIFIC, self._too_large)
        self._too_large = shown.too_large
        return shown

    @contextlib.asynccontextmanager
    async def opening(self, link: Link, name: str, shown: ReadOnlyPaths) -> AsyncIterator[Replica]:
        sandbox, principal = self._sandbox, self._principal
        agent = None if self._is_trial else await self._agent(principal, may_install=False)
        if table := agent and agent.definition.confine:
            self._conversations = table.conversations
        async with sandbox.use(sandbox.options) as variables:
            inside = ConfinedLauncher(sandbox, self._shared.launcher, online=False)
            git, layout = self._shared.repositories.git(principal), self._layout(name, shown)
            yield Replica(link, layout, inside, variables, git, self._conversations, self._also)

    async def serve(self, port: int, listener: socket) -> Listening:
        return await self._ports()[port](listener)

    def note_wait(self, why: str | None) -> None:
        notifier, project = self._shared.notifier, self.row.project
        if why and why != self._waiting_because:
            self._principal.log("warn", f"session {self.row.short_id} waits, as {why}")
        self._waiting_because = why
        notifier.note_cluster(project, f"wait:{sorted(self.labels.items())}", why and f"work waits, as {why}")
        for member, _, problem in self._cluster.nodes:
            message = problem and f"the machine {member.name} takes no work, as {problem}"
            notifier.note_cluster(project, f"machine:{member.name}", message)

    async def note_machine(self, name: str) -> None:
        if not self._is_trial and name != self.row.machine:
            self._principal.log("info", f"session {self.row.short_id} runs on {name}")
            await self._note_where(name)

    async def note_fetch(self, fetched: Fetched) -> None:
        if fetched.overwritten and self._private:
            kept = self._shared.home.recovered / f"{self.row.short_id}-{secrets.token_hex(4)}"
            git_dir = self._private.git_dir
            await asyncio.to_thread(homes.copy_files, git_dir, kept, OVERWRITTEN)
            await asyncio.to_thread(remove_tree, git_dir / OVERWRITTEN)
            message = f"{some_of(fetched.overwritten)} had been changed both here and on {self.row.machine}"
            self._principal.log(
                "warn", f"session {self.row.short_id}: {message}. What was here is in {kept / OVERWRITTEN}"
            )

    async def _note_where(self, machine: str) -> None:
        self.row.machine = machine
        await self._shared.sessions.save(self.row)

    async def _may_leave(self, principal: Principal) -> bool:
        """Returns whether the work may run on a node. Once it may not, the session is moved back here for good."""
        if not self._stays and (why := await self._why_it_stays(principal)):
            self._stays, whose = True, "the check of session" if self._is_trial else "session"
            principal.log(
                "warn" if self.labels else "info", f"{whose} {self.row.short_id} stays on this machine: {why}"
            )
            if not self._is_trial:
                await self._placement.stop()
                await self._placement.catch_up()
                await self._placement.remove()
                await self._note_where(LOCAL)
        return not self._stays

    async def _why_it_stays(self, principal: Principal) -> str | None:
        assert self._private
        if not self._cluster.address and self._shared.settings.have_loaded:
            return "there is no longer a cluster"
        listed = [host for allowed in await self._allowed(principal) for host in allowed.lists.network or []]
        listed += [*self._equipment.hosts, *self._shared.projects.allowed_hosts(self.row.project)]
        for host, port in loopback_ports(listed):
            return f"it may reach {host}:{port}, which is here"
        if (self._private.common / "git-crypt").exists():
            return "the keys of git-crypt are not given to a node"
        if any(self._private.common.glob("objects/pack/*.promisor")):
            return "the project is a partial clone, whose missing objects a node could not fetch"
        return None

    def _layout(self, name: str, shown: ReadOnlyPaths) -> ReplicaLayout:
        options, private = self._sandbox.options, self._private
        assert private
        variables = {
            name: value
            for name, value in options.variables.items()
            if name in options.passed or (is_inherited(name, value) and not _NAMES_A_PATH.search(value))
        }
        return ReplicaLayout(
            replica=name,
            repository=hashlib.sha256(bytes(private.common)).hexdigest()[:16],
            project=options.project,
            worktree=self._folder,
            git_dir=private.real,
            objects=private.common / "objects",
            settings=self._sandbox.settings,
            shown=shown.copied,
            read=shown.too_large,
            beside=(self._neighbour.replica, Path(self.row.cwd)) if self._neighbour else None,
            variables=variables,
            programs=self._equipment.programs,
            home_files={**homes.links_to(options.user_home, options.read), **options.home_files},
            own_sandbox=options.own_sandbox,
            ports=list(self._ports()),
            max_processes=options.max_processes,
        )
