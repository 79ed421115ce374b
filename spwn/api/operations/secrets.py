"""The operations behind `spwn secret`. None of them returns a secret's value."""

import re
from typing import Literal

from typing_extensions import TypedDict

from spwn.api.caller import Person
from spwn.api.operation import operation
from spwn.core.environment import OWNER
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import InputModel
from spwn.core.secrets import SecretName
from spwn.store.vault import Entry, Vault

_SHORTEST, _LONGEST = 4, 64 << 10
_NO_SECRETS = re.compile(r"SPWN_\w+|PATH|HOME|TZ|LANG|LC_\w+")


class SecretRef(InputModel):
    name: SecretName
    for_project: bool = False
    """It is this project's alone."""


class NewSecret(SecretRef):
    value: str


class SecretJson(TypedDict):
    name: str
    project: str | None
    """The id of the project that alone has it."""
    setAt: int
    keptIn: Literal["keyring", "file"]
    isReadable: bool


@operation(http="GET /secrets", socket_only=True)
async def listed(caller: Person, vault: Vault) -> list[SecretJson]:
    """Lists the secrets that this project can use, without their values."""
    await vault.load()
    vault.require_sound()
    entries = [each for each in vault.entries if each.project in (None, caller.project_id)]
    return [_json(each, vault) for each in sorted(entries, key=lambda each: (each.name, each.project or ""))]


@operation(http="PUT /secrets", socket_only=True)
async def save(params: NewSecret, caller: Person, vault: Vault) -> SecretJson:
    """Keeps a secret, or gives one a new value."""
    scope = _scope(params, caller)
    if _NO_SECRETS.fullmatch(params.name):
        raise SpwnError("invalid", f"{params.name} cannot be a secret, as spwn relies on it: set it in [env] instead")
    return _json(await vault.set(params.name, scope, _cleaned(params.value)), vault)


@operation(http="DELETE /secrets", socket_only=True)
async def remove(params: SecretRef, caller: Person, vault: Vault) -> SecretJson:
    """Forgets a secret."""
    scope = _scope(params, caller)
    await vault.load()
    vault.require_sound()
    visible = [each for each in vault.entries if each.project in (None, caller.project_id)]
    alike = {each.project: each for each in visible if each.name == params.name}
    if entry := alike.get(scope):
        removed = _json(entry, vault)
        await vault.remove(params.name, scope)
        return removed
    if alike:
        advice = "is every project's: leave out --project" if scope else "is this project's own: add --project"
        raise SpwnError("not-found", f"the secret {params.name} {advice}")
    hint = did_you_mean(params.name, [each.name for each in visible])
    raise SpwnError("not-found", f"there is no secret {params.name}: {hint}")


def _scope(params: SecretRef, caller: Person) -> str | None:
    if caller.variables.get(OWNER):
        raise SpwnError("denied", "only a person can change a secret, and this command was started by spwn")
    return caller.project.id if params.for_project else None


def _cleaned(given: str) -> str:
    """Validates a secret and trims it.

    A multi-line value is not trimmed, as a private key needs its last line break.
    """
    value = given.replace("\r\n", "\n")
    value = value if "\n" in value.strip() else value.strip()
    if not value.strip():
        raise SpwnError("invalid", "the secret is empty: type it at the prompt, or pipe it in")
    if len(value.strip()) < _SHORTEST:
        raise SpwnError("invalid", f"a secret needs {_SHORTEST} characters, or masking it would garble every log")
    if len(value) > _LONGEST:
        raise SpwnError("invalid", f"a secret can have at most {_LONGEST:,} characters")
    if re.search("[\0\ufffd\ud800-\udfff]", value):
        raise SpwnError("invalid", "the secret is not UTF-8 text: save it as that, or encode it with base64")
    return value


def _json(entry: Entry, vault: Vault) -> SecretJson:
    return {
        "name": entry.name,
        "project": entry.project,
        "setAt": entry.set_at,
        "keptIn": "keyring" if entry.in_keyring_as else "file",
        "isReadable": vault.can_read(entry),
    }
