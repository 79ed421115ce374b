"""Collects the tools' configuration for a sandbox, with helpers to read and filter their TOML files."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from spwn.confinement.user_env import text_of
from spwn.confinement.variables import without_logins
from spwn.core.hosts import bracketed, is_loopback

Table = Mapping[str, object]
"""A table from a user's TOML file, whose values may be of any type."""

_URL = re.compile(r"https?://[^\s,|\"']+")
_HOST = re.compile(r"[\w.-]+|[\da-f:]+")
_DOWNLOAD_HOSTS = {
    "pypi.org": "files.pythonhosted.org",
    "registry.npmjs.org": "registry.yarnpkg.com",
    "registry.yarnpkg.com": "registry.npmjs.org",
    "index.crates.io": "static.crates.io",
}


@dataclass
class ToolConfig:
    hosts: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """The text of each file, by its path in the sandbox."""
    certificates: list[str] = field(default_factory=list)
    local_registries: list[str] = field(default_factory=list)
    """Folders that serve as package indexes."""
    files_with_logins: list[Path] = field(default_factory=list)
    """Files to hide, since they can lie in a folder that is shown: some images have CARGO_HOME in /usr/local."""

    def add_hosts(self, *texts: str) -> None:
        """Adds the host of each URL in the texts."""
        for host in _hosts_in(without_logins(" ".join(texts))):
            self.hosts += [host, _DOWNLOAD_HOSTS[host]] if host in _DOWNLOAD_HOSTS else [host]

    def take_variable(self, name: str, variables: Mapping[str, str]) -> str:
        """Passes on a variable that names registries, without any credentials in it, and returns its new value."""
        if value := without_logins(variables.get(name, "")):
            self.variables[name] = value
        return value


def _hosts_in(text: str) -> Iterator[str]:
    for url in _URL.findall(text):
        try:
            parts = urlsplit(url)
            name, port = parts.hostname or "", parts.port
        except ValueError:
            continue
        if _HOST.fullmatch(name):
            port = port or (is_loopback(name) and (443 if parts.scheme == "https" else 80))
            yield f"{bracketed(name)}:{port}" if port else bracketed(name)


def read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(text_of(path))
    except tomllib.TOMLDecodeError:
        return {}


def table_at(table: Table, *keys: str) -> Table:
    for key in keys:
        table = found if isinstance(found := table.get(key), dict) else {}
    return table


def tables_at(table: Table, key: str) -> list[Table]:
    found = table.get(key)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def only(table: Table, *keys: str) -> dict[str, object]:
    return {key: table[key] for key in keys if key in table}


def as_toml(table: Table) -> str:
    """Renders a table as TOML, without its empty values or the credentials in its URLs."""
    return "".join(f"{_inline(key)} = {_inline(value)}\n" for key, value in table.items() if value not in ({}, []))


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)} = {_inline(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return json.dumps(without_logins(value) if isinstance(value, str) else value, ensure_ascii=False, default=str)
