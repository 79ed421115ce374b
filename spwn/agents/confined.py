"""Works out how an agent reaches its model, and what else it needs in order to run in a sandbox.

The answers come from the `[confine]` table of its definition, the user's variables, and the agent's own settings files.
"""

import contextlib
import fnmatch
import json
import shutil
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from spwn.agents import dialects
from spwn.agents.definitions import Agent, ConfineTable
from spwn.core.environment import Environment
from spwn.core.files import expand_home
from spwn.core.masking import masks_for
from spwn.gateway.access import PLACEHOLDER, ModelAccess

_DEFAULT_URLS = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    "gemini": "https://generativelanguage.googleapis.com",
}
_CLAUDE_CLOUD_VARIABLES = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")


class Needs(NamedTuple):
    read: Sequence[str] = ()
    programs: Sequence[Path] = ()
    home_files: Mapping[str, bytes] = {}
    keys: Sequence[str] = ()
    quiet: Sequence[str] = ()
    own_sandbox: bool = False


def why_not_confinable(agent: Agent, env: Environment) -> str | None:
    if (table := agent.definition.confine) is None:
        return f"the definition of {agent.name} has no [confine] table: add one, as docs/agents.md shows"
    if table.key and (provider := _other_provider(agent, env)):
        return f"{agent.name} is set to use {provider}, whose credentials the gateway cannot add for it"
    if table.key and not _key_name(agent, env):
        keys = " or ".join(table.key)
        return f"{agent.name} has no key that the gateway can add for it, and a login is never copied: set {keys}"
    if table.key and not _real_url(agent, env):
        return (
            f"the definition of {agent.name} has no address for its model: give it `api`, or set {table.url or '`url`'}"
        )
    return None


def needs_of(agent: Agent | None, env: Environment, gateway: str) -> Needs:
    if not (agent and (table := agent.definition.confine)):
        return Needs()
    fill, files = _filler(agent, env, gateway), {}
    for name, carried in table.settings.items():
        kept = {key: value for key, value in _settings(name, env).items() if key in carried.keep}
        if name.endswith(".json"):
            text = json.dumps({**kept, **json.loads(fill(carried.add) or "{}")})
        else:  # TOML, which writes strings, numbers and booleans as JSON does
            lines = (f"{key} = {json.dumps(value)}\n" for key, value in kept.items() if not isinstance(value, dict))
            text = "".join(lines) + fill(carried.add)
        files[name.removeprefix("~/")] = text.encode()
    attached = shutil.which(agent.definition.attach[0], path=env.get("PATH")) if agent.definition.attach else None
    programs = [Path(each) for each in (*(agent.argv or [])[:1], attached) if each]
    return Needs(table.read, programs, files, table.key, [*table.quiet, *agent.definition.quiet], table.own_sandbox)


def model_of(agent: Agent, env: Environment) -> ModelAccess | None:
    table, name, url = agent.definition.confine, _key_name(agent, env), _real_url(agent, env)
    return ModelAccess(table.api, url, _variable(name, agent, env) or "") if table and name and url else None


def as_started(agent: Agent, env: Environment, gateway: str | None) -> Agent:
    """Returns the agent ready to start, with its model's URL and key filled in.

    With a `gateway`, the URL is the gateway's and the key is only a placeholder.
    """
    definition, table, fill = agent.definition, agent.definition.confine or ConfineTable(), _filler(agent, env, gateway)
    variables = dict(definition.env)
    if not gateway:
        variables = {**keys_in_secrets(agent, env), **variables, **_codex_secret_variables(agent, env)}
    else:
        variables = {name: value for name, value in variables.items() if name not in table.key}
        variables = {**_passed_on(table, agent, env), **variables}
        if key := _key_name(agent, env):
            variables |= {key: PLACEHOLDER, **({table.url: fill("{url}")} if table.url else {})}
    changes = {"env": variables, "attach": definition.attach and list(map(fill, definition.attach))}
    return agent._replace(
        definition=definition.model_copy(update=changes), argv=agent.argv and list(map(fill, agent.argv))
    )


def keys_in_secrets(agent: Agent, env: Environment) -> dict[str, str]:
    """Returns the keys that the agent can log in with, among those stored by `spwn secret`."""
    if not env.secrets:
        return {}
    table, chosen = agent.definition.confine or ConfineTable(), _codex_provider(agent, env).get("env_key", "")
    return {name: env.secrets[name] for name in (*table.key, *agent.definition.keys, chosen) if name in env.secrets}


