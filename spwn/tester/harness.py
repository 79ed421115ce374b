"""The server that one test runs against, and the calls behind the test's `t` (see `runtime/testing/harness.js`)."""

import asyncio
import contextlib
import json
import queue
from typing import Any

from spwn.core.errors import SpwnError
from spwn.core.files import resolve_within, write_atomically
from spwn.core.models import InputModel, Json, parse
from spwn.core.project import Project
from spwn.core.waiting import now_ms, wall_clock
from spwn.engine.modules import Modules
from spwn.engine.sandbox import Sandbox
from spwn.engine.typescript import TypeScript
from spwn.processes import Launcher, run_command
from spwn.runs import log
from spwn.runs.children import Call
from spwn.runs.events import Emit, Emitted
from spwn.runs.pins import Pinned
from spwn.server.service import Service
from spwn.sessions import views as session_views
from spwn.sessions.events import InboxItem
from spwn.sessions.principal import Principal
from spwn.store.runs import RunRow
from spwn.tester.children import fake_child
from spwn.tester.fakes import StubbedHttp, agents_of
from spwn.tester.scratch import Scratch
from spwn.tester.virtual_time import VirtualLoop

_YEAR_SECONDS = 366 * 86400
_COMMAND_SECONDS = 600


class HarnessCall(InputModel):
    """The arguments of a call from the test. All calls but `emit` share this one model."""

    name: str = ""
    text: str = ""
    value: Any = None
    ms: float = 0
    id: str | None = None
    inputs: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    files: dict[str, str] = {}  # noqa: RUF012


