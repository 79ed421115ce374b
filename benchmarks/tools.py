"""A tool call's round trip, beside one to the MCP SDK's own server on Node. One client drives both, over stdio."""

import json
import statistics

from benchmarks.harness import report
from tests.support.project import ROOT, ScratchProject
from tests.support.real_agents import NODE

SDK = ROOT / "tests/npm/node_modules/@modelcontextprotocol/sdk/dist/esm"

PEER = f"""
import {{ McpServer }} from "{SDK}/server/mcp.js";
import {{ StdioServerTransport }} from "{SDK}/server/stdio.js";
import {{ z }} from "{ROOT}/tests/npm/node_modules/zod/index.js";
const server = new McpServer({{ name: "peer", version: "1" }});
server.registerTool("add", {{ description: "Adds", inputSchema: {{ a: z.number(), b: z.number() }} }},
  ({{ a, b }}) => ({{ content: [{{ type: "text", text: String(a + b) }}] }}));
await server.connect(new StdioServerTransport());
"""

# An agent that does nothing but time the SDK's client on each of its MCP servers, in turns.
AGENT = f"""
import {{ createInterface }} from "node:readline";
import {{ Client }} from "{SDK}/client/index.js";
import {{ StdioClientTransport }} from "{SDK}/client/stdio.js";
const send = (message) => console.log(JSON.stringify({{ jsonrpc: "2.0", ...message }}));
let servers;
async function measure() {{
  const clients = {{}}, times = {{}};
  for (const {{ name, command, args }} of servers) {{
    await (clients[name] = new Client({{ name: "timer", version: "1" }})).connect(new StdioClientTransport({{ command, args }}));
    times[name] = [];
  }}
  for (let n = 0; n < 2000; n++) for (const name in clients) {{
    const started = performance.now(), result = await clients[name].callTool({{ name: "add", arguments: {{ a: n, b: 1 }} }});
    times[name].push(performance.now() - started);
    if (result.content[0].text !== String(n + 1)) throw new Error(JSON.stringify(result));
  }}
  return JSON.stringify(times);
}}
for await (const line of createInterface({{ input: process.stdin }})) {{
  const {{ id, method, params }} = JSON.parse(line);
  servers = params.mcpServers ?? servers;
  if (method === "session/prompt") {{
    const update = {{ sessionUpdate: "agent_message_chunk", content: {{ type: "text", text: await measure() }} }};
    send({{ method: "session/update", params: {{ sessionId: "1", update }} }});
  }}
  send({{ id, result: {{ protocolVersion: 1, sessionId: "1" }} }});
}}
"""


def round_trip(spwn: ScratchProject) -> None:
    command = [NODE, str(spwn.write("../timer.mjs", AGENT))]
    spwn.write(spwn.home / "agents/timer.toml", f"command = {json.dumps(command)}")
    peer = {"command": NODE, "args": [str(spwn.write("../peer.mjs", PEER))]}
    times = spwn.result(f"""
        const schema = {{ properties: {{ a: {{ type: "number" }}, b: {{ type: "number" }} }}, required: ["a", "b"] }};
        const tools = {{ add: {{ description: "Adds", schema, run: ({{ a, b }}) => a + b }} }};
        const session = await spwn.sessions.create({{ agent: "timer", tools, mcpServers: {{ peer: {json.dumps(peer)} }} }});
        return JSON.parse((await session.prompt("Go")).text);
    """)
    for what, calls in (("the first 50", slice(50)), ("2,000", slice(None))):
        ours, theirs = (statistics.median(times[name][calls]) for name in ("spwn", "peer"))
        report(f"a tool call's round trip, of {what}", ours, "ms", theirs, f"the SDK on Node: {theirs:.2f} ms")


MEASURES = [round_trip]
