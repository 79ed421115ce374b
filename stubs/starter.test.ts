// `spwn test` runs this with scripted agents, in a scratch clone. spwn-test.d.ts says what `t` can do.
import { expect, test } from "spwn:test";

test("asks the question, and logs the reply", async (t) => {
  t.agent({ when: "What is this?", say: "A small project." });

  const run = await t.run("starter", { question: "What is this?" });

  expect(run.log).toContain("A small project.");
});
