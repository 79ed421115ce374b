"""Decides whether a new session is confined and whether it runs on the cluster, and makes each session's `Site`."""

import contextlib
import uuid
import weakref
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from spwn.agents.confined import why_not_confinable
from spwn.agents.definitions import Agent
from spwn.confinement.machine import Machine
from spwn.core.config import Confine
from spwn.core.environment import outside_of
from spwn.core.errors import SpwnError
from spwn.core.waiting import now_ms, shielded
from spwn.git.command import Git
from spwn.sessions.confined_parts import ConfinedServices
from spwn.sessions.kit import Kit
from spwn.sessions.principal import Principal
from spwn.sessions.session_options import MachineOption
from spwn.sessions.sites import PlainSite, Site
from spwn.store.sessions import LOCAL, SessionRow

if TYPE_CHECKING:
    from spwn.sessions.confined import ConfinedSite


class Confinement:
    def __init__(self, shared: ConfinedServices) -> None:
        self._table = shared.sessions
        self._shared = shared
        self._notifier = shared.notifier
        self._machine = Machine(self._shared.launcher)
        # A site lasts as long as its session is in memory, or its sandbox runs.
        self._sites: weakref.WeakValueDictionary[str, ConfinedSite] = weakref.WeakValueDictionary()

    @property
    def is_required(self) -> bool:
        """True if the settings refuse any session that cannot be confined."""
        return self._shared.settings.current.confine.always

    async def why_unable(self, principal: Principal) -> str | None:
        """Returns why this machine cannot confine a session, and how to fix that, or None if it can."""
        try:
            await self._machine.require_able(outside_of(principal.project.dir, principal.env.get("PATH") or ""))
        except SpwnError as error:
            return error.message
        return None

    async def decide(
        self,
        principal: Principal,
        agent: Agent,
        given: bool | Confine | None,
        mode: str | None,
        *,
        has_worktree: bool,
        obstacle: str | None = None,
    ) -> dict[str, list[str]] | None:
        """Returns what a new session's row keeps as `confine`, which is None if it is not confined.

        `obstacle` says why its work cannot be done confined, if the caller knows a reason.
        """
        wanted, always = principal.confine if given is None else given, self.is_required
        # A script starts no process. But a workspace is confined even for a simulated packet, for its checks and git.
        is_scripted = self._shared.agents.script_for(principal) and not (principal.script and has_worktree)
        if is_scripted or (wanted is False and not always):
            return None
        why = obstacle or why_not_confinable(agent, principal.env) or await self.why_unable(principal)
        if why and (wanted or always):
            by = ", and config.toml has always = true under [confine]" if always else ""
            raise SpwnError("confine-unavailable", f"this session cannot be confined{by}: {why}")
        if not why or mode == "bypassPermissions":
            await self._notifier.note_unconfined(principal.project.id, agent.id, why)
        if why:
            return None
        return wanted.model_dump(exclude_none=True) if isinstance(wanted, Confine) else {}

    def place(self, row: SessionRow, principal: Principal, wanted: MachineOption | None) -> None:
        """Decides whether a new session runs on the cluster, and records that in its row."""
        row.labels = wanted if isinstance(wanted, dict) else {}
        if wanted == LOCAL or self._shared.agents.script_for(principal):
            return
        if not self._shared.settings.current.cluster.address:
            if row.labels:
                raise SpwnError("machine", "machine asks for labels, and there is no cluster: see `spwn cluster start`")
        elif why := _why_it_stays(row):
            principal.log("warn" if row.labels else "info", f"session {row.short_id} stays on this machine: {why}")
        else:
            row.machine = None

    def site_of(self, row: SessionRow, kit: Kit | None = None) -> Site:
        if row.confine is None:
            return PlainSite(Path(row.cwd), self._shared.launcher, self._shared.repositories)
        site = self._sites[row.id] = self._sites.get(row.id) or self._new_site(row)
        site.row, site.kit = row, kit or site.kit
        return site

    def site_for_trial(self, members: Sequence[SessionRow], folder: Path, beside: Site | None = None) -> Site:
        """Returns the site of the throwaway worktree in which the merge of `members` is verified.

        It is confined if any of them is, and on the cluster if all are. On a node, the only session's worktree that it
        can see is that of `beside`.
        """
        if not (confined := [each for each in members if each.confine is not None]):
            return PlainSite(folder, self._shared.launcher, self._shared.repositories)
        if any(each.machine == LOCAL for each in members):
            from spwn.sessions.confined import ConfinedSite

            return ConfinedSite(members[-1], self._shared, folder, confined)
        from spwn.sessions.placed import ClusterSite

        return ClusterSite(
            members[-1], self._shared, folder, members, beside if isinstance(beside, ClusterSite) else None
        )

    @contextlib.asynccontextmanager
    async def site_for_checks(
        self, principal: Principal, agent: str, folder: Path, confine: dict[str, list[str]]
    ) -> AsyncIterator[Site]:
        """Yields a temporary sandbox around a person's folder, for checking an agent's work after its session has
        ended.
        """
        row = SessionRow(
            id=str(uuid.uuid4()),
            project=principal.project.id,
            workflow=principal.workflow,
            key=None,
            run=principal.run,
            title=f"The checks of {principal.workflow}",
            agent=agent,
            mode=None,
            model=None,
            confine=confine,
            headless=True,
            cwd=str(folder),
            created_at=now_ms(),
        )
        site = self.site_of(row)
        try:
            yield site
        finally:
            await shielded(site.remove())

    @contextlib.asynccontextmanager
    async def git_in(self, checkout: Path | None, principal: Principal) -> AsyncIterator[Git]:
        """Yields a `Git` for `checkout`, or for the project if that is None.

        If `checkout` is a confined session's worktree, git runs in that session's sandbox.
        """
        git, project = self._shared.repositories.git(principal), principal.project.id
        is_a_sessions = checkout and checkout.is_dir() and checkout.parent == self._shared.home.worktrees / project
        ids = self._table.ids_starting(project, checkout.name) if checkout and is_a_sessions else []
        if ids and (row := self._table.get(project, ids[0])):
            async with (self._sites.get(row.id) or self.site_of(row)).visit(principal) as visit:
                yield visit.git
        else:
            yield git.in_worktree(checkout) if checkout else git

    async def close(self) -> None:
        for site in list(self._sites.values()):
            await site.stop()
        await self._shared.gateway.close()

    def _new_site(self, row: SessionRow) -> "ConfinedSite":
        if row.machine == LOCAL:
            from spwn.sessions.confined import ConfinedSite

            return ConfinedSite(row, self._shared)
        from spwn.sessions.placed import ClusterSite

        return ClusterSite(row, self._shared)


def _why_it_stays(row: SessionRow) -> str | None:
    if row.confine is None:
        return "it is not confined, and a node is given no keys"
    if (row.workflow or "").startswith("packet:"):
        return "a packet works in several folders at once"
    return None if row.branch else "it works in a folder that is here"
