"""`spwn.state`. Values come and go as JSON text, so the server never alters them."""

from pydantic import Field

from spwn.api.operation import anyone, operation
from spwn.core import limits
from spwn.core.models import InputModel, JsonText
from spwn.runs.attempt import Attempt
from spwn.store.database import once_unlocked
from spwn.store.state import StateTable


class StateKey(InputModel):
    key: str


class StateEntry(StateKey):
    text: JsonText | None = Field(None, alias="json")


@operation(workflow="spwn.state.get", needs=anyone)
async def get(params: StateKey, attempt: Attempt, state: StateTable) -> JsonText | None:
    return state.get(attempt.row.project, attempt.row.workflow, params.key)


@operation(workflow="spwn.state.set", needs=anyone, effects=True)
async def put(params: StateEntry, attempt: Attempt, state: StateTable) -> None:
    limits.require_storable(params.text or "", f"the state value for '{params.key}'")
    text = None if params.text == "null" else params.text
    attempt.principal.env.note_secrets_in(f"{params.key} {text}")
    await once_unlocked(lambda: state.set(attempt.row, attempt.number, params.key, text))


@operation(workflow="spwn.state.all", needs=anyone)
async def everything(attempt: Attempt, state: StateTable) -> JsonText:
    return state.as_json(attempt.row.project, attempt.row.workflow)
