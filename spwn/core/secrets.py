"""The secrets that a person has given to `spwn secret`, as the server holds them in memory."""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from spwn.core.masking import Masks, masks_of

_NAME = re.compile(r"[A-Za-z_][A-Za-z\d_]{,127}", re.ASCII)
_DISTINCTIVE_LENGTH = 16
_cached_masks_of = functools.cache(masks_of)


def _valid_name(name: str) -> str:
    # The message does not repeat the name, in case the user typed the value there by mistake.
    if not _NAME.fullmatch(name):
        raise ValueError("a secret is named as a variable is, with letters, digits and _")
    return name


SecretName = Annotated[str, AfterValidator(_valid_name)]


def is_distinctive(value: str) -> bool:
    """True if the value is long enough that it will not appear in unrelated text by chance."""
    return len(value) >= _DISTINCTIVE_LENGTH


class Secret(NamedTuple):
    name: str
    project: str | None
    """The id of the project that the secret belongs to, or None if all projects share it."""
    value: str

    @property
    def is_distinctive(self) -> bool:
        return is_distinctive(self.value)

    @property
    def masks(self) -> Masks:
        return _cached_masks_of(self.name, self.value)


class Secrets:
    """All the `spwn secret` values. The server shares one instance, so running work sees a new value at once."""

    def __init__(self) -> None:
        self.current: list[Secret] = []
        self.known: list[Secret] = []
        """The current secrets, followed by replaced or removed ones, which running work may still hold."""
        self.readers: dict[str, set[str]] = {}
        """The names of the secrets that each workflow declares, by `PROJECT/WORKFLOW`, for those this server has run.
        """
        self.unreadable: dict[tuple[str, str | None], str] = {}
        """Why a secret that is set could not be loaded, by its name and project."""
        self.are_made_up = False
        """True under `spwn test`, where a workflow gets a dummy value for each secret that it declares."""
        self.masks_in_the_store: Masks = {}
        """The masks of every project's secrets, for output that belongs to no one project."""
        self._values: dict[str | None, Mapping[str, str]] = {}
        self._masks: dict[str | None, Masks] = {}

    def replace_all(self, secrets: Iterable[Secret]) -> None:
        self.current = list(secrets)
        self.known = list(dict.fromkeys([*self.current, *self.known]))
        self._values, self._masks = {}, {}
        self.masks_in_the_store = _masks_of(self.known)

    def values(self, project: str | None) -> Mapping[str, str]:
        """Returns a project's secrets by name. The project's own override those that all projects share."""
        if (values := (cache := self._values).get(project)) is None:
            scopes = (None, project)
            values = {each.name: each.value for scope in scopes for each in self.current if each.project == scope}
            cache[project] = values
        return values

    def masks(self, project: str | None) -> Masks:
        """Returns the masks of the project's secrets, and of other projects' distinctive ones."""
        if (masks := (cache := self._masks).get(project)) is None:
            held = [each for each in self.known if each.project in (None, project) or each.is_distinctive]
            masks = cache[project] = _masks_of(held)
        return masks

    def masks_of_former(self, workflow: str) -> Masks:
        """Returns the masks of old values that no secret has any longer. `workflow` is a key of `readers`."""
        names = self.readers.get(workflow, ())
        former = [each for each in self.known[len(self.current) :] if each.is_distinctive or each.name in names]
        held = _masks_of(self.current) if former else {}
        return {text: shown for text, shown in _masks_of(former).items() if text not in held}


def _masks_of(secrets: list[Secret]) -> Masks:
    return {text: shown for each in reversed(secrets) for text, shown in each.masks.items()}
