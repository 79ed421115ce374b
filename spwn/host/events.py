"""`spwn.on`."""

from spwn.core.models import InputModel
from spwn.host.calls import host_call, sessions_permission
from spwn.host.context import Context
from spwn.sessions.happenings import Name


class Subscription(InputModel):
    event: Name


@host_call("spwn.on", needs=sessions_permission)
async def listen(context: Context, given: Subscription) -> None:
    def pass_on(name: str, payload: dict[str, object]) -> None:
        context.sandbox.post("event", name, payload)

    if given.event not in context.held:
        context.held[given.event] = context.happenings.listen(context.run.project, given.event, pass_on)
