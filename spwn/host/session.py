"""A Session's methods. Each reply carries the session's fields beside its value."""

from pathlib import Path

from pydantic import Field

from spwn.core.errors import SpwnError
from spwn.core.models import InputModel, Model
from spwn.core.waiting import deadline
from spwn.host import commands
from spwn.host.calls import host_call, sessions_permission
from spwn.host.context import Context
from spwn.host.permit import Permit
from spwn.sessions import screen as terminal
from spwn.sessions import views
from spwn.sessions.demands import Checks, contract_from
from spwn.sessions.session import Session, Status
from spwn.store.sessions import TurnRow


class ById(InputModel):
    id: str


class Wait(ById):
    timeout_ms: float | None = Field(None, ge=0)

    @property
    def seconds(self) -> float | None:
        return None if self.timeout_ms is None else self.timeout_ms / 1000


class Text(ById):
    text: str
    submit: bool = True


class Prompt(Wait, Checks):
    text: str
    key: str | None = None


class Statuses(Wait):
    statuses: list[Status] = Field(min_length=1)


class Answer(ById):
    answer: str


class Key(ById):
    key: str


class Command(commands.Command, ById):
    pass


class Script(commands.Script, ById):
    pass


def may_demand(permit: Permit, given: Checks) -> None:
    """An agent can read and write what it likes, so of a contract only the commands are held to the permissions."""
    permit.sessions()
    for command in contract_from(given.verify, "verify").commands if given.verify else []:
        permit.program(command.program or "bash", Path(command.repo or "", command.cwd), command.env)


def _may_run(permit: Permit, given: Command | Script) -> None:
    permit.sessions()
    commands.may_run(permit, given)


def _the_agent(given: ById) -> str:
    return f"the agent in session {given.id[:8]}"


@host_call("session.send", needs=sessions_permission, effects=True)
async def send(context: Context, given: Text) -> object:
    session = adopted(context, given)
    await (session.send(given.text) if given.submit else session.add_to_draft(given.text))
    return reply(session)


@host_call("session.prompt", needs=may_demand, effects=lambda given: given.key is None, waiting=_the_agent)
async def prompt(context: Context, given: Prompt) -> object:
    session = adopted(context, given)
    turn = await session.send(given.text, given.key, given.checked("session.prompt"))
    if given.key is not None and turn.error and turn.collected:
        said = f"{turn.error['message']} (as recorded for the key '{given.key}': to try again, give another key)"
        raise SpwnError.from_json({**turn.error, "message": said})
    return await _wait(session, turn, given)


@host_call("session.waitForTurn", needs=sessions_permission, waiting=_the_agent)
async def wait_for_turn(context: Context, given: Wait) -> object:
    return await _wait(adopted(context, given), None, given)


@host_call("session.status", needs=sessions_permission)
async def status(context: Context, given: ById) -> object:
    session = existing(context, given)
    return reply(session, session.status)


@host_call("session.waitForStatus", needs=sessions_permission, waiting=_the_agent)
async def wait_for_status(context: Context, given: Statuses) -> object:
    session = adopted(context, given)
    async with deadline(given.seconds, f"session {given.id} did not become {' or '.join(given.statuses)}"):
        return reply(session, await session.wait_for_status(given.statuses))


@host_call("session.answer", needs=sessions_permission, effects=True)
async def answer(context: Context, given: Answer) -> object:
    session = existing(context, given)
    session.answer(given.answer)
    return reply(session)


@host_call("session.interrupt", needs=sessions_permission, effects=True, waiting=_the_agent)
async def interrupt(context: Context, given: ById) -> object:
    session = existing(context, given)
    await session.interrupt()
    return reply(session)


@host_call("session.lastMessage", needs=sessions_permission)
async def last_message(context: Context, given: ById) -> object:
    return reply(existing(context, given), context.sessions.shared.table.last_reply(given.id))


@host_call("session.screen", needs=sessions_permission)
async def screen(context: Context, given: ById) -> object:
    session = existing(context, given)
    return reply(session, await terminal.screen(session))


@host_call("session.press", needs=sessions_permission, effects=True)
async def press(context: Context, given: Key) -> object:
    session = adopted(context, given)
    await terminal.press(session, given.key)
    return reply(session)


@host_call("session.exec", needs=_may_run, effects=True, waiting=lambda given: given.shown)
async def execute(context: Context, given: Command) -> object:
    return await _in_worktree(context, given)


@host_call("session.sh", needs=_may_run, effects=True, waiting=lambda given: given.shown)
async def sh(context: Context, given: Script) -> object:
    return await _in_worktree(context, given)


@host_call("session.transcript", needs=sessions_permission)
async def transcript(context: Context, given: ById) -> object:
    session = existing(context, given)
    return reply(session, await session.desk.transcript.read())


@host_call(
    "session.delete",
    needs=sessions_permission,
    effects=True,
    waiting=lambda given: f"the deletion of session {given.id[:8]}",
)
async def delete(context: Context, given: ById) -> object:
    if context.sessions.get(context.principal, given.id):
        await context.sessions.delete(adopted(context, given))
    return {}


def existing(context: Context, given: ById) -> Session:
    if session := context.sessions.get(context.principal, given.id):
        return session
    raise SpwnError("not-found", f"session {given.id} has been deleted")


def adopted(context: Context, given: ById) -> Session:
    """For calls that set the session to work, which it then does with this run's variables and log."""
    session = existing(context, given)
    session.desk.principal = context.principal
    return session


def reply(session: Session, value: object = None) -> object:
    return {"session": views.fields(session), "value": value.model_dump() if isinstance(value, Model) else value}


async def _in_worktree(context: Context, given: Command | Script) -> object:
    session = existing(context, given)
    return reply(session, await commands.run(context, Path(session.row.cwd), given))


async def _wait(session: Session, turn: TurnRow | None, given: Wait) -> object:
    async with deadline(given.seconds, f"the turn of session {given.id}, which goes on, did not end"):
        outcome = await session.wait_for(turn)
    return reply(session, await views.turn_result(session, outcome))
