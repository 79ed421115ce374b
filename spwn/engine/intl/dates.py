"""This module formats dates for `Intl.DateTimeFormat`.

A `skeleton` lists the fields that are wanted, as `yMMMd` does. A `pattern` is a locale's layout of them: `MMM d, y`.
"""

import contextlib
import functools
import threading
from ctypes import byref, c_bool, c_double, c_void_p
from datetime import timedelta, timezone
from zoneinfo import ZoneInfo

from spwn.core.errors import SpwnError
from spwn.engine.intl import icu
from spwn.engine.intl.locales import id_of
from spwn.engine.zones import Zone

_STYLES = {"full": 0, "long": 1, "medium": 2, "short": 3, None: -1}
_BY_PATTERN = -2
_HOUR_CYCLES = ("h11", "h12", "h23", "h24")
_MATCH_HOUR_FIELD_LENGTH = 1 << 11
_ZONE_OFFSET, _SUMMER_OFFSET = 15, 16
_GREGORIAN = 1
_STANDARD_NAME, _SUMMER_NAME = 0, 2
_EARLIEST_DATE = c_double(-(2**53))


def hour_cycle(tag: str) -> str:
    return _HOUR_CYCLES[int(icu.call("udatpg_getDefaultHourCycle", _generator(tag)))]


def pattern_for_skeleton(tag: str, skeleton: str) -> str:
    arguments = _generator(tag), *icu.utf16(skeleton), _MATCH_HOUR_FIELD_LENGTH
    return icu.text_from("udatpg_getBestPatternWithOptions", *arguments)


def pattern_for_styles(tag: str, date_style: str | None, time_style: str | None) -> str:
    formatter = icu.Handle(
        "udat_open", _STYLES[time_style], _STYLES[date_style], id_of(tag), *icu.utf16("UTC"), None, 0
    )
    return icu.text_from("udat_toPattern", formatter, False)


def skeleton_of(pattern: str) -> str:
    return icu.text_from("udatpg_getSkeleton", None, *icu.utf16(pattern))


def zone_names() -> list[str]:
    return list(icu.names_from("ucal_openTimeZones"))


@functools.lru_cache(256)
def canonical_zone(name: str | None) -> str | None:
    """Returns the name that Node gives a zone, which is asked for in any letter case, or None if there is none."""
    known = _zones_by_lower_case().get((name or "").lower())
    canonical = known and icu.text_from("ucal_getCanonicalTimeZoneID", *icu.utf16(known), after=(byref(c_bool()),))
    return {"Etc/UTC": "UTC", "Etc/GMT": "UTC", "GMT": "UTC", "Etc/Unknown": None}.get(canonical or "", canonical)


class Dates:
    """This class formats dates for one sandbox.

    A `zone` is a canonical name, a number of minutes ahead of UTC, or None for the sandbox's own.
    """

    def __init__(self, own_zone: Zone) -> None:
        self._own_zone = own_zone

    def format(self, tag: str, pattern: str, zone: str | int | None, at: float) -> str:
        formatter = _formatter(tag, pattern, self._zone_for_icu(zone, at))
        return icu.text_from("udat_format", formatter, c_double(at), after=(None,))

    def format_with_fields(
        self, tag: str, pattern: str, zone: str | int | None, at: float
    ) -> tuple[str, list[icu.Field]]:
        formatter, positions = _formatter(tag, pattern, self._zone_for_icu(zone, at)), icu.Handle("ufieldpositer_open")
        text = icu.text_from("udat_formatForFields", formatter, c_double(at), after=(positions,))
        return text, icu.fields_in(positions)

    def own_zone_name(self) -> str | None:
        return canonical_zone(self._own_zone.name)

    def own_zone_title(self, tag: str, at: float) -> str:
        """Returns what `Date.prototype.toString` puts in brackets, such as "Eastern Daylight Time"."""
        zone = self._zone_for_icu(None, at)
        return _title(tag, zone, _SUMMER_NAME if _offsets_in_icu(zone, at)[1] else _STANDARD_NAME)

    def _zone_for_icu(self, given: str | int | None, at: float) -> str:
        """Returns the zone's name for ICU, or a fixed offset if ICU's zone database disagrees with the system's at
        `at`.
        """
        zone = self._own_zone if given is None else _zone(given)
        offset = zone.offset_at(at)
        if (name := canonical_zone(zone.name)) and sum(_offsets_in_icu(name, at)) == offset:
            return name
        minutes, seconds = divmod(abs(offset) // 1000, 60)
        return f"GMT{'-' if offset < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


@functools.cache
def _zones_by_lower_case() -> dict[str, str]:
    return {name.lower(): name for name in zone_names()}


@functools.lru_cache(256)
def _zone(given: str | int) -> Zone:
    if isinstance(given, int):
        return Zone(timezone(timedelta(minutes=given)))
    return Zone(ZoneInfo(icu.text_from("ucal_getIanaTimeZoneID", *icu.utf16(given))), given)


def _offsets_in_icu(zone: str, at: float) -> tuple[int, int]:
    """Returns a zone's standard offset, and what summer time adds to it."""
    calendar = _calendar(zone, threading.get_ident())
    icu.call("ucal_setMillis", calendar, c_double(at))
    return icu.call("ucal_get", calendar, _ZONE_OFFSET), icu.call("ucal_get", calendar, _SUMMER_OFFSET)


@functools.lru_cache(64)
def _calendar(zone: str, _thread: int) -> icu.Handle:
    """Returns a calendar for one thread, since a calendar is set in one call and read in the next."""
    return icu.Handle("ucal_open", *icu.utf16(zone), b"en", _GREGORIAN)


@functools.lru_cache(64)
def _title(tag: str, zone: str, kind: int) -> str:
    return icu.text_from("ucal_getTimeZoneDisplayName", _calendar(zone, threading.get_ident()), kind, id_of(tag))


@functools.lru_cache(16)
def _generator(tag: str) -> icu.Handle:
    return icu.Handle("udatpg_open", id_of(tag))


@functools.lru_cache(64)
def _formatter(tag: str, pattern: str, zone: str) -> icu.Handle:
    formatter = icu.Handle("udat_open", _BY_PATTERN, _BY_PATTERN, id_of(tag), *icu.utf16(zone), *icu.utf16(pattern))
    # ICU turns to the Julian calendar before 1582, and JavaScript does not. Other calendars refuse the setting.
    calendar = icu.Handle("ucal_clone", c_void_p(icu.function("udat_getCalendar", c_void_p)(formatter)))
    with contextlib.suppress(SpwnError):
        icu.call("ucal_setGregorianChange", calendar, _EARLIEST_DATE)
    icu.function("udat_setCalendar", None)(formatter, calendar)
    return formatter
