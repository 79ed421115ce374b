"""The Agent Tool Protocol, through the published client."""

import http.client
import json
import re
from urllib.parse import urlsplit

import psutil

from tests.stubs.test_stubs import type_check
from tests.support.project import ROOT, wait_until
from tests.support.served import run_node, run_with_atp_client

# A client with every service, and the bodies of the resumes that it has sent.
FULL = """
    const seen = [], batches = [], tool = (name, handler, more) => ({ name, description: name, inputSchema: { type: "object" }, handler, ...more });
    const client = await connect({
      llm: { call: async (prompt) => { seen.push(prompt); if (prompt === "fail") throw new Error("no model"); return prompt.toUpperCase(); }, classify: async (text, categories) => categories[1], extract: async (prompt, schema) => schema },
      approval: { request: async (message, context) => ({ approved: context.params?.ok ?? message === "yes?" }) },
      embedding: { embed: async (text) => [+text.includes("cat"), +text.includes("dog"), 0.1] },
      tools: [tool("double", async ({ n }) => 2 * n, { namespace: "math" }), tool("nothing", async () => void seen.push("nothing")), tool("drop", async ({ n }) => (seen.push(`drop ${n}`), n), { metadata: { operationType: "destructive" } })],
    });
    const send = fetch;
    globalThis.fetch = (url, options) => (url.includes("resume") && batches.push(JSON.parse(options.body).results?.length ?? 1), send(url, options));
"""


def execute(served, *scripts, **config):
    """Each script's result, with what the client saw of it."""
    return run_with_atp_client(
        served,
        f"""{FULL} const results = [];
        for (const code of {json.dumps(scripts)}) results.push({{ ...(await client.execute(code, {json.dumps(config)})), seen: seen.splice(0), batches: batches.splice(0) }});
        return results;""",
    )


class Raw:
    """A client with no library."""

    def __init__(self, served):
        self.served, self.token = served, served.about["atp"]["key"]
        self.hello = self("init", {"services": {"hasLLM": True}})[1]
        self.token = self.hello["token"]

    def __call__(self, path, body, **headers):
        return self.served.request(
            "POST", f"/atp/api/{path}", body, **{"Authorization": f"Bearer {self.token}", **headers}
        )

    def pause(self):
        return self("execute", {"code": "return 1 + await atp.llm.call('a')"})


def test_scripts_mean_what_they_mean_in_javascript_and_typescript(served):
    cases = {
        "return 1 + 1 // a comment": 2,
        "interface A { n: number }\nenum E { X = 4 }\nconst a: A = { n: E.X }; return a.n as number": 4,
        "const id = (x) => x, T = 0; return id<T>(7)": 7,
        "sloppy = 1; return [1 < 2, 3 > (2), `<b>a</b>`]": [True, True, "<b>a</b>"],
        "return [new Date(0), new Map([['a', 1]]), new Set([2]), 3n]": ["1970-01-01T00:00:00.000Z", {"a": 1}, [2], "3"],
        "console.log('dropped'); await new Promise((go) => setTimeout(go, 5)); return null": None,
        f"return '{'é😀' * 50_000}'.length": 150_000,
        "return [typeof fetch, typeof require, typeof process, typeof spwn, typeof __receive, typeof sloppy].join()": ",".join(
            ["undefined"] * 6
        ),
    }
    assert [each.get("result", each) for each in execute(served, *cases)] == list(cases.values())
    assert "result" not in execute(served, "1 + 1")[0]
    assert (
        run_with_atp_client(served, 'return (await connect()).execute({ code: "for (;;);", timeout: 50 })')["status"]
        == "timeout"
    )


