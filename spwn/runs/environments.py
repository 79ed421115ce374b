"""Builds the `Environment` that a piece of work runs with.

An environment combines somebody's variables with what only the server has: `[env]` from the settings, the project's
secrets and the saved GitHub token. The methods differ in where those variables come from. In each, `project_id` is None
for work outside any project.
"""

import contextlib
import os
from collections.abc import Mapping, Sequence

from spwn.core.config import Settings
from spwn.core.environment import Environment, basic
from spwn.core.errors import SpwnError
from spwn.github.account import SavedToken
from spwn.store import Store


class Environments:
    def __init__(self, settings: Settings, store: Store, token: SavedToken) -> None:
        self._settings = settings
        self._store = store
        self._token = token

    def reload_settings(self) -> None:
        """Reads the settings again, and raises if they are invalid."""
        self._settings.reload()

    def build(self, project_id: str | None, variables: Mapping[str, str]) -> Environment:
        """Returns the environment for `variables`, under the settings as they were last loaded."""
        store, config, token = self._store, self._settings.current, self._token.read()
        return Environment(
            variables, token, config.env, store.secrets, store.vault_secrets, project_id, config.notify.masks
        )

    def reload_and_build(self, project_id: str | None, variables: Mapping[str, str]) -> Environment:
        """Like `build`, but reloads the settings first. If they are now invalid, the last valid ones are used."""
        with contextlib.suppress(SpwnError):
            self._settings.reload()
        return self.build(project_id, variables)

    def saved(self, project_id: str | None, key: str | None, fallback: Mapping[str, str]) -> Environment:
        """Returns the environment for the variables that were saved under `key`.

        If there are none, as after a restore, it has the server's basic variables and `fallback`.
        """
        variables = self._store.variables.read(key)
        return self.reload_and_build(project_id, {**basic(os.environ), **fallback} if variables is None else variables)

    def default(self, project_id: str | None) -> Environment:
        """Returns the environment for work that has no caller's variables. It gets the server's basic ones."""
        return self.saved(project_id, None, {})

    def why_not_ready(self, project_id: str, secrets: Sequence[str]) -> str | None:
        """Returns why a run that declares `secrets` cannot have its environment yet, or None if it can.

        It cannot if the settings have never loaded, or if a secret is missing or unreadable.
        """
        try:
            if not self._settings.have_loaded:
                self._settings.reload()
        except SpwnError as error:
            return error.message
        if why := self._store.vault.why_unreadable(project_id):
            return why
        return self.build(project_id, {}).why_secrets_are_missing(secrets) if secrets else None
