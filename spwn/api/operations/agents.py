"""The operations behind `spwn.agents`: running an agent on one prompt, and listing the agents."""

from typing import cast

from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.caller import Caller
from spwn.api.handlers import handlers_from
from spwn.api.operation import operation, sessions_permission
from spwn.api.operations.sessions import SessionOptions, may_create_session
from spwn.api.operations.turns import may_run_checks
from spwn.api.permit import Permit
from spwn.api.session_folders import SessionFolders
from spwn.core.errors import SpwnError
from spwn.core.models import ErrorCode
from spwn.runs.attempt import Attempt
from spwn.sessions import views
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.checks import Checks
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.sessions.session_options import Headless

_ANY_AGENT = ("env", "mcpServers", "tools", "inbox", "allow", "deny", "onPermission", "files")
_CALLERS_MISTAKES = ("invalid", "git", "duplicate-key", "not-found")


class AgentRunOptions(SessionOptions, Checks):
    prompt: str
    """The one prompt."""
    key: str | None = None
    """Within one run, a key that has been used is not sent again, and gives that turn's result."""
    cwd: str | None = None
    """Work in this folder, with no worktree and no commit."""
    timeout_ms: float | None = Field(None, gt=0)


class AgentRunResult(views.TurnWork):
    ok: bool
    error: str | None
    code: ErrorCode | None
    sessionId: str | None
    """The session's `id`. Null if the agent never started."""


class AgentInfo(TypedDict):
    id: str
    name: str
    installed: bool
    supports: list[str]
    """The options that it honours, and "images", "fork" and "steer" if it can do those."""


def _may_run(permit: Permit, params: AgentRunOptions) -> None:
    may_run_checks(permit, params)
    may_create_session(permit, params)


@operation(
    workflow="spwn.agents.run",
    needs=_may_run,
    effects=True,
    waiting=lambda params: f"an agent: {params.title or params.prompt}",
)
async def run(
    params: AgentRunOptions, principal: Principal, attempt: Attempt, sessions: Sessions, folders: SessionFolders
) -> AgentRunResult:
    async with folders.in_use(principal, params.cwd):
        return await _run(params, principal, attempt, sessions)


async def _run(params: AgentRunOptions, principal: Principal, attempt: Attempt, sessions: Sessions) -> AgentRunResult:
    if not params.prompt.strip():
        raise SpwnError("invalid", "spwn.agents.run: prompt is required")
    cwd = None if params.cwd is None else (principal.project.dir / params.cwd).resolve()
    if cwd and not cwd.is_dir():
        raise SpwnError("not-found", f"spwn.agents.run: there is no folder {cwd}")
    if params.key is not None:
        attempt.claim_key(None, params.key, params.prompt)
    try:
        headless = Headless(cwd, params.validated("spwn.agents.run"))
        handlers = handlers_from(params, attempt, sessions)
        session = await sessions.start_headless(principal, params, headless, handlers)
        turn, failure = await sessions.finish_headless(
            session, principal, params.timeout_ms and params.timeout_ms / 1000, params.key
        )
    except SpwnError as error:
        if error.code in _CALLERS_MISTAKES:
            raise
        usage: views.Usage = {"tokens": None, "usd": None}
        nothing: views.TurnWork = {"text": None, "commit": None, "heldBack": [], "refused": [], "usage": usage}
        return _failed(principal, nothing, None, error)
    if turn.interrupted and not failure:
        failure = SpwnError("agent-error", "the agent stopped before it had finished")
    if failure:
        return _failed(principal, views.turn_work(turn), session.row.id, failure)
    return {**views.turn_work(turn), "sessionId": session.row.id, "ok": True, "error": None, "code": None}


@operation(workflow="spwn.agents.list", http="GET /agents", needs=sessions_permission)
async def listed(caller: Caller, catalog: AgentCatalog) -> list[AgentInfo]:
    """Lists the agents that are defined."""
    agents = catalog.available(caller.project, caller.env, caller.principal.branch)
    return [
        {
            "id": each.id,
            "name": each.name,
            "installed": each.installed,
            "supports": [*_ANY_AGENT, *each.definition.supports],
        }
        for each in map(agents.get, agents.ids)
    ]


def _failed(principal: Principal, work: views.TurnWork, session: str | None, error: SpwnError) -> AgentRunResult:
    principal.log("warn", f"agents.run failed [{error.code}]: {error}")
    failure = {"ok": False, "error": error.message, "code": error.code, **error.details}
    return cast(AgentRunResult, {**work, "sessionId": session, **failure})
