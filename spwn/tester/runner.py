"""Finds a project's tests and runs them, each in its own sandbox and with its own `Harness`."""

import asyncio
import json
import os
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from starlette.types import Receive, Scope, Send

from spwn.core import limits, rendezvous
from spwn.core.home import Home
from spwn.core.project import Project
from spwn.engine.evaluation import evaluate
from spwn.engine.modules import Modules
from spwn.engine.packages.installed import Packages
from spwn.engine.sandbox import Outcome, Sandbox
from spwn.engine.sources import SCRIPTS, Source
from spwn.engine.typescript import TypeScript
from spwn.processes import Launcher, PlainLauncher
from spwn.runs.folder import Folder
from spwn.server.app import socket_app
from spwn.server.uvicorn_server import Uvicorn
from spwn.tester.harness import Harness, start_clock
from spwn.tester.scratch import Scratch
from spwn.tester.virtual_time import VirtualLoop

_ROOT = ".spwn"


class Result(NamedTuple):
    file: str
    name: str | None
    """None for a file that could not be loaded."""
    status: str
    ms: float = 0
    error: str | None = None
    output: tuple[str, ...] = ()


def run_tests(project: Project, home: Home, filters: list[str], on_result: Callable[[Result], None]) -> None:
    with tempfile.TemporaryDirectory(prefix="spwn-test-") as folder, asyncio.Runner(loop_factory=VirtualLoop) as runner:
        runner.run(_Runner(project, home, Path(folder).resolve()).run(filters, on_result))


class _Runner:
    def __init__(self, project: Project, home: Home, folder: Path) -> None:
        self._project = project
        self._home = home
        self._folder = folder
        self._typescript = TypeScript(home.cache)
        packages = Packages(project.own_folder, project.dir, home.cache)
        self._sources: dict[str, Source] = Folder(project.own_folder, packages, _ROOT).scan()
        self._harness: Harness | None = None

    async def run(self, filters: list[str], on_result: Callable[[Result], None]) -> None:
        launcher, over = await PlainLauncher.open(self._folder / "processes"), asyncio.Event()
        scratch = Scratch(self._folder, self._project, self._home, launcher)
        await scratch.create()
        # A hook's `spwn prompt` must find the test's server here, and not start a real one.
        lock = rendezvous.lock(scratch.home, wait=True)
        serving = asyncio.create_task(Uvicorn(self._serve, over.wait).serve([rendezvous.listen(scratch.home)]))
        try:
            for file in sorted(self._sources):
                if file.startswith("tests/") and file.lower().endswith(tuple(f".test{end}" for end in SCRIPTS)):
                    await self._run_file(f"{_ROOT}/{file}", filters, scratch, launcher, on_result)
        finally:
            serving.cancel()
            await launcher.end()
            os.close(lock or 0)

    async def _run_file(
        self, file: str, filters: list[str], scratch: Scratch, launcher: Launcher, on_result: Callable[[Result], None]
    ) -> None:
        def is_wanted(*names: str) -> bool:
            return not filters or any(word.casefold() in name.casefold() for word in filters for name in names)

        listed = await evaluate(self._modules(), "test", file, None, region=scratch.variables)
        if listed.error is not None:
            return on_result(Result(file, None, "failed", error=listed.error)) if is_wanted(file) else None
        for number, test in enumerate(json.loads(listed.value)):
            if is_wanted(file, test["name"]) and test["skip"]:
                on_result(Result(file, test["name"], "skipped"))
            elif is_wanted(file, test["name"]):
                started = time.monotonic()
                await scratch.reset()
                error, output = await self._run_test(file, number, test["timeoutMs"] / 1000, scratch, launcher.scope())
                took = round((time.monotonic() - started) * 1000, 1)
                on_result(Result(file, test["name"], "passed" if error is None else "failed", took, error, output))
        return None

    async def _run_test(
        self, file: str, number: int, seconds: float, scratch: Scratch, launcher: Launcher
    ) -> tuple[str | None, tuple[str, ...]]:
        loop = asyncio.get_running_loop()
        assert isinstance(loop, VirtualLoop)
        start_clock(loop, time.time() * 1000)
        test = Sandbox(self._modules(), limits.HEAP_MB)
        test.use_region(scratch.variables)
        harness = self._harness = Harness(scratch, loop, launcher, self._typescript, test)
        loop.others_are_busy, loop.hand_over = lambda: harness.is_busy, harness.wait_for_sandboxes
        late: asyncio.Future[Outcome] = loop.create_future()
        too_slow = Outcome(error=f"it did not end within {seconds:g} s of real time, which timeoutMs sets")
        timer = threading.Timer(seconds, loop.call_soon_threadsafe, (late.set_result, too_slow))
        try:
            await harness.open()
            timer.start()
            test.start(harness, "test", file, number)
            ended, _ = await asyncio.wait([test.outcome, late], return_when=asyncio.FIRST_COMPLETED)
            error = harness.uncaught or ended.pop().result().error
            return error, (*harness.output, *(harness.logs() if error else []))
        finally:
            timer.cancel()
            await test.abandon()
            await harness.close()

    def _modules(self) -> Modules:
        return Modules(self._sources, self._typescript, _ROOT)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        assert self._harness
        await socket_app(self._harness.service)(scope, receive, send)
