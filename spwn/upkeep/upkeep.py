"""The server's part in tidying and backing up."""

from spwn.core.config import Settings
from spwn.core.home import Home
from spwn.runs.projects import Projects
from spwn.sessions.manager import Sessions
from spwn.sessions.repositories import ProjectRepositories
from spwn.store import Store


class Upkeep:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        store: Store,
        projects: Projects,
        sessions: Sessions,
        repositories: ProjectRepositories,
    ) -> None:
        self._home = home

    async def keep_tidy(self) -> None:
        """Runs for as long as the server does."""
