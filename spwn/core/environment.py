"""Which of a person's variables reach a child process, the store and the log."""

import copy
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from spwn.core.fingerprints import Fingerprints
from spwn.core.masking import Masks, mask, masks_for

OWNER = "SPWN_OWNER"
"""Marks every process that spwn starts, and so their descendants, with who must end it."""

GITHUB_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN")

# The GIT_ ones are set while git runs a hook, and would point every git command at the person's own checkout.
_NEVER_INHERITED = {
    *GITHUB_TOKENS,
    *("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITHUB_WEBHOOK_SECRET"),
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("PWD", "OLDPWD"),
}
_SHELL_NOTES = {"_", "SHLVL", "PWD", "OLDPWD"}
_BASIC = re.compile(
    r"HOME|USER|LOGNAME|SHELL|PATH|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|SSH_AUTH_SOCK"
    r"|SSL_CERT_(FILE|DIR)|(?i:(https?|all|no)_proxy)"
)
_STORED = ("PATH", "TZ", "LANG", "LC_ALL", "LC_MESSAGES", "SPWN_AGENT", "GITHUB_API_URL", "GITHUB_GRAPHQL_URL")


def basic(variables: Mapping[str, str]) -> dict[str, str]:
    """What belongs to the user rather than to one project. The server itself holds no more than this."""
    return {name: value for name, value in variables.items() if _BASIC.fullmatch(name)}


def outside_of(folder: Path, search_path: str) -> str:
    """Gives a `PATH` without its relative entries, and those that are in `folder`."""
    inside = f"{folder}/"
    return ":".join(
        each for each in search_path.split(":") if each.startswith("/") and not f"{each}/".startswith(inside)
    )


class Environment:
    """The variables of the command that a piece of work was started by, over the `defaults` in `[env]`.

    It masks the secrets among those, and the `stored_secrets`, which may have been anybody's.
    """

    def __init__(
        self,
        variables: Mapping[str, str],
        saved_token: str | None = None,
        defaults: Mapping[str, str] | None = None,
        stored_secrets: Fingerprints | None = None,
    ) -> None:
        self._stored_secrets = stored_secrets or Fingerprints()
        self._given = variables
        self._defaults = defaults or {}
        self._variables = {**self._defaults, **variables}
        self._token = saved_token

    @cached_property
    def own(self) -> dict[str, str]:
        """The variables to keep for work that outlives the server. `[env]` is left out, as it is read afresh."""
        return {name: value for name, value in self._given.items() if name not in _SHELL_NOTES}

    @cached_property
    def masks(self) -> Masks:
        token = {GITHUB_TOKENS[0]: self._token or ""}
        return {**masks_for(token), **masks_for(self._variables)}

    @cached_property
    def _inherited(self) -> Mapping[str, str]:
        return {name: value for name, value in self._variables.items() if name not in _NEVER_INHERITED}

    def get(self, name: str) -> str | None:
        return self._variables.get(name) or None

    def with_variables(self, more: Mapping[str, str]) -> "Environment":
        return Environment({**self._given, **more}, self._token, self._defaults, self._stored_secrets)

    def gives_children_the_same_as(self, other: "Environment") -> bool:
        """Tells whether a child would get the same variables from both, apart from a shell's own notes."""
        ours, theirs = self.for_child(), other.for_child()
        return all(ours.get(name) == theirs.get(name) for name in (ours.keys() | theirs.keys()) - _SHELL_NOTES)

    def for_child(self, extra: Mapping[str, str] | None = None) -> dict[str, str]:
        return {**self._inherited, **(extra or {})}

    def giving_children(self, variables: Mapping[str, str]) -> "Environment":
        """Gives an environment that masks the same secrets, and whose children have only `variables`."""
        changed = copy.copy(self)
        changed._inherited = variables
        return changed

    def for_store(self) -> dict[str, str]:
        """The few variables that the store itself holds, for when it is restored without the rest. None is secret."""
        return {name: self._variables[name] for name in _STORED if name in self._variables}

    def hide_token(self, token: str) -> None:
        """Masks a GitHub token that is in no variable."""
        self.masks = {**self.masks, **masks_for({GITHUB_TOKENS[0]: token})}
        self._token = token

    def mask(self, text: str) -> str:
        return mask(text, {**self._stored_secrets.masks_in(text), **self.masks})

    def note_secrets_in(self, text: str) -> None:
        """Is called before `text` is stored unmasked, so that whoever is shown it later has its secrets masked."""
        self._stored_secrets.note(text, self.masks)
