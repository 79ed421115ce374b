"""Copies the settings of pip and uv for a sandbox, and finds the indexes that they and the project name."""

import configparser
import re
from glob import iglob
from pathlib import Path
from urllib.parse import unquote

from spwn.confinement.registries.tool_config import Table, ToolConfig, as_toml, only, read_toml, table_at, tables_at
from spwn.confinement.user_env import UserEnv, text_of
from spwn.confinement.variables import without_logins

_DEFAULT = "https://pypi.org/simple"
_SOURCES = ("index-url", "extra-index-url", "find-links")
_PIP_KEPT = (
    *_SOURCES,
    *("no-index", "trusted-host", "cert", "timeout", "retries", "only-binary", "prefer-binary"),
    *("disable-pip-version-check", "break-system-packages", "require-virtualenv"),
)
_UV_KEPT = (
    *_SOURCES,
    *("no-index", "index-strategy", "native-tls", "system-certs", "allow-insecure-host", "exclude-newer"),
)
_UV_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_RELATIVE_LINK = re.compile(r'href="(\.\./[^"#]*)/')
_REQUIREMENTS_INDEX = re.compile(r"^\s*(?:-i|-f|--(?:extra-)?index-url|--find-links)[ =]+(\S+)", re.MULTILINE)


def configure_pip(user: UserEnv, tool_config: ToolConfig) -> None:
    files = _pip_files(user)
    tool_config.files_with_logins += files
    settings = _read_pip_files(files)
    if "cert" in settings:
        settings["cert"] = str(user.expand(settings["cert"]))
        tool_config.certificates.append(settings["cert"])
    if settings:
        tool_config.files["/etc/pip.conf"] = "[global]\n" + "".join(
            f"{key} = {each}\n" for key, each in settings.items()
        )

    settings.setdefault("index-url", _DEFAULT)
    for key in _SOURCES:
        variable = "PIP_" + key.upper().replace("-", "_")
        sources = (tool_config.take_variable(variable, user.variables) or settings.get(key, "")).split()
        tool_config.add_hosts(*sources)
        for source in sources:
            if source.startswith(("/", "file:///")):
                tool_config.local_registries += _folders_of_index(unquote(source.removeprefix("file://")))
    for requirements in sorted(user.project.glob("requirements*.txt")):
        tool_config.add_hosts(*_REQUIREMENTS_INDEX.findall(text_of(requirements)))


def _folders_of_index(index: str) -> list[str]:
    """Returns a local index's folder, and the folder of packages that its pages link to, if there is one."""
    page = next(iglob("*/index.html", root_dir=index), None)  # noqa: PTH207
    link = page and _RELATIVE_LINK.search(text_of(Path(index, page)))
    return [index, str(Path(index, page).parent / unquote(link[1]))] if page and link else [index]


def configure_uv(user: UserEnv, tool_config: ToolConfig) -> None:
    tool_config.add_hosts(*(tool_config.take_variable(name, user.variables) for name in _UV_VARIABLES))
    own_file = user.place("UV_CONFIG_FILE", user.config / "uv/uv.toml")
    own = _kept_of_uv({**read_toml(Path("/etc/uv/uv.toml")), **read_toml(own_file)})
    if text := as_toml(own):
        tool_config.files["/etc/uv/uv.toml"] = text

    tools = table_at(read_toml(user.project / "pyproject.toml"), "tool")
    for settings in (own, read_toml(user.project / "uv.toml"), table_at(tools, "uv")):
        tool_config.add_hosts(as_toml(_kept_of_uv(settings)))
    for tool in ("poetry", "pdm"):
        tool_config.add_hosts(*(str(source.get("url")) for source in tables_at(table_at(tools, tool), "source")))


def _kept_of_uv(settings: Table) -> Table:
    return {
        **only(settings, *_UV_KEPT),
        "index": [
            only(index, "name", "url", "default", "explicit", "format") for index in tables_at(settings, "index")
        ],
        "pip": only(table_at(settings, "pip"), *_SOURCES),
    }


def _read_pip_files(files: list[Path]) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for path in files:
        try:
            parser.read_string(text_of(path))
        except configparser.Error:
            continue
    settings = {
        key.replace("_", "-"): " ".join(without_logins(value).split())
        for section in ("global", "install")
        if parser.has_section(section)
        for key, value in parser.items(section)
    }
    return {key: value for key, value in settings.items() if key in _PIP_KEPT}


def _pip_files(user: UserEnv) -> list[Path]:
    """Returns pip's configuration files, from the lowest precedence to the highest.

    As in pip, PIP_CONFIG_FILE replaces the user's own files, and setting it to /dev/null turns off all of them.
    """
    variables = user.variables
    if (named := variables.get("PIP_CONFIG_FILE")) == "/dev/null":
        return []
    shared = [Path(folder, "pip/pip.conf") for folder in (variables.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    own = [] if named else [user.home / ".pip/pip.conf", user.config / "pip/pip.conf"]
    of_venv = [Path(venv, "pip.conf")] if (venv := variables.get("VIRTUAL_ENV")) else []
    return [*shared, Path("/etc/pip.conf"), *own, *of_venv, *([user.expand(named)] if named else [])]
