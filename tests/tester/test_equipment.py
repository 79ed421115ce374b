"""A test scripts an agent's tool calls and commands, and sees its forks, settings and steering."""

WORKFLOW = """
    const tools = { add: { description: "Adds", schema: { required: ["a"] }, run: ({ a }) => a + 1 } };
    const session = await spwn.sessions.create({ system: "Be brief", allow: ["make test"], deny: ["rm"], tools });
    const turns = [await session.prompt("one"), await session.prompt("two"), await session.prompt("three", { model: "small" })];
    const fork = await session.fork();
    await fork.send("four"), await fork.steer("Left"), await fork.waitForTurn();
    return turns.map((turn) => turn.refused.length);
"""

TEST = """
    import { expect, test } from "spwn:test";
    test("equipment", async (t) => {
      t.agent({ command: "make test" }, { command: "make test; rm x" }, "Fine", { calls: [{ tool: "add", input: { a: 1 } }, { tool: "add" }], takesMs: 1000 });
      expect((await t.run("w")).result).toEqual([0, 1, 0]);
      expect(t.prompts.map(({ model, system }) => `${model} ${system}`)).toEqual(["null Be brief", "null Be brief", "small Be brief", "null Be brief"]);
      expect(t.toolCalls).toMatchObject([{ text: "2", isError: false }, { isError: true }]);
      expect(t.steers).toEqual([{ text: "Left", session: t.prompts[3].session }]);
    });
"""


def test_equipment_is_scripted(spwn):
    spwn.main(WORKFLOW), spwn.write(".spwn/tests/w.test.ts", TEST), spwn("allow")
    assert "1 passed" in spwn("test").stdout
