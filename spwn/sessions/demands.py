"""What a prompt can demand of its turn: `schema`, `verify` and `recovery`."""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from spwn.core import schemas
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel, parse

if TYPE_CHECKING:
    from spwn.checks.contract import Contract


class Checks(InputModel):
    """Kept as they were written, which is how they are stored. `spwn.checks` is imported only if there are any."""

    answer_schema: dict[str, Any] | None = Field(None, alias="schema")
    verify: dict[str, Any] | None = None
    recovery: dict[str, Any] | None = None

    def checked(self, where: str) -> dict[str, Any] | None:
        """For `TurnRow.checks`. Refuses what is wrong before a turn is paid for."""
        if not (given := self.model_dump(include=set(Checks.model_fields), exclude_none=True)):
            return None
        from spwn.checks.recovery import Recovery

        if self.answer_schema is not None:
            schemas.check(self.answer_schema, f"{where}: schema")
            schemas.require_resolvable(self.answer_schema, f"{where}: schema")
        contract_from(self.verify or {}, f"{where}: verify").require_passable(f"{where}: verify")
        parse(Recovery, self.recovery or {}, f"{where}: recovery").retry.require_known_classes(f"{where}: recovery")
        return given


def contract_from(written: object, where: str) -> "Contract":
    from spwn.checks.contract import Contract

    contract = parse(Contract, written, where)
    if strays := contract.stray_keys():
        raise SpwnError("invalid", f"{where}: {strays[0]}")
    return contract
