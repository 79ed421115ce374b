"""Builds a `Session` from its stored row, with its worktree, its agent and its queue of turns."""

from dataclasses import dataclass, field

from spwn.core.home import Home
from spwn.core.waiting import Tasks
from spwn.hooks.runner import Hooks
from spwn.processes import Launcher
from spwn.sessions.agent import SessionAgent
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.base_files import BaseFiles
from spwn.sessions.budget import Ledger
from spwn.sessions.capacity import Capacity
from spwn.sessions.confining import Confinement
from spwn.sessions.kit import Kit
from spwn.sessions.notifier import Notifier
from spwn.sessions.pinned import PinnedFiles
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.screening import Screening
from spwn.sessions.session import FindSender, Session
from spwn.sessions.shelving import Shelving
from spwn.sessions.tools import Toolbox
from spwn.sessions.worktree import Worktree
from spwn.sessions.worktree_hooks import WorktreeHooks
from spwn.store.sessions import SessionRow, SessionTable
from spwn.store.variables import KeptVariables


@dataclass
class SessionFactory:
    """Holds the server's services, and hands each part of a session only those that it uses."""

    home: Home
    table: SessionTable
    variables: KeptVariables
    launcher: Launcher
    repositories: ProjectRepositories
    hooks: Hooks
    base_files: BaseFiles
    pinned: PinnedFiles
    agents: AgentCatalog
    capacity: Capacity
    ledger: Ledger
    notifier: Notifier
    tasks: Tasks
    confinement: Confinement
    find_sender: FindSender
    _backgrounds: dict[str, Launcher] = field(default_factory=dict)
    """Each session's scope for background processes. It is kept here, since an idle session is dropped from memory."""

    def build(self, row: SessionRow) -> Session:
        if row.id not in self._backgrounds:
            self._backgrounds[row.id] = self.launcher.scope()
        background, recovered = self._backgrounds[row.id], self.home.recovered
        kit = Kit(row, self.variables)
        site = self.confinement.site_of(row, kit)
        toolbox = Toolbox(row, kit, self.notifier, self.home.socket.with_name(f"{row.short_id}.mcp"))
        hooks = WorktreeHooks(row, self.hooks, self.pinned, kit.handlers)
        screening = Screening(row, self.base_files, self.repositories)
        worktree = Worktree(row, self.repositories, hooks, screening, site, self.launcher, background, recovered)
        agent = SessionAgent(
            row, worktree, kit, toolbox, self.agents, self.pinned, self.capacity, self.table, self.tasks, self.home.path
        )
        return Session(
            row,
            worktree,
            agent,
            Shelving(row, worktree, self.repositories, self.home.shelves / row.short_id),
            table=self.table,
            variables=self.variables,
            ledger=self.ledger,
            notifier=self.notifier,
            tasks=self.tasks,
            find_sender=self.find_sender,
        )

    def forget(self, row: SessionRow) -> None:
        """Drops what was kept for a session whose worktree has been removed."""
        self._backgrounds.pop(row.id, None)
