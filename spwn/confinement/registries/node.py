"""Copies the settings of npm, pnpm and Yarn for a sandbox, and finds their registries."""

import re
import shutil
from pathlib import Path

from spwn.confinement.registries.tool_config import ToolConfig
from spwn.confinement.user_env import UserEnv, text_of
from spwn.confinement.variables import without_logins
from spwn.core.files import real_path
from spwn.core.masking import masks_for

_DEFAULT = "https://registry.npmjs.org/"
_NPMRC = "/etc/npmrc"
_SETTING = re.compile(r"""^[ \t]*([@\w][^=\s]*)[ \t]*=[ \t]*["']?(.*?)["']?[ \t]*$""", re.MULTILINE)
_REGISTRY = re.compile(r"(@[\w.-]+:)?registry")
_OTHER_KEPT = ("ca", "cafile", "nodedir", "loglevel", "save-prefix", "min-release-age", "minimum-release-age")
_NOT_A_HARMLESS_SWITCH = re.compile(r"auth|proxy|global")
_REFERENCE = re.compile(r"\$\{(\w+)\??}")
_YARN_REGISTRY = re.compile(r"""^[ \t]*"?(?:(?:@[\w.-]+:)?registry"? |npmRegistryServer:).*""", re.MULTILINE)


def configure_npm(user: UserEnv, tool_config: ToolConfig) -> None:
    files = _npmrc_files(user)
    tool_config.files_with_logins += files
    own = {key: value for path in files for key, value in _read_npmrc(path, user).items()}
    if "cafile" in own:
        own["cafile"] = str(user.expand(own["cafile"]))
        tool_config.certificates.append(own["cafile"])
    tool_config.files[_NPMRC] = "".join(f"{key}={value}\n" for key, value in own.items())
    # As the global file, it is overridden by the project's, and by what `npm config set` writes in the sandbox.
    tool_config.variables["NPM_CONFIG_GLOBALCONFIG"] = _NPMRC

    settings = {"registry": _DEFAULT, **own, **_read_npmrc(user.project / ".npmrc", user)}
    for name in ("NPM_CONFIG_REGISTRY", "npm_config_registry"):
        settings["registry"] = tool_config.take_variable(name, user.variables) or settings["registry"]
    tool_config.add_hosts(*(value for key, value in settings.items() if _REGISTRY.fullmatch(key)))


def configure_yarn(user: UserEnv, tool_config: ToolConfig) -> None:
    for name in ("YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY"):
        tool_config.add_hosts(tool_config.take_variable(name, user.variables))
    for name in (".yarnrc", ".yarnrc.yml"):
        own = _YARN_REGISTRY.findall(text_of(user.home / name))
        tool_config.add_hosts(*own, *_YARN_REGISTRY.findall(text_of(user.project / name)))
        # An indented line belongs to a scope. Yarn looks for its files in every folder above the project.
        if lines := [without_logins(line) for line in own if not line[0].isspace()]:
            tool_config.files[f"/{name}"] = "\n".join([*lines, ""])


def _npmrc_files(user: UserEnv) -> list[Path]:
    """Returns the user's npmrc files, from the lowest precedence to the highest."""
    node = shutil.which("node", path=":".join(user.path))
    prefix = real_path(Path(node)).parent.parent if node else Path("/usr/local")
    return [
        *([Path("/etc/npmrc")] if prefix == Path("/usr") else []),  # where Linux distributions keep it
        user.place("NPM_CONFIG_GLOBALCONFIG", user.place("npm_config_globalconfig", prefix / "etc/npmrc")),
        user.config / "pnpm/rc",
        user.place("NPM_CONFIG_USERCONFIG", user.place("npm_config_userconfig", "~/.npmrc")),
    ]


def _read_npmrc(path: Path, user: UserEnv) -> dict[str, str]:
    return {
        key: without_logins(_REFERENCE.sub(lambda found: _value_unless_secret(found[1], user), value))
        for key, value in _SETTING.findall(text_of(path))
        if _REGISTRY.fullmatch(key)
        or key in _OTHER_KEPT
        or (value in ("true", "false") and not _NOT_A_HARMLESS_SWITCH.search(key))
    }


def _value_unless_secret(name: str, user: UserEnv) -> str:
    value = without_logins(user.variables.get(name, ""))
    return "" if masks_for({name: value}) else value
