"""The operation behind `spwn.on`, which forwards the server's events to a workflow's sandbox."""

from spwn.api.operation import operation, sessions_permission
from spwn.core.models import InputModel
from spwn.runs.attempt import Attempt
from spwn.sessions.events import EventBus, EventName, Payload


class Subscription(InputModel):
    event: EventName


@operation(workflow="spwn.on", needs=sessions_permission)
async def listen(params: Subscription, attempt: Attempt, bus: EventBus) -> None:
    def forward(name: EventName, payload: Payload) -> None:
        attempt.sandbox.post("event", name, payload)

    if params.event not in attempt.cleanups:
        attempt.cleanups[params.event] = bus.listen(attempt.row.project, params.event, forward)
