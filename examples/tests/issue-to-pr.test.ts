import { expect, test } from "spwn:test";

test("revises after a review, and waits most of an hour for the checks", async (t) => {
  const green = Date.now() + 50 * 60_000;
  t.github("GET /repos/o/r/issues/1", { title: "Greet", body: "Say hello.", author_association: "OWNER" });
  t.github("GET /repos/o/r/pulls", []);
  t.github("POST /repos/o/r/pulls", { html_url: "https://example.com/pull/2" });
  t.github(/\/(status|check-suites)\?/, []);
  t.github(/\/check-runs\?/, () => [{ name: "tests", status: Date.now() < green ? "queued" : "completed", conclusion: "success" }]);
  t.agent(
    { when: "Implement", writes: { "greeting.txt": "helo\n" } },
    { when: "Review this change", json: { mustFix: ["The spelling."] } },
    { when: "The spelling.", writes: { "greeting.txt": "hello\n" } },
  );

  const run = await t.run("issue-to-pr", { repo: "o/r", issue: 1 });

  const [author] = await t.sessions();
  expect(run.result).toBe("https://example.com/pull/2");
  expect(await t.sh(`git show origin/${author.branch}:greeting.txt`)).toBe("hello\n");
});

test("hands the end of a failed job's log to the agent", async (t) => {
  let looks = 0;
  t.github("GET /repos/o/r/issues/1", { title: "Greet", author_association: "OWNER" });
  t.github("GET /repos/o/r/pulls", [{ html_url: "https://example.com/pull/2" }]);
  t.github(/\/(status|check-suites)\?/, []);
  const job = { id: 9, name: "tests", status: "completed", app: { slug: "github-actions" }, check_suite: { id: 1 } };
  t.github(/\/check-runs\?/, () => [{ ...job, conclusion: looks++ ? "success" : "failure" }]);
  t.github("GET /repos/o/r/actions/jobs/9/logs", "Expected hello, got helo");
  t.agent(
    { when: "Implement", writes: { "greeting.txt": "helo\n" } },
    { when: "Review this change", json: { mustFix: [] } },
    { when: /quoted from outside[^]*got helo/, writes: { "greeting.txt": "hello\n" } },
  );

  expect((await t.run("issue-to-pr", { repo: "o/r", issue: 1 })).status).toBe("finished");
});