def _codex_secret_variables(agent: Agent, env: Environment) -> dict[str, str]:
    """Returns variables that make Codex use a key from `spwn secret`.

    Codex reads a key from a variable only for a custom provider, so one is defined. `codex login` would replace the
    user's own login.
    """
    name = _key_name(agent, env) if agent.id == "codex" and keys_in_secrets(agent, env) else None
    if not name or "id" in _codex_provider(agent, env) or _variable("MODEL_PROVIDER", agent, env):
        return {}
    config = dialects.parse_codex_config(_variable("CODEX_CONFIG", agent, env) or "{}")
    provider = {"name": "OpenAI", "base_url": _real_url(agent, env), "env_key": name, "wire_api": "responses"}
    config["model_providers"] = {**config.get("model_providers", {}), "spwn": provider}
    return {"MODEL_PROVIDER": "spwn", "CODEX_CONFIG": json.dumps(config)}


def _passed_on(table: ConfineTable, agent: Agent, env: Environment) -> dict[str, str]:
    given = _variables(agent, env)
    named = {name: given[name] for pattern in table.env for name in fnmatch.filter(given, pattern)}
    return {
        name: value
        for name, value in named.items()
        if not (name in table.key or masks_for({name: value}) or env.is_secret(name, value))
    }


def _filler(agent: Agent, env: Environment, gateway: str | None) -> Callable[[str], str]:
    real = _real_url(agent, env) or ""
    url, key = gateway + urlsplit(real).path.rstrip("/") if gateway else real, _key_name(agent, env) or ""
    return lambda text: text.replace("{url}", url).replace("{key}", key)


def _key_name(agent: Agent, env: Environment) -> str | None:
    names = agent.definition.confine.key if agent.definition.confine else []
    if (chosen := _codex_provider(agent, env).get("env_key")) in names:
        names = [chosen]
    in_order = sorted(names, key=lambda name: name not in env.secrets)
    return next((name for name in in_order if _variable(name, agent, env)), None)


def _real_url(agent: Agent, env: Environment) -> str | None:
    if not (table := agent.definition.confine):
        return None
    named = _codex_provider(agent, env).get("base_url") or (table.url and _variable(table.url, agent, env))
    return named or _DEFAULT_URLS.get(table.api or "")


def _other_provider(agent: Agent, env: Environment) -> str | None:
    """Names the provider that the agent's own settings choose, if that takes other credentials than one of its keys."""
    assert agent.definition.confine
    if agent.id == "claude":
        return next((name for name in _CLAUDE_CLOUD_VARIABLES if _variable(name, agent, env) not in (None, "0")), None)
    provider = _codex_provider(agent, env)
    is_other = "id" in provider and provider.get("env_key") not in agent.definition.confine.key
    return f"the provider '{provider['id']}'" if is_other else None


def _variable(name: str, agent: Agent, env: Environment) -> str | None:
    return _variables(agent, env).get(name) or None


def _variables(agent: Agent, env: Environment) -> dict[str, str]:
    """Returns the agent's variables. Those in Claude Code's `settings.json` override the shell's."""
    own = _settings("~/.claude/settings.json", env).get("env") if agent.id == "claude" else None
    set_there = {name: str(value) for name, value in own.items()} if isinstance(own, dict) else {}
    return env.for_child({**keys_in_secrets(agent, env), **agent.definition.env, **set_there})


def _codex_provider(agent: Agent, env: Environment) -> dict[str, Any]:
    settings = _settings("~/.codex/config.toml", env) if agent.id == "codex" else {}
    if (name := settings.get("model_provider", "openai")) == "openai":
        return {"base_url": settings.get("openai_base_url")}
    return {**settings.get("model_providers", {}).get(name, {}), "id": name}


def _settings(name: str, env: Environment) -> dict[str, Any]:
    """Reads one of the agent's own settings files. A missing or malformed one counts as empty."""
    for folder, variable in (("~/.claude/", "CLAUDE_CONFIG_DIR"), ("~/.codex/", "CODEX_HOME")):
        if moved := env.get(variable):
            name = name.replace(folder, f"{moved}/")
    with contextlib.suppress(OSError, ValueError, TypeError):
        text = expand_home(name, env.get("HOME")).read_text("utf-8-sig")
        return dict(json.loads(text) if name.endswith(".json") else tomllib.loads(text))
    return {}