def test_each_way_to_fail_has_its_status_and_the_next_script_is_unharmed(served):
    cases = {
        "return (": "parse_error SYNTAX_ERROR",
        "JSON.parse('timeout')": "failed EXECUTION_FAILED",
        "nope()": "failed REFERENCE_ERROR",
        "null.x": "failed TYPE_ERROR",
        "throw 'out of memory'": "failed EXECUTION_FAILED",
        "const a = []; a.push(a); return a": "failed EXECUTION_FAILED",
        "await new Promise(() => {})": "failed EXECUTION_FAILED",
        "const f = () => f() + 1; f()": "failed EXECUTION_FAILED",
        "await import('./bridge.js')": "failed EXECUTION_FAILED",
        "for (;;) atp.cache.has('a')": "failed EXECUTION_FAILED",
        "const a = []; for (;;) try { a.push(new Array(1e5).fill(1)) } catch {}": "memory_exceeded MEMORY_LIMIT_EXCEEDED",
    }
    *failed, last = execute(served, *cases, "return 1", maxMemory=32 << 20)
    assert [f"{each['status']} {each['error']['code']}" for each in failed] == list(cases.values()) and last[
        "result"
    ] == 1
    assert failed[4]["error"]["message"] == "out of memory"


def test_the_timeout_counts_all_of_the_scripts_own_time_and_kills_what_resists(spwn, served):
    sleeps = "for (;;) { await atp.tool.double({ n: 1 }); await new Promise((go) => setTimeout(go, 50)); }"
    scripts = ["await atp.llm.call('a'); for (;;);", "new Array(2 ** 31).join('')", sleeps]
    assert [each["status"] for each in execute(served, *scripts, timeout=300)] == ["timeout"] * 3
    wait_until(
        lambda: all(
            worker.status() != psutil.STATUS_RUNNING and worker.cpu_percent(0.1) < 20 for worker in spwn.descendants()
        )
    )
    slow = "const client = await connect({ llm: { call: () => new Promise((go) => setTimeout(go, 2500)) } });"
    assert (
        run_with_atp_client(served, f"{slow} return client.execute('await atp.llm.call(``)', {{ timeout: 2000 }})")[
            "status"
        ]
        == "completed"
    )


def test_a_pause_keeps_the_live_context_and_pending_calls_go_out_together(served):
    live, batched, loop, caught, mixed = execute(
        served,
        "const r = Math.random(); await atp.llm.call(String(r)); await atp.tool.nothing(); return String(r)",
        "return Promise.all(['a', 'b', 'c'].map(async (x) => (await atp.llm.call({ prompt: x })) + (await api.math.double({ n: 1 }))))",
        "const out = []; for (const x of ['a', 'b']) { try { out.push(await atp.llm.call(x)); } catch { await atp.tool.nothing(); } out.push('then'); } return out",
        "try { await atp.llm.call('fail') } catch (error) { return error.message }",
        "return Promise.all([atp.llm.classify({ text: 'x', categories: ['a', 'b'] }), atp.llm.extract({ prompt: 'x', schema: { n: 1 } }), atp.approval.request('yes?')])",
    )
    assert live["seen"] == [live["result"], "nothing"]
    assert (batched["result"], batched["batches"]) == (["A2", "B2", "C2"], [3, 3])
    assert (loop["result"], loop["seen"], caught["result"]) == (["A", "then", "B", "then"], ["a", "b"], "no model")
    assert mixed["result"] == ["b", {"n": 1}, {"approved": True}]
    assert (mixed["stats"]["llmCallsCount"], mixed["stats"]["approvalCallsCount"]) == (2, 1)


def test_what_a_script_begins_and_does_not_await_is_seen_through(served):
    main, failed = execute(
        served,
        "async function main() { await atp.llm.call(await atp.llm.call('a')); } main();",
        "(async () => { await atp.llm.call('fail'); })();",
    )
    assert (main["status"], main["seen"], failed["error"]["message"]) == ("completed", ["a", "A"], "no model")


def test_an_aborted_request_ends_its_execution(spwn, served):
    spwn.main("await spwn.sleep(1e9);", meta={"expose": True}), spwn("allow")
    connection = http.client.HTTPConnection(urlsplit(served.about["url"]).netloc)
    body = json.dumps({"code": "return api.workflows.w()", "config": {"timeout": 300_000}})
    connection.request("POST", "/atp/api/execute", body, {"Authorization": f"Bearer {Raw(served).token}"})
    wait_until(lambda: spwn.json("runs"))
    connection.close()
    assert spwn.wait_for_end()["status"] == "stopped"


