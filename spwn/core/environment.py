"""Decides which of a user's environment variables reach a child process, the store and the log.

One server does work for many shells. So each piece of work carries the variables of the command that asked for it, and
never uses the server's own.
"""

import copy
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.fingerprints import Fingerprints
from spwn.core.masking import Masks, could_be_a_secret, mask, mask_json, masks_for
from spwn.core.secrets import Secrets

OWNER = "SPWN_OWNER"
"""The variable that spwn sets in each process it starts. Descendants inherit it, so they can be found and ended too."""

OWN_PROGRAMS = "/run/spwn"
"""The folder that holds spwn's own programs inside a sandbox.

It is not under /tmp, because Codex refuses to run a `bwrap` from a folder that it can write to.
"""

GITHUB_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN")
CLUSTER_TOKEN = "SPWN_CLUSTER_TOKEN"

# The GIT_ ones are set while git runs a hook, and would point every git command at the person's own checkout.
_NEVER_INHERITED = {
    *GITHUB_TOKENS,
    CLUSTER_TOKEN,
    *("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITHUB_WEBHOOK_SECRET"),
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("PWD", "OLDPWD"),
}
_SHELL_BOOKKEEPING = {"_", "SHLVL", "PWD", "OLDPWD"}
_BASIC = re.compile(
    r"HOME|USER|LOGNAME|SHELL|PATH|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS"
    r"|SSL_CERT_(FILE|DIR)|(?i:(https?|all|no)_proxy)"
)
_STORED = ("PATH", "TZ", "LANG", "LC_ALL", "LC_MESSAGES", "SPWN_AGENT", "GITHUB_API_URL", "GITHUB_GRAPHQL_URL")


