"""The checks that a prompt can put on its turn: `schema`, `verify` and `recovery`."""

from typing import Annotated, Any

from pydantic import Field

from spwn.checks.contract import Contract
from spwn.checks.recovery import Recovery
from spwn.core import schemas
from spwn.core.errors import SpwnError
from spwn.core.models import DescribedAs, InputModel, parse


class Checks(InputModel):
    """What fails goes back to the agent. If it still fails, the turn rejects with `schema` or `verify`."""

    answer_schema: dict[str, Any] | None = Field(None, alias="schema")
    """A JSON Schema, or a Standard Schema such as zod's, for the agent's answer, which becomes `value`."""
    # These two stay as plain dicts, which is how a turn stores them.
    verify: Annotated[dict[str, Any], DescribedAs(Contract)] | None = None
    recovery: Annotated[dict[str, Any], DescribedAs(Recovery)] | None = None

    def validated(self, where: str) -> dict[str, Any] | None:
        """Returns the checks as `TurnRow.checks` stores them. Mistakes are refused now, before a turn is paid for."""
        if not (given := self.model_dump(include=set(Checks.model_fields), exclude_none=True)):
            return None
        if self.answer_schema is not None:
            schemas.check(self.answer_schema, f"{where}: schema")
            schemas.require_resolvable(self.answer_schema, f"{where}: schema")
        if self.verify is not None:
            contract_from(self.verify, f"{where}: verify").require_passable(f"{where}: verify")
        parse(Recovery, self.recovery or {}, f"{where}: recovery").retry.require_known_classes(f"{where}: recovery")
        return given


def contract_from(written: object, where: str) -> Contract:
    contract = parse(Contract, written, where)
    if strays := contract.stray_keys():
        raise SpwnError("invalid", f"{where}: {strays[0]}")
    if contract.is_empty:
        raise SpwnError("invalid", f"{where}: the contract is empty, so any work would pass: give it a clause")
    return contract
