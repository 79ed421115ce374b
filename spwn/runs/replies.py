"""Applies a person's reply to an inbox item: answers a run or an agent, resumes a stuck run, or allows a host."""

import contextlib
import json

from spwn.core import limits, schemas
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.models import Json
from spwn.core.waiting import now_ms, shielded
from spwn.runs.environments import Environments
from spwn.runs.manager import Runs
from spwn.runs.projects import Projects
from spwn.sessions.events import EventBus
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.store import Store
from spwn.store.inbox import Item
from spwn.store.runs import RunRow


class Replies:
    def __init__(
        self,
        store: Store,
        projects: Projects,
        environments: Environments,
        runs: Runs,
        sessions: Sessions,
        bus: EventBus,
    ) -> None:
        self._bus = bus
        self._store = store
        self._projects = projects
        self._environments = environments
        self._runs = runs
        self._sessions = sessions

    async def reply(self, principal: Principal, item_id: str, answer: object) -> Item:
        item = self._open_item(principal, item_id)
        row = self._store.runs.get(item.run) if item.run else None
        if item.kind == "blocked":
            session = self._sessions.get(self._projects.with_id(item.project), item.name or "")
            if not session or session.reporter.inbox_item != item.id:
                raise SpwnError("conflict", "the agent is no longer waiting for that answer", reason="answered")
            session.answer(str(answer))
        elif item.host:
            await self._decide_on_host(principal, item, item.host, await _validated(item, answer, principal.env))
        elif item.kind == "post":
            await self._store.inbox.close(item.id)
        elif row and item.kind == "stuck":
            if await _validated(item, answer, principal.env) == "resume":
                await self._resume(principal, row)
            else:
                await self._runs.live.stop(row)
        elif row:
            try:
                text = json.dumps(await _validated(item, answer, principal.env), allow_nan=False)
            except ValueError as error:
                raise SpwnError("invalid", f"the answer is not JSON: {error}", reason="answer") from None
            limits.require_storable(text, "the answer")
            principal.env.note_secrets_in(text := principal.env.without_former_secrets(text, row.workflow))
            async with self._runs.live.lock(row.project, row.workflow, row.id):
                await shielded(self._answer(principal, item, text))
        return item

    async def _resume(self, principal: Principal, row: RunRow) -> None:
        """Resumes a stuck run. If its variables are lost, it gets the caller's only if they are in the same project."""
        project = self._projects.with_id(row.project)
        env = principal.env if principal.project == project else self._environments.saved(project.id, None, row.env)
        await self._runs.resume(project, self._runs.own_environment(row, env), row)

    async def _decide_on_host(self, principal: Principal, item: Item, host: str, answer: str) -> None:
        if answer == "allow":
            if not principal.can_consent:
                raise SpwnError("denied", "only a person can allow a host, and this command was started by spwn")
            await self._store.projects.allow_host(item.project, host)
            self._bus.emit(item.project, "host-allowed", {"host": host})
        await self._store.inbox.close(item.id, json.dumps(answer))

    async def _answer(self, principal: Principal, item: Item, text: str) -> None:
        is_first, woke = await self._store.journal.answer(item, text)
        if not is_first:
            # This raises the reason: the item was answered already, or has expired.
            self._open_item(principal, item.id)
        await self._runs.live.notify(item.run or 0, ("answer", item.name), woke=woke)

    def _open_item(self, principal: Principal, item_id: str) -> Item:
        if (item := self._store.inbox.get(item_id)) is None:
            raise SpwnError(
                "not-found", f"there is no item '{item_id}': `spwn inbox --all` lists them", reason="no-item"
            )
        if item.answer is not None:
            answer = principal.env.mask(item.answer)[:200]
            raise SpwnError("conflict", f"{item.id} has been answered already: {answer}", reason="answered")
        if item.closed_at or (item.deadline is not None and item.deadline <= now_ms()):
            raise SpwnError("conflict", f"it is too late: {item.id} is no longer waiting for an answer", reason="late")
        return item


async def _validated(item: Item, answer: Json, env: Environment) -> Json:
    """Validates an answer against the item's options and schema, and returns it.

    A terminal can only send text, so text that does not fit the schema is also tried as JSON.
    """
    if item.options:
        shown, typed = list(map(env.mask, item.options)), str(answer).strip().casefold()
        matches = [option for option, label in zip(item.options, shown, strict=True) if label.casefold() == typed]
        if answer not in item.options and len(matches) != 1:
            raise SpwnError("invalid", f"'{answer}' is not one of the options: {', '.join(shown)}", reason="answer")
        answer = answer if answer in item.options else matches[0]
    if isinstance(answer, str) and await schemas.mismatch_off_loop(answer, item.answer_schema):
        with contextlib.suppress(ValueError):
            answer = json.loads(answer, parse_constant=lambda word: word)
    if why := await schemas.mismatch_off_loop(answer, item.answer_schema):
        wanted = f"Give JSON that fits {json.dumps(item.answer_schema, ensure_ascii=False)[:1000]}"
        raise SpwnError("invalid", f"the answer does not fit the question's schema: {why}. {wanted}", reason="answer")
    return answer
