import { expect, test } from "spwn:test";

test("stops when the budget is spent, and does only what is left the next time", async (t) => {
  await t.sh("mkdir fan && touch fan/a fan/b && git add -f fan && git commit -qm Files");
  const inputs = { files: "fan/*", prompt: "Tidy it.", concurrency: 1 };
  t.agent({ when: "fan/a", writes: { "fan/a": "tidy\n" }, usd: 10 }, { when: "fan/b", say: "It is tidy already." });

  expect((await t.run("fan-out", inputs)).result).toMatchObject({ changed: ["fan/a"], left: ["fan/b"] });
  expect((await t.run("fan-out", inputs)).result).toMatchObject({ changed: ["fan/a"], unchanged: ["fan/b"] });
});
