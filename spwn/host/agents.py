"""`spwn.agents`."""

from pydantic import Field

from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.host.calls import host_call, sessions_permission
from spwn.host.context import Context
from spwn.host.session import may_demand
from spwn.host.sessions import New, asker
from spwn.sessions import views
from spwn.sessions.demands import Checks
from spwn.sessions.lifecycle import Errand


class Run(New, Checks):
    cwd: str | None = None
    timeout_ms: float | None = Field(None, gt=0)


@host_call(
    "spwn.agents.run", needs=may_demand, effects=True, waiting=lambda given: f"an agent: {given.title or given.prompt}"
)
async def run(context: Context, given: Run) -> object:
    if not given.prompt.strip():
        raise SpwnError("invalid", "spwn.agents.run: prompt is required")
    cwd = None if given.cwd is None else (context.folder / given.cwd).resolve()
    if cwd and not cwd.is_dir():
        raise SpwnError("not-found", f"spwn.agents.run: there is no folder {cwd}")
    nothing: dict[str, object] = {
        "text": None,
        "sessionId": None,
        "commit": None,
        "heldBack": [],
        "usage": {"tokens": None, "usd": None},
    }
    try:
        errand = Errand(cwd, given.checked("spwn.agents.run"))
        session = await context.sessions.send_on(errand, context.principal, given, asker(context, given))
        turn, failure = await context.sessions.see_off(session, given.timeout_ms and given.timeout_ms / 1000)
    except SpwnError as error:
        if error.code in ("invalid", "git", "duplicate-key", "not-found"):  # the call's fault, not the agent's
            raise
        return {**nothing, **_failed(context, error)}
    result = {key: value for key, value in views.finished_turn(turn).items() if key not in ("turnUuid", "status")}
    result |= {"sessionId": session.row.id, "ok": True, "error": None, "code": None}
    if failure:
        return {**result, **_failed(context, failure)}
    if turn.interrupted:
        return {**result, **_failed(context, SpwnError("agent-error", "the agent stopped before it had finished"))}
    return result


@host_call("spwn.agents.list", needs=sessions_permission)
async def listed(context: Context, given: InputModel) -> object:
    agents = context.sessions.shared.agents(context.principal.project, context.principal.env)
    return [{"id": agent.id, "name": agent.name, "installed": agent.installed} for agent in map(agents.get, agents.ids)]


def _failed(context: Context, error: SpwnError) -> dict[str, object]:
    context.principal.log("warn", f"agents.run failed [{error.code}]: {error}")
    return {"ok": False, "error": error.message, "code": error.code, **error.details}
