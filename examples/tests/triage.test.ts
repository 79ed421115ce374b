import { expect, test } from "spwn:test";

const issue = (number: number, author_association: string) => ({ number, title: `Bug ${number}`, body: "It breaks.", author_association });

test("gives each member's report one session, however often it runs", async (t) => {
  t.github("GET /repos/o/r/issues?labels=bug", [issue(1, "MEMBER"), issue(2, "NONE")]);
  t.agent({ when: "Bug 1", writes: { "fix.txt": "fixed\n" }, say: "Fixed." });

  const first = await t.run("triage", { repo: "o/r" });
  await t.run("triage", { repo: "o/r" });

  expect(first.log).toContain("#1: Fixed.");
  expect(await t.sessions()).toMatchObject([{ key: "o/r#1", status: "done" }]);
});

test("leaves an agent that needs permission to a person", async (t) => {
  t.github("GET /repos/o/r/issues", [issue(1, "OWNER")]);
  t.agent({ permission: "make test", say: "They pass." });

  await t.run("triage", { repo: "o/r" });
  expect(await t.inbox()).toMatchObject([{ kind: "blocked" }]);

  await t.reply("allow");
  expect(await t.sessions()).toMatchObject([{ status: "done" }]);
});
