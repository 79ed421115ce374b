"""A Session's methods for getting its work onto its base."""

from collections.abc import Awaitable, Callable

from spwn.host.calls import host_call, sessions_permission
from spwn.host.context import Context
from spwn.host.permit import Permit
from spwn.host.session import ById, existing, reply
from spwn.sessions import standing
from spwn.sessions.merging import Merging, Verified


class Merge(ById):
    commit_first: bool = True
    verified: Verified | None = None


class Push(ById):
    remote: str = "origin"


def _may_push(permit: Permit, given: Push) -> None:
    permit.sessions()
    permit.github(writes=True)


@host_call("session.mergeStatus", needs=sessions_permission)
async def merge_status(context: Context, given: ById) -> object:
    session = existing(context, given)
    return reply(session, await standing.merge_status(session, context.principal))


@host_call("session.diff", needs=sessions_permission)
async def diff(context: Context, given: ById) -> object:
    session = existing(context, given)
    return reply(session, await standing.diff(session, context.principal))


@host_call("session.markReady", needs=sessions_permission, effects=True)
async def mark_ready(context: Context, given: ById) -> object:
    session = existing(context, given)
    await session.mark_ready()
    return reply(session)


@host_call(
    "session.sync", needs=sessions_permission, effects=True, waiting=lambda given: f"the sync of session {given.id[:8]}"
)
async def sync(context: Context, given: ById) -> object:
    return await _do(context, given, Merging.sync)


@host_call("session.abortSync", needs=sessions_permission, effects=True)
async def abort_sync(context: Context, given: ById) -> object:
    return await _do(context, given, Merging.abort_sync)


@host_call(
    "session.verifyMerge",
    needs=sessions_permission,
    effects=True,
    waiting=lambda given: f"the checks on session {given.id[:8]}",
)
async def verify_merge(context: Context, given: ById) -> object:
    return await _do(context, given, Merging.verify)


@host_call(
    "session.merge",
    needs=sessions_permission,
    effects=True,
    waiting=lambda given: f"the landing of session {given.id[:8]}",
)
async def merge(context: Context, given: Merge) -> object:
    return await _do(context, given, lambda it: it.merge(commit_first=given.commit_first, verified=given.verified))


@host_call(
    "session.push",
    needs=_may_push,
    effects=True,
    waiting=lambda given: f"a push to {given.remote}",
)
async def push(context: Context, given: Push) -> object:
    return await _do(context, given, lambda it: it.push(given.remote))


async def _do(context: Context, given: ById, step: Callable[[Merging], Awaitable[object]]) -> object:
    session = existing(context, given)
    return reply(session, await step(await Merging.of(session, context.principal)))
