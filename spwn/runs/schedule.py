"""`meta.schedule`."""

import io
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from spwn.core.models import InputModel
from spwn.core.waiting import now_ms


class Schedule(InputModel):
    cron: str
    timezone: str | None = None
    """By default, the time zone in which `spwn autostart` was given."""

    def next_after(self, at_ms: int, tz_variable: str | None = None) -> int | None:
        from zoneinfo import ZoneInfo

        from cronsim import CronSim

        zone = ZoneInfo(self.timezone) if self.timezone else _local_zone(tz_variable)
        start = datetime.fromtimestamp(at_ms // 1000, zone)
        times = (int(moment.timestamp() * 1000) for moment in CronSim(self.cron, start))
        return next((at for at in times if at > at_ms), None)

    @model_validator(mode="before")
    @classmethod
    def _takes_an_expression(cls, given: Any) -> Any:
        return {"cron": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _can_be_kept(self) -> Self:
        from cronsim import CronSimError

        try:
            self.next_after(now_ms())
        except CronSimError as error:
            raise ValueError(f"'{self.cron}' is not a cron expression: {str(error).lower()}") from None
        except (KeyError, ValueError, OSError):
            raise ValueError(f"'{self.timezone}' is not a time zone, such as Europe/Paris") from None
        return self


def _local_zone(tz_variable: str | None) -> tzinfo | None:
    """Gives the zone that `TZ` names, or the machine's. Without a zone, cronsim cannot see the clocks change.

    A `TZ` that spells its rules out, as `JST-9` does, names no zone, and is left to the C library.
    """
    from zoneinfo import ZoneInfo

    name = (tz_variable or "/etc/localtime").removeprefix(":")
    try:
        return ZoneInfo.from_file(io.BytesIO(Path(name).read_bytes())) if name.startswith("/") else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None
