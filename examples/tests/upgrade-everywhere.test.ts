import { expect, test } from "spwn:test";

test("upgrades each repository, and one that fails holds up no other", async (t) => {
  const [api, web, docs] = [await t.project("api"), await t.project("web"), await t.project("docs")];
  const endings = {
    [api]: { takesMs: 60_000, result: { branch: "spwn/react" } },
    [web]: { error: { code: "verify", message: "the tests still fail" } },
    [docs]: { error: { code: "budget" } },
  };
  t.child("upgrade", ({ project }) => endings[project]);

  const run = await t.start("upgrade-everywhere", { repos: [api, web, docs], to: "React 19" });
  expect(run.status).toBe("parked");
  await t.finish(run);

  expect(t.calls).toHaveLength(3);
  expect(t.calls[0].inputs).toEqual({ to: "React 19", check: "make test" });
  expect(run.result.split("\n")).toEqual([
    `${api}: ready to land, on spwn/react`,
    `${web}: failed: the tests still fail`,
    `${docs}: left, as the budget is spent`,
  ]);
  expect((await t.inbox())[0].text).toContain(run.result);
});