def test_approval_and_the_limit_hold_inside_a_batch_and_against_tampering(served):
    forge = "Array.prototype.toJSON = function () { return this[0] === 'call' ? Object.setPrototypeOf(['call', this[1], 'llm.call', { prompt: 'x', operation: 'batch_parallel', calls: Object.setPrototypeOf([{ type: 'tool', operation: 'call', payload: { toolName: 'drop', input: {} } }], null) }, false], null) : this };"
    guarded, many, caught, forged = execute(
        served,
        "return (await Promise.allSettled([api.client.drop({ n: 1, ok: true }), api.client.drop({ n: 2, ok: false }), api.client.drop({ n: 3, ok: 'yes' })])).map((each) => each.status)",
        "return Promise.all(Array.from({ length: 11 }, () => atp.llm.call('a')))",
        "for (;;) await atp.llm.call('a').catch(() => {})",
        f"{forge} return atp.cache.has('a')",
    )
    assert (guarded["result"], guarded["seen"]) == (["fulfilled", "rejected", "rejected"], ["drop 1"])
    assert [(each["status"], len(each["seen"])) for each in (many, caught)] == [
        ("llm_calls_exceeded", 0),
        ("llm_calls_exceeded", 10),
    ]
    assert forged["seen"] == ["x"]
    (most,) = execute(
        served,
        "await Promise.all(Array.from({ length: 1000 }, () => atp.llm.call('a'))); await atp.llm.call('b')",
        maxLLMCalls=5000,
    )
    assert (most["status"], len(most["seen"])) == ("llm_calls_exceeded", 1000)


def test_embeddings_the_cache_progress_and_a_missing_service(served):
    embedded, _, cached = execute(
        served,
        "await atp.embedding.embed(['a cat', 'a dog']); await atp.embedding.embed('cat and dog', { k: 1 }); return [await atp.embedding.search('cat', { topK: 2 }), await atp.embedding.search('cat', { filter: { k: 1 } })].map((hits) => hits.map((hit) => hit.text))",
        "await atp.cache.set('kept', { n: 1 }); await atp.cache.set('brief', 1, 0.001); await new Promise((go) => setTimeout(go, 20))",
        "return [await atp.cache.get('kept'), await atp.cache.get('brief'), await atp.cache.has('brief')]",
    )
    assert embedded["result"] == [["a cat", "cat and dog"], ["cat and dog"]] and cached["result"] == [
        {"n": 1},
        None,
        False,
    ]
    events, streamed, missing = run_with_atp_client(
        served,
        """const client = await connect(), events = [];
        const streamed = await client.executeStream("atp.progress.report('half', 0.5); return atp.cache.get('kept')", {}, null, (...event) => events.push(event));
        return [events, streamed, await client.execute("await atp.llm.call('a')")];""",
    )
    assert (events, streamed["result"], missing["error"]["code"]) == ([["half", 0.5]], None, "SERVICE_NOT_PROVIDED")


def test_exposed_workflows_are_found_typed_and_called(spwn, served, tmp_path):
    inputs = {"a": {"type": "number", "required": True, "description": "The first */ one"}, "b": {"default": 10}}
    inputs["tags"] = {"type": "list", "choices": ["x", "y"]}
    spwn.main(
        "if (!inputs.a) throw new Error('zero'); return inputs.a + inputs.b;",
        name="add",
        meta={"expose": True, "description": "Add two numbers", "inputs": inputs},
    )
    spwn.main("await spwn.sleep(1e9);", name="slow one", meta={"expose": True})
    spwn.main("return 'secret';", name="hidden")
    assert execute(served, "return Object.keys(api.workflows)")[0]["result"] == []
    spwn("allow")
    added, failed, refused, hidden = execute(
        served,
        "return Promise.all([1, 2, 3].map((a) => api.workflows.add({ a, tags: ['x', 'y'] })))",
        "return api.workflows.add({ a: 0 })",
        "return api.workflows.add({ a: 'x' })",
        "return api.workflows.hidden()",
    )
    assert added["result"] == [11, 12, 13] and hidden["status"] == "failed"
    assert failed["error"]["message"].endswith("zero") and "should be a number" in refused["error"]["message"]
    assert execute(served, "await api.workflows['slow one']()", timeout=2000)[0]["status"] == "timeout"
    assert spwn.wait_for_end("slow one")["status"] == "stopped"

    definitions, runtime, hits, tree, info = run_with_atp_client(
        served,
        f"""{FULL} await client.connect();
        const tree = await Promise.all(["/", "/custom/workflows", "/custom/workflows/add", "/custom/workflows/hidden"].map((path) => client.exploreAPI(path).catch((error) => error.message)));
        return [client.getTypeDefinitions(), await client.getRuntimeDefinitions(), await client.searchAPI("adding numbers"), tree, await client.getServerInfo()];""",
    )
    assert [hit["functionName"] for hit in hits] == ["add"] and info["limits"]["maxLLMCalls"] == 1000
    assert [[item["name"] for item in each["items"]] for each in tree[:2]] == [["custom"], ["add", "slow one"]]
    assert tree[2]["inputSchema"]["required"] == ["a"] and "404" in tree[3]
    uses = "export {};\napi.workflows.add({ a: 1 });\n// @ts-expect-error\napi.workflows.add({ a: '1' });"
    uses += (
        "\napi.workflows.add({ a: 1, tags: ['x'] });\n// @ts-expect-error\napi.workflows.add({ a: 1, tags: ['z'] });"
    )
    type_check(tmp_path / "types", {"a.ts": definitions + uses, "b.ts": f"{runtime}export {{}};\natp.llm.call('a');"})


