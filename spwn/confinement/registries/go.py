"""Copies Go's settings for a sandbox, and finds its module proxy and checksum database."""

import re

from spwn.confinement.registries.tool_config import ToolConfig
from spwn.confinement.user_env import UserEnv, text_of
from spwn.confinement.variables import is_inherited, without_logins

_DEFAULT_PROXY = "https://proxy.golang.org"
_DEFAULT_CHECKSUMS = "sum.golang.org"
_SETTING = re.compile(r"^(C?GO\w+)=(.*)$", re.MULTILINE)


def configure_go(user: UserEnv, tool_config: ToolConfig) -> None:
    written = dict(_SETTING.findall(text_of(user.place("GOENV", user.config / "go/env"))))
    given = {name: value for name, value in user.variables.items() if name.startswith(("GO", "CGO")) and value}
    cleaned = {name: without_logins(value) for name, value in {**written, **given}.items()}
    settings = {name: value for name, value in cleaned.items() if is_inherited(name, value)}
    # By default Go makes its module cache read-only, which would keep the sandbox's home from being deleted.
    tool_config.variables |= {**settings, "GOFLAGS": f"{settings.get('GOFLAGS', '')} -modcacherw".strip()}

    for proxy in re.split(r"[,|]", settings.get("GOPROXY") or _DEFAULT_PROXY):
        _add_host(proxy.strip(), tool_config)
    name_and_key, _, url = (settings.get("GOSUMDB") or _DEFAULT_CHECKSUMS).partition(" ")
    _add_host(url or name_and_key.partition("+")[0], tool_config)


def _add_host(address: str, tool_config: ToolConfig) -> None:
    if address not in ("direct", "off"):
        tool_config.add_hosts(address if "://" in address else f"https://{address}")
