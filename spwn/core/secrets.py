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
    if not _NAME.fullmatch(name):  # which is not repeated, since it may be a value that was typed in its place
        raise ValueError("a secret is named as a variable is, with letters, digits and _")
    return name


SecretName = Annotated[str, AfterValidator(_valid_name)]


class Secret(NamedTuple):
    name: str
    project: str | None
    """The id of the project that alone has it, or None if all do."""
    value: str

    @property
    def is_distinctive(self) -> bool:
        """A shorter value, such as a user's name, can turn up by chance in text that has nothing to do with it."""
        return len(self.value) >= _DISTINCTIVE_LENGTH

    @property
    def masks(self) -> Masks:
        return _cached_masks_of(self.name, self.value)


class Secrets:
    """Whoever holds this sees a new value at once."""

    def __init__(self) -> None:
        self.current: list[Secret] = []
        self.known: list[Secret] = []
        """The current ones, and then those that have been replaced or removed, which live work may still hold."""
        self.readers: dict[str, set[str]] = {}
        """The names that each workflow reads, by `PROJECT/WORKFLOW`, for those that this server has run."""
        self.unreadable: dict[tuple[str, str | None], str] = {}
        """Why each of those that are set and not at hand is not, by its name and project."""
        self.are_made_up = False
        """Under `spwn test`, a workflow is given a dummy for each secret that it names."""
        self.masks_in_the_store: Masks = {}
        """Those of every project, for what is shown with no project in mind."""
        self._values: dict[str | None, Mapping[str, str]] = {}
        self._masks: dict[str | None, Masks] = {}

    def replace_all(self, secrets: Iterable[Secret]) -> None:
        self.current = list(secrets)
        self.known = list(dict.fromkeys([*self.current, *self.known]))
        self._values, self._masks = {}, {}
        self.masks_in_the_store = _masks_of(self.known)

    def values(self, project: str | None) -> Mapping[str, str]:
        """Gives them by name. A project's own beats one that all projects have."""
        if (values := (cache := self._values).get(project)) is None:
            scopes = (None, project)
            values = {each.name: each.value for scope in scopes for each in self.current if each.project == scope}
            cache[project] = values
        return values

    def masks(self, project: str | None) -> Masks:
        """Gives the masks of the project's secrets, and of every distinctive one."""
        if (masks := (cache := self._masks).get(project)) is None:
            held = [each for each in self.known if each.project in (None, project) or each.is_distinctive]
            masks = cache[project] = _masks_of(held)
        return masks

    def masks_of_former(self, workflow: str) -> Masks:
        """Gives the masks of replaced values that no secret has now. `workflow` is as in `readers`."""
        names = self.readers.get(workflow, ())
        former = [each for each in self.known[len(self.current) :] if each.is_distinctive or each.name in names]
        held = _masks_of(self.current) if former else {}
        return {text: shown for text, shown in _masks_of(former).items() if text not in held}


def _masks_of(secrets: list[Secret]) -> Masks:
    return {text: shown for each in reversed(secrets) for text, shown in each.masks.items()}
