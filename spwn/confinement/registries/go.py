"""The settings of Go."""

import re

from spwn.confinement.person import Person, text_of
from spwn.confinement.registries.carried import Carried
from spwn.confinement.variables import is_carried_over, without_logins

_DEFAULT_PROXY = "https://proxy.golang.org"
_DEFAULT_CHECKSUMS = "sum.golang.org"
_SETTING = re.compile(r"^(C?GO\w+)=(.*)$", re.MULTILINE)


def carry_go(person: Person, carried: Carried) -> None:
    written = dict(_SETTING.findall(text_of(person.place("GOENV", person.config / "go/env"))))
    given = {name: value for name, value in person.variables.items() if name.startswith(("GO", "CGO")) and value}
    cleaned = {name: without_logins(value) for name, value in {**written, **given}.items()}
    settings = {name: value for name, value in cleaned.items() if is_carried_over(name, value)}
    # Go makes the folders of its module cache read-only, after which the private home could not be deleted.
    carried.variables |= {**settings, "GOFLAGS": f"{settings.get('GOFLAGS', '')} -modcacherw".strip()}

    for proxy in re.split(r"[,|]", settings.get("GOPROXY") or _DEFAULT_PROXY):
        _add_host(proxy.strip(), carried)
    name_and_key, _, url = (settings.get("GOSUMDB") or _DEFAULT_CHECKSUMS).partition(" ")
    _add_host(url or name_and_key.partition("+")[0], carried)


def _add_host(address: str, carried: Carried) -> None:
    if address not in ("direct", "off"):
        carried.add_hosts(address if "://" in address else f"https://{address}")
