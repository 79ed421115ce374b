import { expect, test } from "spwn:test";

const inputs = { repo: "o/r", version: "v1" };

test("publishes the notes that a person has approved", async (t) => {
  t.agent("It is faster.");
  t.github("GET /repos/o/r/releases", []);
  t.github("POST /repos/o/r/releases", { html_url: "https://example.com/v1" });

  const run = await t.start("release", inputs);
  await t.advance({ days: 6 });
  expect(run.status).toBe("parked");
  await t.reply("yes");

  expect(run.result).toEqual({ published: true, url: "https://example.com/v1" });
  expect(t.requests.at(-1)!.json).toMatchObject({ tag_name: "v1", body: "It is faster." });
});

test("publishes nothing if nobody answers in a week", async (t) => {
  t.agent("It is faster.");

  const run = await t.run("release", inputs);

  expect(run.result).toEqual({ published: false, why: "nobody answered" });
});
