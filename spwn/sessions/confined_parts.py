"""The services that confined sites share. They are not in `confined.py`, which is imported only when it is needed."""

from collections.abc import Callable
from dataclasses import dataclass

from spwn.cluster.lazy import LazyCluster
from spwn.core.config import Settings
from spwn.core.home import Home
from spwn.core.waiting import Tasks
from spwn.gateway.lazy import LazyGateway
from spwn.hooks.runner import Hooks
from spwn.processes import Launcher
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.base_files import BaseFiles
from spwn.sessions.egress import Egress
from spwn.sessions.notifier import Notifier
from spwn.sessions.repositories import ProjectRepositories
from spwn.store.projects import ProjectTable
from spwn.store.sessions import SessionRow, SessionTable


@dataclass(frozen=True)
class ConfinedServices:
    """The parts of the server that all confined sites use."""

    home: Home
    settings: Settings
    launcher: Launcher
    repositories: ProjectRepositories
    base_files: BaseFiles
    agents: AgentCatalog
    hooks: Hooks
    projects: ProjectTable
    sessions: SessionTable
    notifier: Notifier
    tasks: Tasks
    gateway: LazyGateway
    cluster: LazyCluster
    new_egress: Callable[[SessionRow], Egress]
