"""`meta.schedule`."""

from datetime import datetime
from typing import Any, Self

from pydantic import model_validator

from spwn.core.models import InputModel
from spwn.core.waiting import now_ms


class Schedule(InputModel):
    cron: str
    timezone: str | None = None
    """By default, the machine's own time zone."""

    def next_after(self, at_ms: int) -> int | None:
        import zoneinfo

        from cronsim import CronSim

        start = datetime.fromtimestamp(at_ms // 1000, zoneinfo.ZoneInfo(self.timezone) if self.timezone else None)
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
