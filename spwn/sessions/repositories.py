"""Makes a `Git` for a project's own repository, with a principal's variables and credentials."""

import shutil
from dataclasses import replace
from pathlib import Path

from spwn.core.config import Settings
from spwn.core.environment import Environment, outside_of
from spwn.git.command import Git
from spwn.git.repository import Repositories, Repository
from spwn.github.account import SavedToken, git_credentials
from spwn.processes import Launcher
from spwn.sessions.principal import Principal


class ProjectRepositories:
    def __init__(self, launcher: Launcher, settings: Settings, token: SavedToken) -> None:
        self._launcher = launcher
        self._settings = settings
        self._token = token
        self._repositories = Repositories()

    @property
    def signs_commits(self) -> bool:
        return self._settings.current.sign_commits

    def git(self, principal: Principal) -> Git:
        """Returns a `Git` in the project's folder, which need not be a repository."""
        return self.git_in(principal.project.dir, principal.env)

    def git_in(self, folder: Path, env: Environment) -> Git:
        """Returns a `Git` in `folder`.

        The program never comes from within it, where an agent may have put a fake one.
        """
        git = Git(self._launcher, folder, env.for_child(), self._settings.current.git_timeout_seconds)
        path = env.get("PATH") or ""
        if (trusted := outside_of(folder, path)) != path and (program := shutil.which("git", path=trusted)):
            return replace(git, program=program)
        return git

    async def open(self, principal: Principal) -> Repository:
        return await self.open_at(self.git(principal))

    async def open_at(self, git: Git) -> Repository:
        return await self._repositories.open(git)

    async def credentials(self, principal: Principal) -> dict[str, str]:
        """Returns the variables with which a fetch or a push can use the GitHub token."""
        return await git_credentials(principal.env, self._token, self._launcher)
