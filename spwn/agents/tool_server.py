"""Serves a workflow's tools on one connection, with the Model Context Protocol's SDK. Import it lazily: it is slow."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, cast

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from spwn import __version__
from spwn.agents.equipment import SERVER_NAME, ToolResult

Call = Callable[[str, dict[str, Any]], Awaitable[ToolResult]]

_NEVER_DEFERRED = {"anthropic/alwaysLoad": True}  # or Claude Code may show its model only the tool's name


async def serve(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, specs: Mapping[str, Any], call: Call
) -> None:
    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=name, description=spec["description"], input_schema=spec["schema"], _meta=_NEVER_DEFERRED
                )
                for name, spec in specs.items()
            ]
        )

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        calling = asyncio.ensure_future(call(params.name, params.arguments or {}))
        try:
            # The SDK cancels at every await, which would cut the tool's clean-up short.
            result = await asyncio.shield(calling)
        finally:
            calling.cancel()
        return types.CallToolResult(content=[types.TextContent(text=result.text)], is_error=result.is_error)

    server = Server(SERVER_NAME, version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)
    server.middleware.clear()  # turns off the SDK's tracing
    lines = cast(Any, _Lines(reader, writer))
    async with stdio_server(lines, lines) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


class _Lines:
    """Adapts a connection to the pair of text files that the SDK's transport takes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()
