"""This module gives the rules of the time zone that a `TZ` variable means.

`Date`, `Intl` and schedules all take their offsets from here, and so from the system's zone database. They therefore
agree with each other, and with the commands that a run starts.
"""

import contextlib
import io
import os
import re
import struct
from bisect import bisect_left
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

_MACHINES_ZONE = "/etc/localtime"
_FOLDER_OF_NAMES = re.compile(r"^(/.*/zoneinfo[^/]*/)?(posix/)?")
_RULES_IN_THE_USA = ",M3.2.0,M11.1.0"
_YEAR_2 = -62_104_060_800
_400_YEARS = 146_097 * 86_400


class Zone(NamedTuple):
    rules: tzinfo
    name: str | None = None
    """This is the zone's name in the zone database. One that is spelled out, as `JST-9` is, has none."""

    def offset_at(self, at_ms: float) -> int:
        """Returns how many milliseconds the zone's clocks are ahead of UTC at a time that a `Date` can hold."""
        # A Date reaches far beyond a datetime. No zone changed in antiquity, and the calendar repeats every 400 years.
        seconds = max(at_ms // 1000, _YEAR_2)
        if seconds > 2 * _400_YEARS:
            seconds = _400_YEARS + seconds % _400_YEARS
        offset = datetime.fromtimestamp(seconds, self.rules).utcoffset()
        return int(offset.total_seconds()) * 1000 if offset else 0

    def offsets_between(self, start_ms: int, end_ms: int) -> tuple[int, int, int]:
        """Returns the offset at the start, the time when it changes, and the offset at the end of a short period."""
        first, last = self.offset_at(start_ms), self.offset_at(end_ms)
        seconds = range(start_ms, end_ms, 1000) if first != last else ()
        return first, start_ms + 1000 * bisect_left(seconds, True, key=lambda at: self.offset_at(at) != first), last


def zone_of(tz_variable: str | None) -> Zone:
    """Reads `TZ` as the C library does: as a name, a file, or rules that are spelled out.

    With no variable the zone is the machine's. One that is empty or means nothing is UTC.
    """
    text = _MACHINES_ZONE if tz_variable is None else tz_variable.removeprefix(":")
    for read in (_from_file,) if text.startswith("/") else (_named, _spelled_out):
        # zoneinfo raises the last two for a damaged file.
        with contextlib.suppress(KeyError, ValueError, OSError, struct.error, AssertionError):
            return read(text)
    return Zone(UTC, "UTC")


def _named(name: str) -> Zone:
    name = _FOLDER_OF_NAMES.sub("", name)
    return Zone(ZoneInfo(name), name)


def _from_file(path: str) -> Zone:
    with contextlib.suppress(KeyError, ValueError):
        return _named(os.path.realpath(path))
    data = Path(path).read_bytes() if Path(path).is_file() else b""
    if not re.search(rb"\n[ -~]*\n\Z", data):  # zoneinfo would look for ever for the end of that last line
        raise ValueError(f"{path} is not a whole zone file")
    return Zone(ZoneInfo.from_file(io.BytesIO(data)))


def _spelled_out(rules: str) -> Zone:
    """Reads a POSIX rule. zoneinfo takes one only as the last line of a zone file, so an empty file is made for it."""
    if not re.fullmatch(r"([A-Za-z]{3,}|<.+?>)[-+]?\d.*", rules):
        raise ValueError(rules)
    if re.fullmatch(r"[^,]*\d([A-Za-z]{3,}|<.+>)[-+\d:]*", rules):  # it names a summer time, but gives it no dates
        rules += _RULES_IN_THE_USA
    no_transitions = struct.pack(">5s15x6l", b"TZif2", 0, 0, 0, 0, 0, 0)
    return Zone(ZoneInfo.from_file(io.BytesIO(no_transitions * 2 + f"\n{rules}\n".encode())))
