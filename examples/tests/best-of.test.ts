import { expect, test } from "spwn:test";

test("the judge sees only what passes the checks, and its choice lands", async (t) => {
  await t.write(".spwn/hooks/session-integrate.sh", "! grep -qs helo greeting.txt");
  t.agent(
    { when: "change nothing yet", say: "There is no greeting." },
    { when: "smallest change", writes: { "greeting.txt": "helo\n" } },
    { when: "as clear as you can", writes: { "greeting.txt": "Hello, world\n" } },
    { when: "tests first", writes: { "greeting.txt": "Hello\n", "test.sh": "grep Hello greeting.txt\n" } },
    { when: "Which of these", json: { best: "tested", why: "It has a test." } },
  );

  const run = await t.run("best-of", { task: "Add a greeting" });

  expect(t.prompts.at(-1)!.text).not.toContain("helo");
  expect(await t.sh(`git show ${run.result.commit}:greeting.txt`)).toBe("Hello\n");
  expect(await t.sh("git log -1 --format=%s")).toBe("Add a greeting\n");
});
