"""The `Site` of a confined session, which ties together its sandbox, its private git folder and the gateway."""

import asyncio
import contextlib
import functools
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path
from socket import socket

from spwn.agents import confined as agents
from spwn.agents.definitions import Agent
from spwn.agents.equipment import Equipment
from spwn.confinement import folders, homes, narrowing
from spwn.confinement.bubblewrap import Mount
from spwn.confinement.hook_prompts import HookPrompts
from spwn.confinement.launcher import ConfinedLauncher
from spwn.confinement.narrowing import Allowed
from spwn.confinement.sandbox import GATEWAY_PORT, HOOK_PORT, RELAY_PORT, Listening, Sandbox, SandboxOptions, Serving
from spwn.core.checkouts import git_dir_of
from spwn.core.config import Confine
from spwn.core.errors import SpwnError
from spwn.core.files import expand_home, real_path, remove_tree
from spwn.core.hosts import loopback_ports
from spwn.core.waiting import shielded
from spwn.gateway.access import Charge, ModelAccess
from spwn.git.command import Confined, Git
from spwn.git.mirror import Mirror
from spwn.git.private import PrivateFolder
from spwn.hooks.staging import Staging
from spwn.processes import Launcher
from spwn.sessions.confined_parts import ConfinedServices
from spwn.sessions.kit import Kit
from spwn.sessions.principal import Principal
from spwn.sessions.sites import LONGEST_MESSAGE, Accept, ExtraMounts, Site, Visit
from spwn.store.sessions import SessionRow

_GATEWAY = f"http://127.0.0.1:{GATEWAY_PORT}"


