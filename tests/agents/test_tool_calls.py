"""A request for permission is completed from the updates of its tool call."""

import asyncio

from spwn.agents.tool_calls import ToolCalls


def test_a_request_has_the_fields_of_earlier_updates_until_the_call_ends():
    async def test():
        calls, asked = ToolCalls(), {"toolCallId": "1", "title": "Run make", "rawInput": {}}
        calls.note({"toolCallId": "1", "title": "Terminal", "rawInput": {"command": "make"}})
        assert await calls.asked_about(asked) == {**asked, "rawInput": {"command": "make"}}
        calls.note({"toolCallId": "1", "status": "completed"})
        assert "rawInput" not in await calls.asked_about(asked)

    asyncio.run(test())


def test_a_request_to_approve_a_plan_waits_for_the_update_that_holds_the_plan():
    async def test():
        calls = ToolCalls()
        calls.note({"toolCallId": "1", "kind": "switch_mode", "rawInput": {}})
        asked = asyncio.create_task(calls.asked_about({"toolCallId": "1", "rawInput": {}}))
        await asyncio.sleep(0)
        calls.note({"toolCallId": "1", "rawInput": {"plan": "Paint"}})
        assert (await asked)["rawInput"] == {"plan": "Paint"}

    asyncio.run(test())