def basic(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that describe the user and not a project. They are all that the server process inherits."""
    return {name: value for name, value in variables.items() if _BASIC.fullmatch(name)}


def outside_of(folder: Path, search_path: str) -> str:
    """Gives a `PATH` without its relative entries, and those that are in `folder`."""
    inside = f"{folder}/"
    return ":".join(
        each for each in search_path.split(":") if each.startswith("/") and not f"{each}/".startswith(inside)
    )


class Environment:
    """The environment variables and secrets of one piece of work, and the masking of those secrets in its output.

    `variables` come from the command that started the work, and override the `defaults` from `[env]` in the settings.
    `secrets` are the values set with `spwn secret`. A child process gets one only in place of a variable of the same
    name. `stored_secrets` recognises the secrets that any earlier work has left in the store, so that they are masked
    too.
    """

    def __init__(
        self,
        variables: Mapping[str, str],
        saved_token: str | None = None,
        defaults: Mapping[str, str] | None = None,
        stored_secrets: Fingerprints | None = None,
        secrets: Secrets | None = None,
        project: str | None = None,
        masks_of_settings: Masks | None = None,
    ) -> None:
        self._masks_of_settings = masks_of_settings or {}
        self._secrets = secrets or Secrets()
        self._project = project
        self._named_secrets: set[str] = set()
        self._is_for_a_sandbox = False
        self._stored_secrets = stored_secrets or Fingerprints()
        self._given = variables
        self._defaults = defaults or {}
        self._variables = {**self._defaults, **variables}
        self._token = saved_token

    @cached_property
    def own(self) -> dict[str, str]:
        """The variables to keep for work that outlives the server. `[env]` is left out, as it is read afresh."""
        return {name: value for name, value in self._given.items() if name not in _SHELL_BOOKKEEPING}

    @cached_property
    def masks(self) -> Masks:
        token = {GITHUB_TOKENS[0]: self._token or ""}
        return {**masks_for(token), **masks_for(self._variables)}

    @cached_property
    def _inherited(self) -> Mapping[str, str]:
        return {name: value for name, value in self._variables.items() if name not in _NEVER_INHERITED}

    @property
    def secrets(self) -> Mapping[str, str]:
        """The project's current `spwn secret` values, by name."""
        return self._secrets.values(self._project)

    @property
    def has_secrets(self) -> bool:
        return bool(self._secrets.known)

    @property
    def secret_masks(self) -> Masks:
        return self._secrets.masks(self._project)

    @property
    def distinctive_masks(self) -> Masks:
        """The entries of `secret_masks` that are unlikely to appear in a project's files by chance."""
        return {text: shown for text, shown in self.secret_masks.items() if could_be_a_secret(text)}

    @property
    def storable_masks(self) -> Masks:
        """The masks whose fingerprints may be written to the store: all but those of `spwn secret` values."""
        withheld = self.secret_masks
        return {text: shown for text, shown in self.masks.items() if text not in withheld} if withheld else self.masks

    def get(self, name: str) -> str | None:
        return (self.secrets.get(name) or self._variables[name] or None) if name in self._variables else None

    def secret(self, name: str) -> str | None:
        return self.secrets.get(name) or (f"{name}-for-tests" if self._secrets.are_made_up else None)

    def why_secrets_are_missing(self, names: Iterable[str]) -> str | None:
        if not (missing := [name for name in names if not self.secret(name)]):
            return None
        for key in ((name, scope) for name in missing for scope in (self._project, None)):
            if why := self._secrets.unreadable.get(key):
                return why
        commands = ", ".join(f"`spwn secret set {name}`" for name in missing)
        verb = "is" if len(missing) == 1 else "are"
        return f"meta.secrets names {', '.join(missing)}, which {verb} not set: run {commands}"

    def require_secrets(self, names: Iterable[str], workflow: str) -> None:
        if why := self.why_secrets_are_missing(names):
            raise SpwnError("not-found", f"{workflow} cannot start, since {why}", reason="secret")

    def note_reader(self, workflow: str, names: Iterable[str]) -> None:
        """Records which secrets a workflow declares in `meta.secrets`. Call it before the workflow runs."""
        self._named_secrets.update(names)
        self._secrets.readers.setdefault(f"{self._project}/{workflow}", set()).update(names)

    def may_use_secret(self, name: str) -> bool:
        return name in self._named_secrets or name in self._variables

    def secrets_in(self, text: str) -> list[str]:
        """Returns the names of the `spwn secret` values that appear in `text`.

        A short value could appear by chance, so it counts only if this work has declared that secret.
        """
        found = [each for each in self._secrets.current if any(map(text.__contains__, each.masks))]
        named = {
            each.value for each in found if each.name in self._named_secrets and each.project in (None, self._project)
        }
        return [
            each.name
            for each in found
            if (each.name in self._named_secrets if each.value in named else each.is_distinctive)
        ]

    def mask_secrets(self, text: str) -> str:
        """Masks the secrets that `secrets_in` finds in `text`, and nothing else."""
        shown = {f"***{name}***" for name in self.secrets_in(text)}
        return mask(text, {secret: each for secret, each in self.secret_masks.items() if each in shown})

    def without_former_secrets(self, text: str, workflow: str) -> str:
        """Masks old values of secrets in JSON `text` that comes from outside, such as an event's data.

        The store saves a secret as a reference to its name. Left unmasked, a revoked value would be read back as the
        current one.
        """
        former = self._secrets.masks_of_former(f"{self._project}/{workflow}")
        return mask_json(text, lambda string: mask(string, former)) if former else text

    def with_variables(self, more: Mapping[str, str]) -> "Environment":
        given = {**self._given, **more}
        changed = Environment(given, self._token, self._defaults, self._stored_secrets, self._secrets, self._project)
        changed._named_secrets, changed._masks_of_settings = self._named_secrets, self._masks_of_settings
        return changed

    def gives_children_the_same_as(self, other: "Environment") -> bool:
        """Tells whether a child would get the same variables from both, ignoring shell bookkeeping such as `PWD`."""
        ours, theirs = self.for_child(), other.for_child()
        return all(ours.get(name) == theirs.get(name) for name in (ours.keys() | theirs.keys()) - _SHELL_BOOKKEEPING)

    def for_child(self, extra: Mapping[str, str] | None = None) -> dict[str, str]:
        replaced = {} if self._is_for_a_sandbox else self.secrets
        newer = {name: value for name, value in replaced.items() if name in self._inherited}
        return {**self._inherited, **newer, **(extra or {})}

    def for_sandbox(self) -> dict[str, str]:
        """Returns the variables that a confined process may be given, leaving out any that contains a secret."""
        return {name: value for name, value in self.for_child().items() if not self.is_secret(name, value)}

    def is_secret(self, name: str, value: str) -> bool:
        return name in self.secrets or bool(self.secrets_in(value))

    def giving_children(self, variables: Mapping[str, str]) -> "Environment":
        """Gives an environment that masks the same secrets, and whose children have only `variables`."""
        changed = copy.copy(self)
        changed._inherited, changed._is_for_a_sandbox = variables, True
        return changed

    def for_store(self) -> dict[str, str]:
        """Returns the few variables that the store keeps in the clear, for a restore that lacks the rest."""
        return {name: self._variables[name] for name in _STORED if name in self._variables}

    def hide_token(self, token: str) -> None:
        """Masks a GitHub token that is in no variable."""
        self.masks = {**self.masks, **masks_for({GITHUB_TOKENS[0]: token})}
        self._token = token

    def mask(self, text: str) -> str:
        return mask(
            text, {**self._stored_secrets.masks_in(text), **self.masks, **self.secret_masks, **self._masks_of_settings}
        )

    def note_secrets_in(self, text: str) -> None:
        """Remembers fingerprints of the secrets in `text`, so that they are masked for whoever is shown it later.

        Call it before storing `text` unmasked.
        """
        self._stored_secrets.note(text, self.storable_masks)
