"""Which of a person's variables reach a child process, the store and the log."""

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
"""Marks every process that spwn starts, and so their descendants, with who must end it."""

OWN_PROGRAMS = "/run/spwn"
"""Where a sandbox has spwn's own programs. Codex takes no `bwrap` from a folder that it may write to, such as /tmp."""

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
_SHELL_NOTES = {"_", "SHLVL", "PWD", "OLDPWD"}
_BASIC = re.compile(
    r"HOME|USER|LOGNAME|SHELL|PATH|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS"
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

    It masks the secrets among those, and the `stored_secrets`, which may have been anybody's. The `secrets` are those
    of `spwn secret`. One takes the place of a variable of its name, and is otherwise given to no child.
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
        return {name: value for name, value in self._given.items() if name not in _SHELL_NOTES}

    @cached_property
    def masks(self) -> Masks:
        token = {GITHUB_TOKENS[0]: self._token or ""}
        return {**masks_for(token), **masks_for(self._variables)}

    @cached_property
    def _inherited(self) -> Mapping[str, str]:
        return {name: value for name, value in self._variables.items() if name not in _NEVER_INHERITED}

    @property
    def secrets(self) -> Mapping[str, str]:
        """Those of `spwn secret`, as they are now."""
        return self._secrets.values(self._project)

    @property
    def has_secrets(self) -> bool:
        return bool(self._secrets.known)

    @property
    def secret_masks(self) -> Masks:
        return self._secrets.masks(self._project)

    @property
    def distinctive_masks(self) -> Masks:
        """Those of `secret_masks` that are not in a project's files by chance, as a short word would be."""
        return {text: shown for text, shown in self.secret_masks.items() if could_be_a_secret(text)}

    @property
    def storable_masks(self) -> Masks:
        """Those whose fingerprints the store may hold, which it may not for a value from `spwn secret`."""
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
        """Is called before a workflow runs, with the secrets that its `meta` names."""
        self._named_secrets.update(names)
        self._secrets.readers.setdefault(f"{self._project}/{workflow}", set()).update(names)

    def may_use_secret(self, name: str) -> bool:
        return name in self._named_secrets or name in self._variables

    def secrets_in(self, text: str) -> list[str]:
        """Names those of `spwn secret` that are in `text`, and not by chance: distinctive, or read by this work."""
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
        """Masks those that `secrets_in` finds, and nothing else."""
        shown = {f"***{name}***" for name in self.secrets_in(text)}
        return mask(text, {secret: each for secret, each in self.secret_masks.items() if each in shown})

    def without_former_secrets(self, text: str, workflow: str) -> str:
        """Masks them in JSON from outside. The store would turn each into its successor, and so make it good again."""
        former = self._secrets.masks_of_former(f"{self._project}/{workflow}")
        return mask_json(text, lambda string: mask(string, former)) if former else text

    def with_variables(self, more: Mapping[str, str]) -> "Environment":
        given = {**self._given, **more}
        changed = Environment(given, self._token, self._defaults, self._stored_secrets, self._secrets, self._project)
        changed._named_secrets, changed._masks_of_settings = self._named_secrets, self._masks_of_settings
        return changed

    def gives_children_the_same_as(self, other: "Environment") -> bool:
        """Tells whether a child would get the same variables from both, apart from a shell's own notes."""
        ours, theirs = self.for_child(), other.for_child()
        return all(ours.get(name) == theirs.get(name) for name in (ours.keys() | theirs.keys()) - _SHELL_NOTES)

    def for_child(self, extra: Mapping[str, str] | None = None) -> dict[str, str]:
        replaced = {} if self._is_for_a_sandbox else self.secrets
        newer = {name: value for name, value in replaced.items() if name in self._inherited}
        return {**self._inherited, **newer, **(extra or {})}

    def for_sandbox(self) -> dict[str, str]:
        """Gives the variables that a confined process's are chosen from, none of which holds a secret's value."""
        return {name: value for name, value in self.for_child().items() if not self.is_secret(name, value)}

    def is_secret(self, name: str, value: str) -> bool:
        return name in self.secrets or bool(self.secrets_in(value))

    def giving_children(self, variables: Mapping[str, str]) -> "Environment":
        """Gives an environment that masks the same secrets, and whose children have only `variables`."""
        changed = copy.copy(self)
        changed._inherited, changed._is_for_a_sandbox = variables, True
        return changed

    def for_store(self) -> dict[str, str]:
        """The few variables that the store itself holds, for when it is restored without the rest. None is secret."""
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
        """Is called before `text` is stored unmasked, so that whoever is shown it later has its secrets masked."""
        self._stored_secrets.note(text, self.storable_masks)
