"""Which of a person's variables reach a child process, the store and the log."""

import re
from collections.abc import Mapping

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
_SHELL_NOTES = {"_", "SHLVL"}
_BASIC = re.compile(
    r"HOME|USER|LOGNAME|SHELL|PATH|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|SSH_AUTH_SOCK"
    r"|SSL_CERT_(FILE|DIR)|(?i:(https?|all|no)_proxy)"
)
_STORED = ("PATH", "SPWN_AGENT", "GITHUB_API_URL", "GITHUB_GRAPHQL_URL")
_SECRET = re.compile(r"_(TOKEN|API_KEY)$")
_SHORTEST_SECRET = 8  # masking "1" or "dummy" would only garble the text


def basic(variables: Mapping[str, str]) -> dict[str, str]:
    """What belongs to the user rather than to one project. The server itself holds no more than this."""
    return {name: value for name, value in variables.items() if _BASIC.fullmatch(name)}


def _vendor(name: str) -> str:
    return "GITHUB" if name.startswith("GH_") else name.partition("_")[0]


class Environment:
    """The variables of the command that a piece of work was started by."""

    def __init__(self, variables: Mapping[str, str], saved_token: str | None = None) -> None:
        self._variables = variables
        self._secrets: list[str] = []
        for secret in (saved_token, *(value for name, value in variables.items() if _SECRET.search(name))):
            self.hide(secret)

    def get(self, name: str) -> str | None:
        return self._variables.get(name) or None

    def with_variables(self, more: Mapping[str, str]) -> "Environment":
        other = Environment({**self._variables, **more})
        other._secrets = self._secrets
        return other

    def updated_by(self, later: Mapping[str, str]) -> dict[str, str]:
        """A key and its server's address go together: if `later` changes either, neither is kept."""
        keyed = {_vendor(name) for name in (*self._variables, *later) if _SECRET.search(name)}
        changed = {_vendor(name) for name, value in later.items() if self._variables.get(name) != value}
        replaced = keyed & changed
        return {name: value for name, value in self._variables.items() if _vendor(name) not in replaced} | dict(later)

    def is_same_as(self, other: "Environment") -> bool:
        return self._variables == other._variables

    def gives_children_the_same_as(self, other: "Environment") -> bool:
        """Tells whether a child would get the same variables from both, apart from a shell's own notes."""
        ours, theirs = self.for_child(), other.for_child()
        return all(ours.get(name) == theirs.get(name) for name in (ours.keys() | theirs.keys()) - _SHELL_NOTES)

    def for_child(self, extra: Mapping[str, str] | None = None) -> dict[str, str]:
        inherited = {name: value for name, value in self._variables.items() if name not in _NEVER_INHERITED}
        return {**inherited, **(extra or {})}

    def for_store(self) -> dict[str, str]:
        """What a run needs in order to carry on after a restart. None of it is secret."""
        return {name: self._variables[name] for name in _STORED if name in self._variables}

    def hide(self, secret: str | None) -> None:
        secret = (secret or "").strip()
        if len(secret) >= _SHORTEST_SECRET and secret not in self._secrets:
            self._secrets = sorted([*self._secrets, secret], key=len, reverse=True)

    def mask(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text
