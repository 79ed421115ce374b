"""The settings of cargo."""

import re
from pathlib import Path

from spwn.confinement.person import Person, text_of
from spwn.confinement.registries.carried import Carried, Table, as_toml, only, read_toml, table_at

_DEFAULT = "https://index.crates.io/"
_FILES_WITH_LOGINS = ("credentials", "credentials.toml", "config", "config.toml")
_INDEX_VARIABLE = re.compile(r"CARGO_REGISTRIES_\w+_INDEX")
_INDEX_HOST = re.compile(r"https?://([\w.-]+)")
_DOWNLOAD_URL = re.compile(r'"dl"\s*:\s*"([^"{]+)')


def carry_cargo(person: Person, carried: Carried) -> None:
    cargo_home = person.place("CARGO_HOME", "~/.cargo")
    carried.files_with_logins += [cargo_home / name for name in _FILES_WITH_LOGINS]
    own = _read_config(cargo_home)
    if text := as_toml(own):
        carried.files["/.cargo/config.toml"] = text  # cargo looks in every folder above the project
    if isinstance(certificate := table_at(own, "http").get("cainfo"), str):
        carried.certificates.append(certificate)

    configs = (own, _read_config(person.project / ".cargo"))
    is_replaced = any("replace-with" in table_at(config, "source", "crates-io") for config in configs)
    indexes = [
        *([] if is_replaced else [_DEFAULT]),
        *(as_toml(only(config, "source", "registries")) for config in configs),
        *(
            carried.take_variable(name, person.variables)
            for name in filter(_INDEX_VARIABLE.fullmatch, person.variables)
        ),
    ]
    carried.add_hosts(*indexes)
    # An index names its own download host, in a file of which cargo keeps a copy.
    for host in _INDEX_HOST.findall(" ".join(indexes)):
        for copy in sorted(cargo_home.glob(f"registry/index/{host}-*/config.json")):
            carried.add_hosts(*_DOWNLOAD_URL.findall(text_of(copy)))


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
