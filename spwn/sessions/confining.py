"""Decides whether a new session is confined, and gives each session its site."""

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
from spwn.sessions.confined_parts import Shared
from spwn.sessions.kit import Kit
from spwn.sessions.notifier import Notifier
from spwn.sessions.principal import Principal
from spwn.sessions.sites import PlainSite, Site
from spwn.store.sessions import SessionRow, SessionTable

if TYPE_CHECKING:
    from spwn.sessions.confined import ConfinedSite


class Confinement:
    def __init__(self, shared: Shared, table: SessionTable, notifier: Notifier) -> None:
        self._table = table
        self._shared = shared
        self._notifier = notifier
        self._machine = Machine(self._shared.launcher)
        # A site lasts as long as its session is in memory, or its sandbox runs.
        self._sites: weakref.WeakValueDictionary[str, ConfinedSite] = weakref.WeakValueDictionary()

    @property
    def is_required(self) -> bool:
        """Tells whether the settings refuse whatever cannot be confined."""
        return self._shared.settings.current.confine.always

    async def why_unable(self, principal: Principal) -> str | None:
        """Gives why this machine cannot confine a session, with the cure."""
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
        """Gives what a new session's row keeps as `confine`, which is None if it is not confined.

        `obstacle` says why its work cannot be done confined, if the caller knows a reason.
        """
        wanted, always = principal.confine if given is None else given, self.is_required
        # A script starts no process. But a workspace is confined even for a simulated packet, for its checks and git.
        is_scripted = self._shared.agents.script_for(principal) and not (principal.script and has_worktree)
        if is_scripted or (wanted is False and not always):
            return None
        why = obstacle or why_not_confinable(agent, principal.env) or await self.why_unable(principal)
        if why and (wanted or always):
            by = ", and config.toml has always = true under [confine]" * always
            raise SpwnError("confine-unavailable", f"this session cannot be confined{by}: {why}")
        if not why or mode == "bypassPermissions":
            await self._notifier.note_unconfined(principal.project.id, agent.id, why)
        if why:
            return None
        return wanted.model_dump(exclude_none=True) if isinstance(wanted, Confine) else {}

    def site_of(self, row: SessionRow, kit: Kit | None = None) -> Site:
        if row.confine is None:
            return PlainSite(Path(row.cwd), self._shared.launcher, self._shared.repositories)
        site = self._sites.setdefault(row.id, self._sites.get(row.id) or self._new_site(row))
        site.row, site.kit = row, kit or site.kit
        return site

    def site_for_trial(self, members: Sequence[SessionRow], folder: Path) -> Site:
        """Gives the site of the throwaway worktree that verifies their merge. It is confined if any of them is."""
        if not (confined := [each for each in members if each.confine is not None]):
            return PlainSite(folder, self._shared.launcher, self._shared.repositories)
        return self._new_site(members[-1], folder, confined)

    @contextlib.asynccontextmanager
    async def site_for_checks(
        self, principal: Principal, agent: str, folder: Path, confine: dict[str, list[str]]
    ) -> AsyncIterator[Site]:
        """Gives a confined site in a folder of the person's, for checks on an agent's work once its session is over."""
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
        """Gives git in a base's checkout, which can be a confined session's worktree. Or else the project's."""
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

    def _new_site(
        self, row: SessionRow, trial: Path | None = None, members: Sequence[SessionRow] = ()
    ) -> "ConfinedSite":
        from spwn.sessions.confined import ConfinedSite

        return ConfinedSite(row, self._shared, trial, members)
