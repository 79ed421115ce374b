"""This module holds the time zone and the locale of one sandbox, which are its run's and never the server's."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spwn.engine.zones import Zone

_LOCALE_VARIABLES = ("LC_ALL", "LC_MESSAGES", "LANG")


def region_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Picks out the variables that choose a time zone and a locale."""
    return {name: variables[name] for name in ("TZ", *_LOCALE_VARIABLES) if name in variables}


class Region:
    """A region answers `runtime/date/` and `runtime/intl/`. It reads and imports nothing until one of them asks."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = region_variables(variables)

    @property
    def functions(self) -> dict[str, Callable[..., object]]:
        return {"offsetsBetween": self._offsets_between, "intl": self._intl}

    @cached_property
    def _zone(self) -> "Zone":
        from spwn.engine.zones import zone_of

        return zone_of(self._variables.get("TZ"))

    @cached_property
    def _intl_functions(self) -> dict[str, Callable[..., object]]:
        from spwn.engine.intl import functions

        return functions.for_region(self._zone, next(filter(None, map(self._variables.get, _LOCALE_VARIABLES)), "C"))

    def _offsets_between(self, start_ms: int, end_ms: int) -> object:
        return self._zone.offsets_between(start_ms, end_ms)

    def _intl(self, name: str, *arguments: object) -> object:
        return self._intl_functions[name](*arguments)
