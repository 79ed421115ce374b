"""The one place that runs an operation: it validates the call, checks it, and hands the function what it asks for."""

from typing import Any, NamedTuple

from spwn.api import secret_rules
from spwn.api.caller import Caller
from spwn.api.operation import AnySessionRef, InRepo, Operation, SessionRef, anyone, withheld_from
from spwn.api.other_projects import moved_to
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel, parse
from spwn.core.project import Project
from spwn.core.threads import in_thread
from spwn.runs.attempt import Attempt
from spwn.runs.projects import Projects
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session

_FROM_THE_CALLER: dict[type, str] = {Project: "project", Environment: "env", Principal: "principal", Attempt: "attempt"}


class Answer(NamedTuple):
    value: Any
    """What the operation returned, which is of its declared type."""
    session: Session | None
    """The session that the call named."""


class Dispatcher:
    def __init__(self, sessions: Sessions, projects: Projects) -> None:
        self._projects = projects
        self._sessions = sessions
        self._parts: dict[type, object] = {Sessions: sessions, Dispatcher: self}

    def provide(self, *parts: object, kind: type | None = None) -> None:
        """Offers each of the server's parts to the operations that ask for its class, or for `kind`."""
        self._parts |= {kind or type(part): part for part in parts}

    async def call(
        self, operation: Operation, caller: Caller, arguments: object, *, forbids_effects: bool = False
    ) -> Answer:
        """Runs an operation. `forbids_effects` is for a call from an event workflow that is not in a step."""
        params = _validated(operation, caller, arguments)
        with caller.tracking(operation, params):
            if caller.permit and operation.needs and operation.needs is not anyone:
                await in_thread(caller.attempt, operation.needs, caller.permit, params)
            if forbids_effects and operation.has_effects(params):
                name = operation.workflow
                advice = f'put it in a step, as in spwn.step("a name", () => {name}(...))'
                raise SpwnError("needs-step", f"every wake of an event run would do {name} again: {advice}")
            caller = self._where_it_works(caller, params)
            session = self._session(caller, params) if isinstance(params, SessionRef) else None
            if caller.attempt and caller.env.has_secrets:
                secret_rules.require_no_leak(operation, arguments, caller.env, session)
            given = {
                name: params if name == "params" else session if kind is Session else self._part(kind, caller)
                for name, kind in operation.parameters.items()
            }
            return Answer(await operation.function(**given), session)

    def _where_it_works(self, caller: Caller, params: InputModel | None) -> Caller:
        """A workflow's call is made in the project that its `repo` names, or that its session is in."""
        if isinstance(params, InRepo) and params.repo is not None:
            return moved_to(caller, self._projects, params.repo)
        name = params.session if isinstance(params, SessionRef) and caller.channel == "workflow" else None
        if name and (project := self._sessions.project_of(name)) and project != caller.project.id:
            return moved_to(caller, self._projects, str(self._projects.with_id(project).dir))
        return caller

    def _part(self, kind: type, caller: Caller) -> object:
        if kind in _FROM_THE_CALLER:
            return getattr(caller, _FROM_THE_CALLER[kind])
        return caller if kind in (Caller, type(caller)) else self._parts[kind]

    def _session(self, caller: Caller, params: SessionRef) -> Session:
        name = params.session
        # A workflow always gives the full id, of a session that once existed.
        if caller.channel == "workflow":
            if session := self._sessions.get(caller.project, name):
                return session
            raise SpwnError("not-found", f"session {name} has been deleted")
        if session := self._sessions.get_by_prefix(caller.project, name):
            return session
        for former in self._projects.former(caller.project) if isinstance(params, AnySessionRef) else []:
            if session := self._sessions.get_by_prefix(former, name):
                return session
        raise SpwnError("not-found", f"there is no session '{name}': `spwn sessions` lists them")


def _validated(operation: Operation, caller: Caller, arguments: object) -> InputModel | None:
    assert caller.channel in operation.channels
    if operation.params is None:
        return None
    where = operation.workflow if caller.channel == "workflow" and operation.workflow else "the request"
    params = parse(operation.params, arguments, where)
    for name, shown in withheld_from(caller.channel, operation.params).items():
        if name in params.model_fields_set:
            raise SpwnError("invalid", f"{where}: '{shown}' cannot be given here")
    return params