class Harness:
    def __init__(
        self, scratch: Scratch, loop: VirtualLoop, launcher: Launcher, typescript: TypeScript, test: Sandbox
    ) -> None:
        self.output: list[str] = []
        self.uncaught: str | None = None
        self.service = Service(
            scratch.home, launcher, typescript, StubbedHttp(test), agents_of(test), self._sandbox, self._fake_child
        )
        self._test = test
        self._scratch = scratch
        self._loop = loop
        self._project = scratch.project
        self.service.projects.originals[scratch.project] = scratch.real
        self.service.store.vault_secrets.are_made_up = True
        self._other_projects: list[Project] = []
        self._env = self.service.environments.build(scratch.project.id, scratch.variables)
        self._principal = Principal(self._project, self._env, self.log)
        self._paused: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._sandboxes: list[Sandbox] = []
        self._followed = contextlib.ExitStack()
        """The test sees how its own runs end, so their failures do not go to the inbox."""
        self._track(test)

    @property
    def is_busy(self) -> bool:
        return self.service.store.is_writing or any(sandbox.is_busy for sandbox in self._sandboxes)

    def wait_for_sandboxes(self) -> None:
        while not self._paused.empty():
            self._paused.get()
        if any(sandbox.is_busy for sandbox in self._sandboxes):
            with contextlib.suppress(queue.Empty):
                self._paused.get(timeout=0.0005)

    async def open(self) -> None:
        service = self.service
        # This only stops watching for saved files.
        await service.projects.close()
        # Otherwise a parent would not park until the clock moved.
        service.children.head_start_seconds = 0
        service.live.failures.grace_seconds = 0
        service.warm.capacity = 0  # every wake is a replay, so that a test finds what would not survive one
        service.settings.current.keep_runs_days = 1e6
        await service.store.projects.set_allowed(self._project.id, self._project.dir, True)
        await service.resume()

    async def close(self) -> None:
        async def close() -> None:
            await self.service.wind_down()
            await self.service.close()

        closing = asyncio.create_task(close())
        # Advance the virtual clock, or the server's shutdown timers would take real time.
        await self._loop.run_for(_COMMAND_SECONDS, closing.done)
        await closing

    def log(self, level: str, text: str) -> None:
        """Collects the test's output. An unhandled rejection fails the test, as when an `expect` was not awaited."""
        if level == "error" and text.startswith(("Unhandled rejection:", "Uncaught in ")):
            self.uncaught = self.uncaught or text
        else:
            self.output.append(text)

    def logs(self) -> list[str]:
        """The end of each run's log, for a test that has failed."""
        return [f"{run['ref']} {line['level']}: {line['msg']}" for run in self._runs() for line in run["log"][-10:]]

    async def call(self, name: str, arguments: object, in_step: bool) -> Json:
        """Serves one call from the test, waits until the server is idle, and returns the result and the runs."""
        action = name.partition(".")[2]
        given = parse(Emit if action == "emit" else HarnessCall, arguments, f"t.{action}")
        try:
            value = await getattr(self, f"_{action}")(given)
        except OSError as error:
            raise SpwnError("invalid", f"t.{action}: {error}") from None
        await self._loop.run_for(0)
        return {"value": value, "runs": self._runs()}

    async def _start(self, given: HarnessCall) -> str:
        row, _ = await self.service.runs.start(self._project, self._env, given.name, given.inputs, given.id)
        self._followed.enter_context(self.service.live.failures.following(row))
        return row.ref

    async def _finish(self, given: HarnessCall) -> None:
        row = self._find(given.name)

        def is_over() -> bool:
            now = self.service.live.current(row)
            return now.ended_at is not None or (
                now.status == "parked"
                and now.wake_at is None
                and not self.service.busy
                and not self.service.clock.is_set
            )

        await self._loop.run_for(_YEAR_SECONDS, is_over)

    async def _sleep(self, given: HarnessCall) -> None:
        await self._loop.run_for(max(given.ms, 0) / 1000)

    async def _set_time(self, given: HarnessCall) -> None:
        if self._runs() or self.service.clock.is_set:
            raise SpwnError("invalid", "t.setTime comes before anything is started; afterwards, use t.advance")
        start_clock(self._loop, given.ms)
        await self.service.clock.prune()

    async def _emit(self, given: Emit) -> Emitted:
        return await self.service.events.emit(self._project, self._env, given)

    async def _stop(self, given: HarnessCall) -> None:
        await self.service.live.stop(self._find(given.name))

    async def _resume(self, given: HarnessCall) -> None:
        await self.service.runs.resume(self._project, self._env, self._find(given.name))

    async def _autostart(self, given: HarnessCall) -> None:
        await self.service.autostarts.switch_on(self._project, self._env, given.name, given.inputs)

    async def _add_project(self, given: HarnessCall) -> str:
        project = await self._scratch.add_project(given.name, given.files)
        await self.service.store.projects.set_allowed(project.id, project.dir, True)
        self._other_projects.append(project)
        return str(project.dir)

    async def _inbox(self, given: HarnessCall) -> list[InboxItem]:
        return [self.service.views.item(item) for item in self.service.store.inbox.waiting(self._project.id, 0)]

    async def _reply(self, given: HarnessCall) -> None:
        waiting = [item.id for item in self.service.store.inbox.waiting(self._project.id, 0) if item.kind != "post"]
        if not (item := given.id or next(iter(waiting), None)):
            raise SpwnError("not-found", "t.reply: nothing in the inbox is waiting for an answer")
        await self.service.replies.reply(self._principal, item, given.value)

    async def _sessions(self, given: HarnessCall) -> list[session_views.SessionSummary]:
        projects, sessions = (self._project, *self._other_projects), self.service.sessions
        return [session_views.summary(session) for project in projects for session in sessions.open_in(project)]

    async def _state(self, given: HarnessCall) -> Json:
        for key, value in given.inputs.items():
            await self.service.store.state.seed(self._project.id, given.name, key, json.dumps(value))
        return json.loads(self.service.store.state.as_json(self._project.id, given.name))

    async def _write(self, given: HarnessCall) -> None:
        write_atomically(resolve_within(self._project.dir, given.name), given.text.encode())

    async def _read(self, given: HarnessCall) -> str:
        return resolve_within(self._project.dir, given.name).read_text("utf-8-sig", "replace")

    async def _program(self, given: HarnessCall) -> None:
        path = resolve_within(self._scratch.programs, given.name)
        write_atomically(path, f"#!/bin/sh\n{given.text}\n".encode(), mode=0o700)

    async def _sh(self, given: HarnessCall) -> str:
        ran = await run_command(
            self.service.launcher,
            ["/bin/sh", "-c", given.text],
            cwd=self._project.dir,
            env=self._env.for_child(),
            timeout=_COMMAND_SECONDS,
        )
        if ran.code != 0:
            raise SpwnError(
                "invalid", f"t.sh: `{given.text}` exited with {ran.code}: {ran.stderr.decode(errors='replace')}"
            )
        return ran.stdout.decode(errors="replace")

    def _runs(self) -> list[dict[str, Any]]:
        return [
            {
                **self.service.views.run(row),
                "waitingFor": self.service.live.waiting_for(row) if row.ended_at is None else None,
                "log": log.as_json(self.service.live.logs.of(row.key).after(0)),
            }
            for row in self._rows()
        ]

    def _rows(self) -> list[RunRow]:
        projects, table = (self._project, *self._other_projects), self.service.store.runs
        return sorted((row for each in projects for row in table.newest(each.id, None, -1)), key=lambda row: row.key)

    def _find(self, ref: str) -> RunRow:
        if found := next((row for row in self._rows() if row.ref == ref), None):
            return found
        raise SpwnError("not-found", f"there is no run '{ref}' in this test")

    async def _fake_child(self, call: Call) -> Pinned | None:
        return await fake_child(call, self._test, self.service.projects.catalog(call.project))

    def _sandbox(self, modules: Modules, heap_mb: int) -> Sandbox:
        return self._track(Sandbox(modules, heap_mb))

    def _track(self, sandbox: Sandbox) -> Sandbox:
        self._sandboxes = [*(each for each in self._sandboxes if not each.is_cut_off), sandbox]
        sandbox.on_pause(lambda: self._paused.put(None))
        sandbox.expose("now", now_ms)
        sandbox.post("useHostClock")
        return sandbox


def start_clock(loop: VirtualLoop, at_ms: float) -> None:
    start = at_ms - loop.time() * 1000
    wall_clock.read_ms, wall_clock.longest_sleep = lambda: round(start + loop.time() * 1000), _YEAR_SECONDS
