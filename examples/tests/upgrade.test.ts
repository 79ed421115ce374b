import { expect, test } from "spwn:test";

test("waits for a person if the agent asks, and goes on until the check passes", async (t) => {
  t.agent({ when: "React 19", permission: "npm install", writes: { upgraded: "nearly" } }, { writes: { upgraded: "fully" } });

  const run = await t.start("upgrade", { to: "React 19", check: "grep -q fully upgraded" });
  await t.reply("allow");
  await t.finish(run);

  expect(await t.sessions()).toMatchObject([{ branch: run.result.branch, ready: true }]);
});
