"""Copies cargo's settings for a sandbox, and finds its registries."""

import re
from pathlib import Path

from spwn.confinement.registries.tool_config import Table, ToolConfig, as_toml, only, read_toml, table_at
from spwn.confinement.user_env import UserEnv, text_of

_DEFAULT = "https://index.crates.io/"
_FILES_WITH_LOGINS = ("credentials", "credentials.toml", "config", "config.toml")
_INDEX_VARIABLE = re.compile(r"CARGO_REGISTRIES_\w+_INDEX")
_INDEX_HOST = re.compile(r"https?://([\w.-]+)")
_DOWNLOAD_URL = re.compile(r'"dl"\s*:\s*"([^"{]+)')


def configure_cargo(user: UserEnv, tool_config: ToolConfig) -> None:
    cargo_home = user.place("CARGO_HOME", "~/.cargo")
    tool_config.files_with_logins += [cargo_home / name for name in _FILES_WITH_LOGINS]
    own = _read_config(cargo_home)
    if text := as_toml(own):
        tool_config.files["/.cargo/config.toml"] = text  # cargo looks in every folder above the project
    if isinstance(certificate := table_at(own, "http").get("cainfo"), str):
        tool_config.certificates.append(certificate)

    configs = (own, _read_config(user.project / ".cargo"))
    is_replaced = any("replace-with" in table_at(config, "source", "crates-io") for config in configs)
    indexes = [
        *([] if is_replaced else [_DEFAULT]),
        *(as_toml(only(config, "source", "registries")) for config in configs),
        *(
            tool_config.take_variable(name, user.variables)
            for name in filter(_INDEX_VARIABLE.fullmatch, user.variables)
        ),
    ]
    tool_config.add_hosts(*indexes)
    # An index names its download host in `config.json`, which cargo caches.
    for host in _INDEX_HOST.findall(" ".join(indexes)):
        for copy in sorted(cargo_home.glob(f"registry/index/{host}-*/config.json")):
            tool_config.add_hosts(*_DOWNLOAD_URL.findall(text_of(copy)))


def _read_config(folder: Path) -> Table:
    config = read_toml(folder / "config") or read_toml(folder / "config.toml")
    return {
        "source": _only_of_each(table_at(config, "source"), "registry", "replace-with"),
        "registries": _only_of_each(table_at(config, "registries"), "index", "protocol"),
        "registry": only(table_at(config, "registry"), "default"),
        "http": only(table_at(config, "http"), "cainfo", "check-revoke", "multiplexing", "timeout"),
        "net": only(table_at(config, "net"), "retry", "git-fetch-with-cli"),
        "build": only(table_at(config, "build"), "jobs"),
    }


def _only_of_each(tables: Table, *keys: str) -> Table:
    return {name: only(table_at(tables, name), *keys) for name in tables}
