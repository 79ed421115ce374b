"""This module decides which GitHub server a piece of work talks to, and finds the token to use there."""

import contextlib
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from spwn.core.environment import GITHUB_TOKENS, Environment
from spwn.core.errors import SpwnError
from spwn.core.files import write_atomically
from spwn.processes import Launcher, run_command

_GH_SECONDS = 15
_CREDENTIAL_HELPER = """!f() { printf 'username=x-access-token\\npassword=%s\\n' "$SPWN_GIT_TOKEN"; }; f"""


class Server(NamedTuple):
    """A server is the pair of URLs of one GitHub's REST and GraphQL APIs."""

    api: str
    graphql: str

    @classmethod
    def of(cls, env: Environment) -> "Server":
        api = (env.get("GITHUB_API_URL") or "https://api.github.com").strip().rstrip("/")
        return cls(api, env.get("GITHUB_GRAPHQL_URL") or f"{api.removesuffix('/v3')}/graphql")

    @property
    def host(self) -> str:
        """Returns the host that serves the repositories, which is also the name that `gh` has for this server."""
        address = urlsplit(self.api)
        return address.netloc if address.path else address.netloc.removeprefix("api.")


class Token(NamedTuple):
    value: str
    source: str
    """This says where the token was found, for messages to the user."""


class SavedToken:
    """This is the file in which `spwn token set` keeps a token. Only its owner can read it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> str | None:
        with contextlib.suppress(FileNotFoundError):
            return self._path.read_text("utf-8-sig").strip() or None
        return None

    def save(self, token: str) -> None:
        write_atomically(self._path, _validated(token, "standard input").value.encode(), mode=0o600)

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)


def token_in_secrets(env: Environment) -> Token | None:
    name = next((name for name in GITHUB_TOKENS if name in env.secrets), None)
    return _validated(env.secrets[name], f"the secret {name}") if name else None


async def find_token(env: Environment, saved: SavedToken, launcher: Launcher) -> Token:
    """Returns the first token found in the secrets, the variables, the saved file or `gh`, or raises `denied`."""
    if token := token_in_secrets(env):
        return token
    for name in GITHUB_TOKENS:
        if value := env.get(name):
            return _validated(value, name)
    value, source = saved.read(), "spwn token set"
    if not value:
        value, source = await _ask_gh(env, launcher), "gh auth token"
    if not value:
        advice = "set GITHUB_TOKEN, save one with `spwn token set`, or log in with `gh auth login`"
        raise SpwnError("denied", f"there is no GitHub token: {advice}")
    env.hide_token(value)
    return _validated(value, source)


async def git_credentials(env: Environment, saved: SavedToken, launcher: Launcher) -> dict[str, str]:
    """Returns the environment variables that make git offer the token to this GitHub server and to no other.

    They also switch off the user's credential helpers for that server, so that none of them stores the token.
    """
    try:
        token = await find_token(env, saved, launcher)
    except SpwnError:
        return {}  # git may have credentials of its own
    server, first = Server.of(env), int(env.get("GIT_CONFIG_COUNT") or 0)
    variables = {"SPWN_GIT_TOKEN": token.value, "GIT_CONFIG_COUNT": str(first + 2)}
    for number, helper in enumerate(("", _CREDENTIAL_HELPER), start=first):
        variables[f"GIT_CONFIG_KEY_{number}"] = f"credential.{urlsplit(server.api).scheme}://{server.host}.helper"
        variables[f"GIT_CONFIG_VALUE_{number}"] = helper
    return variables


async def _ask_gh(env: Environment, launcher: Launcher) -> str | None:
    command = ["gh", "auth", "token", "--hostname", Server.of(env).host]
    with contextlib.suppress(SpwnError):
        answer = await run_command(launcher, command, cwd=Path("/"), env=env.for_child(), timeout=_GH_SECONDS)
        return answer.stdout.decode(errors="replace") if answer.code == 0 else None
    return None


def _validated(token: str, source: str) -> Token:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable() and " " not in token):
        raise SpwnError("invalid", f"{source} does not hold a GitHub token: it should be one word of ASCII")
    return Token(token, source)
