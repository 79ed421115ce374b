"""`spwn mcp`, as the protocol's reference client meets it."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spwn.api.abridging import abridged
from spwn.api.describe import tools
from tests.support.packages import in_node
from tests.support.project import ROOT

pytestmark = pytest.mark.shared_server

PAGE = (ROOT / "docs/mcp.md").read_text()


def with_client(spwn, body):
    """What `body` returns. It has `client`, and `call`, which gives a tool's JSON, or `{refused: TEXT}`."""
    server = json.loads(re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1])["mcpServers"]["spwn"]
    server |= {"args": [*server["args"], "--project", str(spwn.dir)], "env": spwn.env, "cwd": "/"}
    program = f"""
        import {{ Client }} from "@modelcontextprotocol/sdk/client/index.js";
        import {{ StdioClientTransport }} from "@modelcontextprotocol/sdk/client/stdio.js";
        const client = new Client({{ name: "test", version: "1" }});
        await client.connect(new StdioClientTransport({json.dumps(server)}));
        async function call(name, input) {{
          const {{ isError, content: [{{ text }}] }} = await client.callTool({{ name, arguments: input }});
          return isError ? {{ refused: text }} : JSON.parse(text);
        }}
        console.log(JSON.stringify(await (async () => {{ {body} }})()));
        await client.close();
    """
    return in_node(ROOT / "tests/npm", program)


def test_an_agent_starts_a_workflow_and_reads_what_came_of_it(spwn):
    spwn.env["MY_TOKEN"] = "CANARY-1234-5678"
    body = """
        const session = await spwn.sessions.create();
        await session.prompt(`write a.txt ${inputs.word}; say Written`);
        await session.sh("echo $MY_TOKEN > b.txt && git add b.txt && git commit -qm Leak");
        for (let n = 0; n < 2000; n++) spwn.log(`line ${n} ${"é".repeat(200)}`);
        spwn.log((await spwn.sh("echo $MY_TOKEN")).stdout);
        await spwn.post("Look");
        return "x".repeat(1e6);
    """
    spwn.main(body, meta={"inputs": {"word": {"required": True}}}), spwn("allow")
    found = with_client(
        spwn,
        """
        const { ref } = await call("start_run", { workflow: "w", inputs: { word: "héllo" } });
        const run = await call("get_run", { run: ref, until: "final" });
        const [{ id: session }] = await call("list_sessions");
        return {
          tools: (await client.listTools()).tools, run, workflows: await call("list_workflows"), runs: await call("list_runs"),
          log: await call("read_log", { run: ref }), inbox: await call("read_inbox"), session: await call("get_session", { session }),
          transcript: await call("read_transcript", { session }), diff: await call("read_diff", { session }),
        };
        """,
    )
    assert {tool["name"] for tool in found["tools"]} == set(re.findall(r"`((?:list|get|read|start)_\w+)`", PAGE))
    assert [tool["name"] for tool in found["tools"] if not tool["annotations"]["readOnlyHint"]] == ["start_run"]
    assert found["workflows"][0]["meta"]["inputs"]["word"]["required"] and found["runs"][0]["status"] == "finished"
    assert "characters left out" in found["run"]["result"] and found["run"]["final"]
    log = json.dumps(found["log"], ensure_ascii=False)
    assert len(log) <= 40_000 and "line 1999" in log and "items left out" in log and "CANARY" not in log
    assert "+***MY_TOKEN***" in found["diff"]["diff"]
    assert found["inbox"][0]["text"] == "Look" and found["session"]["status"] == "done"
    assert "Written" in json.dumps(found["transcript"]) and "+héllo" in found["diff"]["diff"]


def test_an_agent_cannot_allow_reply_or_follow_by_any_tool_or_parameter(spwn):
    spwn.main("return 1")
    refusals = with_client(
        spwn,
        """
        return Promise.all([
          call("start_run", { workflow: "w" }),
          call("start_run", { workflow: "w", allow: true }),
          call("start_run", { workflow: "w", follow: "final" }),
          call("read_log", { run: "w", follow: "final" }),
          call("list_runs", { project: "another" }),
          call("list_runs", { status: "stuk" }),
          call("reply", { item: "1", answer: "yes" }),
          call("get_session", { session: "../allowed" }),
        ]);
        """,
    )
    expected = ["not allowed yet", "unknown key 'allow'", *["'follow' cannot be given"] * 2, "unknown key 'project'"]
    for refusal, said in zip(
        refusals, [*expected, "did you mean 'stuck'", "no tool 'reply'", "no session"], strict=True
    ):
        assert said in refusal["refused"]
    assert spwn.json("runs") == [] and not spwn.json("list")[0]["allowed"]


def test_it_ends_with_its_input_and_refuses_a_folder_that_is_not_there(spwn):
    assert spwn("mcp").stdout == ""
    assert "there is no folder" in spwn("mcp", "--project", "nowhere", code=2).stderr


def test_each_tools_schema_stands_alone_and_has_nothing_to_follow():
    for tool in tools.described():
        text = json.dumps(tool)
        assert tool["inputSchema"]["type"] == "object" and "$ref" not in text and "follow" not in text, tool["name"]


TEXTS = st.builds(lambda text, times: text * times, st.text('a"é\x00\ud800', max_size=3), st.sampled_from([1, 500]))
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: (
        st.builds(lambda items, times: items * times, st.lists(inner, max_size=3), st.sampled_from([1, 9]))
        | st.dictionaries(TEXTS, inner, max_size=3)
    ),
    max_leaves=6,
)


@given(VALUES)
def test_an_answer_is_whole_if_it_fits_and_otherwise_short_json_that_says_so(value):
    whole, text = json.dumps(value, ensure_ascii=False).encode(errors="replace").decode(), abridged(value, 2000)
    json.loads(text)
    assert text == whole if len(whole) <= 2000 else len(text) <= 2000 and "left out" in text
