import { expect, test } from "spwn:test";

test("reviews each commit once, until the pull request is closed", async (t) => {
  const sha = (await t.sh("git push -q origin HEAD:refs/pull/7/head && git rev-parse HEAD")).trim();
  t.agent("Looks right.");
  t.github("GET /repos/o/r/pulls/7/reviews", []);
  t.github("POST /repos/o/r/pulls/7/reviews", {});

  const push = { repo: "o/r", number: 7, sha };
  await t.emit("pr-review", "pr-7", "pushed", push);
  await t.emit("pr-review", "pr-7", "pushed", push);
  const { run } = await t.emit("pr-review", "pr-7", "closed");

  expect(run!.result).toEqual([sha]);
  expect(t.requests.filter(({ method }) => method === "POST")).toHaveLength(1);
});