class ConfinedSite:
    """Runs a session's processes in a sandbox.

    With `trial`, it is instead the sandbox for that throwaway worktree, in which the work of `members` is checked. That
    gets a fresh home, since the agent could have rigged its own, and is allowed only what every one of `members` is.
    """

    def __init__(
        self, row: SessionRow, shared: ConfinedServices, trial: Path | None = None, members: Sequence[SessionRow] = ()
    ) -> None:
        self._members = members
        self.row = row
        self.egress = shared.new_egress(row)
        self.kit: Kit | None = None
        self._shared = shared
        self._accept: Accept | None = None
        self._registries: Sequence[str] | None = None
        self._extra_mounts: list[ExtraMounts] = []
        self._mounted: list[ExtraMounts] = []
        """The extra mounts that the sandbox had when it last started."""
        self._is_trial = trial is not None
        self._folder = trial or Path(row.cwd)
        own = shared.home.confined / (trial.name if trial else row.short_id)
        self._hidden = [shared.home.path, shared.home.socket]
        self._sandbox = Sandbox(own, self._hidden, shared.launcher, shared.tasks)
        ref = "HEAD" if trial else f"refs/heads/{row.branch}"
        self._private = PrivateFolder(own, self._folder, ref, row.base_branch) if row.branch else None
        self._mirror = Mirror(self._private) if self._private else None

    @contextlib.asynccontextmanager
    async def visit(
        self, principal: Principal, scope: Launcher | None = None, *, with_git: bool = True
    ) -> AsyncIterator[Visit]:
        sandbox, mirror, launcher = self._sandbox, self._mirror if with_git else None, self._shared.launcher
        plain, allowed = self._shared.repositories.git(principal), await self._allowed(principal)
        outside = self._private.outside(plain) if self._private else None
        options = await self._sandbox_options(
            principal, narrowing.narrowest(allowed), outside or plain, is_working=scope is not None
        )
        async with sandbox.use(options) as variables:
            # In the person's own folder, the agent could add registries, so keep the first list.
            if self._registries is None or self._private:
                self._registries = sandbox.view.hosts
            hosts = narrowing.common_hosts(allowed, self._registries)
            self.egress.allow(principal, [*hosts, *self._equipment.hosts], is_working=scope is not None)
            is_isolated = self._is_trial and set(self.egress.hosts) <= set(self._registries)
            git_dir = self._private.git_dir if self._private else git_dir_of(self._folder)
            confined = Confined(outside or plain, self._folder, git_dir, sandbox.stop)
            inside = ConfinedLauncher(sandbox, launcher, online=False)
            git = replace(plain, launcher=inside, env=variables, confined=confined).in_worktree(self._folder)
            if mirror:
                await shielded(self._reconciling(mirror.reconcile(git, is_in_use=sandbox.users > 1)))
            env, staging = principal.env.giving_children(variables), Staging(sandbox.settings, HOOK_PORT)
            with self.egress.listing_refusals() as refused:
                try:
                    yield Visit(ConfinedLauncher(sandbox, scope or launcher), env, git, staging, refused, is_isolated)
                except BaseException:
                    with contextlib.suppress(SpwnError):  # the next visit tries again
                        await self._export_changes(mirror, git)
                    raise
            await self._export_changes(mirror, git)

    async def is_away(self, principal: Principal) -> bool:
        return False

    def sharing(
        self, principal: Principal, paths: Iterable[str] = (), *, writes: bool = False
    ) -> AbstractAsyncContextManager[None]:
        return contextlib.nullcontext()

    async def show(self, mounts: ExtraMounts) -> None:
        self._extra_mounts.append(mounts)
        if any(mounts) and mounts not in self._mounted:
            await self._sandbox.stop()

    async def hide(self, mounts: ExtraMounts) -> None:
        """Undoes `show`. A sandbox that is in use keeps its mounts until it is next restarted."""
        self._extra_mounts.remove(mounts)
        if any(mounts) and mounts not in self._extra_mounts and not self._sandbox.users:
            await self._sandbox.stop()

    async def side_work(self, visit: Visit) -> Sequence[str]:
        """Returns the agent's own branches and stashes, and any commit that a person left on a detached HEAD."""
        if not self._private:
            return []
        outside = visit.git.outside
        theirs = None if await outside.succeeds("symbolic-ref", "-q", "HEAD") else await outside.commit_of("HEAD")
        return [*await self._private.side_work(visit.git), *filter(None, [theirs])]

    def note_new_checkout(self) -> None:
        if self._mirror:
            self._mirror.forget_index()

    async def note_switch(self, visit: Visit) -> None:
        if self._mirror:
            await self._reconciling(self._mirror.reset_real_index(visit.git))

    def serve_model(self, model: ModelAccess | None, on_request: Callable[[], Charge] | None) -> str:
        self.egress.model, self.egress.on_request = model, on_request
        return _GATEWAY

    def serve_relay(self, accept: Accept | None) -> str:
        self._accept = accept
        return str(RELAY_PORT)

    async def copy_conversations(self, source: Site, folder: str) -> None:
        assert isinstance(source, ConfinedSite)
        await asyncio.to_thread(homes.copy_files, source._sandbox.home, self._sandbox.home, f".{folder[1:]}")

    async def stop(self) -> None:
        await self._sandbox.stop()

    async def drop_caches(self) -> None:
        for cache in homes.caches_in(self._sandbox.home):
            await asyncio.to_thread(remove_tree, cache)

    async def repair_git(self, failure: SpwnError) -> bool:
        await self._sandbox.stop()
        return self._private is not None and self._private.repair(failure)

    async def remove(self) -> None:
        await self._sandbox.remove()

    @property
    def _equipment(self) -> Equipment:
        return self.kit.equipment if self.kit else Equipment()

    async def _export_changes(self, mirror: Mirror | None, git: Git) -> None:
        if mirror and not self._is_trial:
            await shielded(self._reconciling(mirror.export_changes(git)))

    async def _reconciling(self, work: Awaitable[None]) -> None:
        try:
            await work
        except OSError as error:
            raise SpwnError("git", f"the git folder of session {self.row.short_id} cannot be used: {error}") from None

    async def _allowed(self, principal: Principal) -> list[Allowed]:
        """Returns each session's `confine` lists.

        A list that it lacks comes from the user's and the project's settings.
        """
        defaults: list[Confine] = [self._shared.settings.current.confine]
        with contextlib.suppress(SpwnError):  # invalid project settings add nothing
            defaults.append((await self._shared.base_files.config(self.row, principal)).confine)
        lists = {
            name: [each for given in defaults for each in getattr(given, name) or []] for name in Confine.model_fields
        }
        owns = [row.confine or {} for row in self._members or [self.row]]
        return [Allowed(Confine.model_validate({**lists, **own}), "network" not in own) for own in owns]

    async def _sandbox_options(
        self, principal: Principal, wanted: Confine, git: Git, *, is_working: bool
    ) -> SandboxOptions:
        shared, variables = self._shared, principal.env.for_sandbox()
        agent = None if self._is_trial else await self._agent(principal, may_install=is_working)
        needs = agents.needs_of(agent, principal.env, _GATEWAY)
        self.egress.quiet = needs.quiet
        passed = [*(wanted.env or []), *(name for each in self._extra_mounts for name in each.env)]
        for name in [
            name for name in passed if is_working and name in principal.env.secrets and name not in needs.keys
        ]:
            principal.log("warn", f"confine.env: {name} is a secret, which a confined session is never given")
        read = self._paths_to_show(principal, [*(wanted.read or []), *needs.read], is_working=is_working)
        return SandboxOptions(
            variables,
            principal.project.dir,
            functools.partial(self._mounts, git, principal),
            passed=[name for name in passed if name not in needs.keys],
            read=[*read, *(path for each in self._extra_mounts for path in each.read)],
            programs=[*needs.programs, *self._equipment.programs],
            home_files=needs.home_files,
            own_sandbox=needs.own_sandbox,
            ports=self._ports,
            max_processes=shared.settings.current.confine.max_processes,
            is_working=is_working,
        )

    def _paths_to_show(self, principal: Principal, written: list[str], *, is_working: bool) -> Iterator[Path]:
        """Resolves the paths in `confine.read`.

        A symlink out of the project is skipped, as an agent may have made it.
        """
        project = principal.project.dir
        for each in written:
            path = Path(os.path.normpath(project / expand_home(each, principal.env.get("HOME"))))
            if each.startswith("~") or not path.is_relative_to(project) or real_path(path).is_relative_to(project):
                yield path
            elif is_working:
                principal.log("warn", f"confine.read: {each} is a link out of the project, so name where it leads")

    async def _agent(self, principal: Principal, *, may_install: bool) -> Agent | None:
        """Returns the session's agent, or None if it is not installed, since git and commands can run without it."""
        with contextlib.suppress(SpwnError):
            return self._equipment.given_to(
                await self._shared.agents.resolved(principal, self.row.agent, may_install=may_install)
            )
        return None

    async def _mounts(self, git: Git, principal: Principal) -> list[Mount]:
        settings, plain = self._sandbox.settings, self._shared.repositories.git(principal)
        self._mounted = list(self._extra_mounts)
        user_folders = [
            *[self._folder] * (not self._private),
            *(path for each in self._mounted for path in each.folders),
        ]
        projects = [each.dir for each in self._shared.projects.all() if each.allowed] if user_folders else []
        kept = [Path(mount[-1]) for mount in self._sandbox.view.mounts if mount[0].startswith("--ro-bind")]
        mounts = await folders.mounts_for_all(user_folders, plain, settings, self._hidden, projects, kept)
        for site in dict.fromkeys(site for each in self._mounted for site in each.sites):
            if isinstance(site, ConfinedSite) and site._private and site._folder.is_dir():
                mounts += await site._private.mounts(site._private.outside(plain), site._sandbox.settings)
        if self._private:  # last, so that its git settings overwrite the others'
            mounts += await self._private.mounts(git, settings)
        if self._is_trial:
            mounts.append(("--ro-bind-try", self.row.cwd, self.row.cwd))  # a check reads it as SPWN_SESSION_WORKTREE
        return mounts

    def _ports(self) -> dict[int, Callable[[socket], Awaitable[Listening]]]:
        listed = {
            port: functools.partial(self._forward, host, port) for host, port in loopback_ports(self.egress.hosts)
        }
        prompts = HookPrompts(self._shared.hooks.ask)
        return {**listed, GATEWAY_PORT: self._serve, HOOK_PORT: prompts.listen, RELAY_PORT: self._relay}

    async def _relay(self, listener: socket) -> Listening:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            return self._accept(reader, writer) if self._accept else writer.close()

        return Serving(await asyncio.start_server(accept, sock=listener, limit=LONGEST_MESSAGE))

    async def _serve(self, listener: socket) -> Listening:
        return await (await self._shared.gateway.get()).serve(listener, self.egress)

    async def _forward(self, host: str, port: int, listener: socket) -> Listening:
        return await (await self._shared.gateway.get()).forward(listener, host, port)
