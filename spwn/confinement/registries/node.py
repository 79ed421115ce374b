"""The settings of npm, pnpm and Yarn."""

import re
import shutil
from pathlib import Path

from spwn.confinement.person import Person, text_of
from spwn.confinement.registries.carried import Carried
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


def carry_npm(person: Person, carried: Carried) -> None:
    files = _npmrc_files(person)
    carried.files_with_logins += files
    own = {key: value for path in files for key, value in _read_npmrc(path, person).items()}
    if "cafile" in own:
        own["cafile"] = str(person.expand(own["cafile"]))
        carried.certificates.append(own["cafile"])
    carried.files[_NPMRC] = "".join(f"{key}={value}\n" for key, value in own.items())
    # As the global file, it gives way to the project's and to what `npm config set` writes in the private home.
    carried.variables["NPM_CONFIG_GLOBALCONFIG"] = _NPMRC

    settings = {"registry": _DEFAULT, **own, **_read_npmrc(person.project / ".npmrc", person)}
    for name in ("NPM_CONFIG_REGISTRY", "npm_config_registry"):
        settings["registry"] = carried.take_variable(name, person.variables) or settings["registry"]
    carried.add_hosts(*(value for key, value in settings.items() if _REGISTRY.fullmatch(key)))


def carry_yarn(person: Person, carried: Carried) -> None:
    for name in ("YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY"):
        carried.add_hosts(carried.take_variable(name, person.variables))
    for name in (".yarnrc", ".yarnrc.yml"):
        own = _YARN_REGISTRY.findall(text_of(person.home / name))
        carried.add_hosts(*own, *_YARN_REGISTRY.findall(text_of(person.project / name)))
        # An indented line belongs to a scope. Yarn looks for its files in every folder above the project.
        if lines := [without_logins(line) for line in own if not line[0].isspace()]:
            carried.files[f"/{name}"] = "\n".join([*lines, ""])


def _npmrc_files(person: Person) -> list[Path]:
    """Later files win."""
    node = shutil.which("node", path=":".join(person.path))
    prefix = real_path(Path(node)).parent.parent if node else Path("/usr/local")
    return [
        *([Path("/etc/npmrc")] if prefix == Path("/usr") else []),  # where distributions have moved it
        person.place("NPM_CONFIG_GLOBALCONFIG", person.place("npm_config_globalconfig", prefix / "etc/npmrc")),
        person.config / "pnpm/rc",
        person.place("NPM_CONFIG_USERCONFIG", person.place("npm_config_userconfig", "~/.npmrc")),
    ]


def _read_npmrc(path: Path, person: Person) -> dict[str, str]:
    return {
        key: without_logins(_REFERENCE.sub(lambda found: _value_unless_secret(found[1], person), value))
        for key, value in _SETTING.findall(text_of(path))
        if _REGISTRY.fullmatch(key)
        or key in _OTHER_KEPT
        or (value in ("true", "false") and not _NOT_A_HARMLESS_SWITCH.search(key))
    }


def _value_unless_secret(name: str, person: Person) -> str:
    value = without_logins(person.variables.get(name, ""))
    return "" if masks_for({name: value}) else value
