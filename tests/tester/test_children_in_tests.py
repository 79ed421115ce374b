"""`spwn test` with child workflows, scripted and real."""

from tests.runs.test_global_workflows import write_global

TESTS = """
import { expect, test } from "spwn:test";

test("real children run on the stage, in any project", async (t) => {
  const api = await t.project("api", { "a.txt": "from api" });
  t.agent({ say: "Hello", usd: 1 });
  const run = await t.run("w", { child: "shared", project: "../api" });
  expect(run).toMatchObject({ result: ["from api", "Hello"], usage: { usd: 1 } });
  expect(t.calls).toEqual([{ workflow: "shared", inputs: { n: 1 }, key: "k", project: api }]);
  expect(t.runs[1]).toMatchObject({ workflow: "shared", parent: run.ref });
});

test("a stand-in is held to the real one's inputs, and the last test's project is gone", async (t) => {
  await t.project("api");
  t.child("strict", { result: 1 });
  expect((await t.run("w", { child: "strict" })).result).toContain("unknown input 'n'");
  t.child("absent", { error: "no luck" });
  expect((await t.run("w", { child: "absent" })).result).toBe("no luck");
});

test("a keyed child outlives its parent's retry, and a keep-alive run's next round has a new one", async (t) => {
  t.child("slow", () => ({ takesMs: 60_000, result: t.calls.length }));
  const run = await t.start("daemon");
  await t.advance({ seconds: 140 });
  expect(run.log.filter((line) => line.startsWith("got"))).toEqual(["got 1", "got 2"]);
});

test("an event child's third failure goes to its parent, and not to the inbox", async (t) => {
  expect((await t.run("w", { child: "hopeless" })).result).toBe("never");
  expect([t.runs[1].status, t.runs[1].restarts, await t.inbox()]).toEqual(["failed", 2, []]);
});

test("fails", async (t) => {
  t.child("absent", ({ inputs }) => (expect(inputs.n).toBe(2), {}));
  await t.run("w", { child: "absent" });
});

test("fails too", (t) => t.child("absent", { reslt: 1 }));
"""


def test_a_test_can_script_children_or_run_them(spwn):
    body = 'return [await spwn.fs.read("a.txt"), (await spwn.agents.run("Greet")).text];'
    write_global(spwn, "shared", body, "{ inputs: { n: { default: 0 } } }")
    spwn.main("", name="strict")
    spwn.main('throw new Error("never");', name="hopeless", meta={"events": {}, "inputs": {"n": {"default": 0}}})
    spwn.main(
        'return spwn.call(inputs.child, { n: 1 }, { key: "k", project: inputs.project }).catch((error) => error.message);',
        meta={"inputs": {"child": {}, "project": {}}},
    )
    daemon = """
        const child = spwn.call("slow", {}, { key: "k" });
        if (!spwn.state.get("threw")) throw (await spwn.sleep(1000), spwn.state.set("threw", true), new Error("once"));
        spwn.log("got", await child);
    """
    spwn.main(daemon, name="daemon", meta={"keepAlive": True})
    spwn.write(".spwn/tests/children.test.js", TESTS)
    *passing, wrong_inputs, misspelt = spwn.json("test", "--allow", code=1)["tests"]
    assert [each["error"] for each in passing] == [None] * 4
    assert "children.test.js" in wrong_inputs["error"] and "unknown key 'reslt'" in misspelt["error"]