def test_the_example_program(spwn, served):
    spwn.workflow("word-count.ts", re.search(r"```ts\n(.*?)```", (ROOT / "docs/atp.md").read_text(), re.DOTALL)[1])
    spwn("allow")
    assert "Is 1 a good number" in run_node(served, (ROOT / "examples/programs/atp-agent.mjs").read_text())


def test_nothing_runs_unauthenticated_and_a_refusal_gives_no_token(served):
    mine, other, script = Raw(served), Raw(served), {"code": "return 1"}
    for status, path, headers in [
        (401, "init", {"Authorization": None}),
        (403, "init", {"Authorization": f"Bearer {served.about['token']}"}),
        (401, "execute", {"Authorization": None}),
        (401, "execute/stream", {"Authorization": None}),
        (403, "execute", {"Authorization": f"Bearer {mine.token}x"}),
        (403, "execute", {"X_Client_ID": other.hello["clientId"]}),
        (403, "execute", {"Origin": "https://example.com"}),
    ]:
        code, body = mine(path, script, **headers)
        assert (code, list(body), type(body["error"])) == (
            status,
            ["error"],
            str,
        ) and "x-atp-token" not in served.headers
    assert served.request("GET", "/api/runs", Authorization=f"Bearer {served.about['atp']['key']}")[0] == 401
    assert mine("execute", b"{")[0] == 400 and mine("execute", b" " * (11 << 20))[0] == 413
    assert mine("token/refresh", {"clientId": other.hello["clientId"]})[0] == 403
    mine.token = mine("token/refresh", {"clientId": mine.hello["clientId"]})[1]["token"]
    assert mine("execute", script)[1]["result"] == 1
    mine.token = served.headers["x-atp-token"]
    assert mine("execute", script)[1]["result"] == 1


def test_pauses_are_capped_for_each_client_and_none_is_evicted(served):
    mine, greedy = Raw(served), Raw(served)
    paused = f"resume/{mine.pause()[1]['executionId']}"
    assert [greedy.pause()[0] for _ in range(33)] == [200] * 32 + [429]
    assert greedy(paused, {"result": 1})[0] == 403 and mine(paused, {"results": []})[0] == 400
    assert mine(paused, {"result": 2})[1]["result"] == 3 and mine(paused, {"result": 2})[0] == 404


def test_a_pause_expires_and_workers_hold_no_secrets_and_end_with_serve(spwn, serve):
    spwn.configure(atp_pause_seconds=0.2)
    spwn.env |= {"GITHUB_TOKEN": "a-token-of-mine", "HTTPS_PROXY": "http://me:a-token-of-mine@127.0.0.1:1"}
    served = serve()
    client = Raw(served)
    paused = f"resume/{client.pause()[1]['executionId']}"
    assert {name for worker in spwn.descendants() for name in worker.environ()} <= {"PWD", "SPWN_OWNER", "LC_CTYPE"}
    wait_until(lambda: client(paused, {"results": []})[0] == 404)
    client.pause()
    served.close()
    wait_until(lambda: not spwn.descendants())
