"""The limit on live executions holds when many start at once."""

import asyncio
from types import SimpleNamespace

from spwn.atp import executions
from spwn.atp.clients import Client
from spwn.atp.wire import ExecuteRequest, InitRequest, RequestError
from spwn.core.config import Settings
from spwn.processes import PlainLauncher


def test_executions_that_are_waiting_for_a_process_count_against_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(executions, "_MAX_TOTAL", 2)

    async def start_five():
        launcher = await PlainLauncher.open(tmp_path / "processes")
        live = executions.Executions(launcher, tmp_path, SimpleNamespace(region={}), Settings(tmp_path / "config.toml"))
        try:
            starts = (live.start(Client(InitRequest()), ExecuteRequest(code="return 1")) for _ in range(5))
            return await asyncio.gather(*starts, return_exceptions=True)
        finally:
            live.close()
            await launcher.end()

    outcomes = asyncio.run(start_five())
    assert ["refused" if isinstance(each, RequestError) else each["result"] for each in outcomes] == [
        1,
        1,
        *["refused"] * 3,
    ]
