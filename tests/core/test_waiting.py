import asyncio
import gc

import pytest

from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded


@pytest.mark.parametrize(("error", "is_logged"), [(SpwnError("store", "full"), False), (KeyError("a bug"), True)])
def test_shielded_work_that_fails_after_its_caller_has_gone_is_logged_only_if_that_is_a_bug(caplog, error, is_logged):
    async def cancel_and_fail():
        work = asyncio.get_running_loop().create_future()
        caller = asyncio.create_task(shielded(work))
        await asyncio.sleep(0)
        caller.cancel()
        await asyncio.sleep(0)
        work.set_exception(error)
        await asyncio.wait([caller])
        assert caller.cancelled()

    asyncio.run(cancel_and_fail())
    gc.collect()
    assert [record.name for record in caplog.records] == ["spwn"] * is_logged
