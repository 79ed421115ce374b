"""Validates `meta.schedule`, and works out when it is next due."""

from datetime import datetime
from typing import Any, Self

from pydantic import model_validator

from spwn.core.models import InputModel
from spwn.core.waiting import now_ms

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Schedule(InputModel):
    cron: str
    timezone: str | None = None
    """By default, the time zone in which `spwn autostart` was given."""

    def next_after(self, at_ms: int, tz_variable: str | None = None) -> int | None:
        from zoneinfo import ZoneInfo

        from cronsim import CronSim

        from spwn.engine.zones import zone_of

        zone = ZoneInfo(self.timezone) if self.timezone else zone_of(tz_variable).rules
        start = datetime.fromtimestamp(at_ms // 1000, zone)
        expression = _NICKNAMES.get(self.cron.strip().lower(), self.cron)
        times = (int(moment.timestamp() * 1000) for moment in CronSim(expression, start))
        return next((at for at in times if at > at_ms), None)

    @model_validator(mode="before")
    @classmethod
    def _takes_an_expression(cls, given: Any) -> Any:
        return {"cron": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_cron_and_zone(self) -> Self:
        from cronsim import CronSimError

        try:
            self.next_after(now_ms())
        except CronSimError as error:
            why = f"use one of {', '.join(_NICKNAMES)}" if self.cron.startswith("@") else str(error).lower()
            raise ValueError(f"'{self.cron}' is not a cron expression: {why}") from None
        except (KeyError, ValueError, OSError):
            raise ValueError(f"'{self.timezone}' is not a time zone, such as Europe/Paris") from None
        return self
