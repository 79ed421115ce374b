// Sends a build to the `deploy` workflow of docs/durable.md, puts its question to whoever runs this, and says how it ended.
//
//   npm install openapi-fetch openapi-typescript tsx typescript @types/node
//   spwn openapi > openapi.json && npx openapi-typescript openapi.json --default-non-nullable false -o spwn-api.d.ts
//   SPWN_URL=... SPWN_TOKEN=... npx tsx deploy.ts SHA      # `spwn serve --json` prints its url and token
//
// It is safe to run again: the event has an id, so a second call joins the first one's run.
import { createInterface } from "node:readline/promises";
import createClient from "openapi-fetch";
import type { components, paths } from "./spwn-api";

type Failure = components["schemas"]["Failure"];

const spwn = createClient<paths>({
  baseUrl: `${process.env.SPWN_URL}/api`,
  headers: { Authorization: `Bearer ${process.env.SPWN_TOKEN}` },
});

async function answerTo<T>(request: Promise<{ data?: T; error?: Failure }>): Promise<T> {
  const { data, error } = await request;
  if (data === undefined) throw new Error(error?.error.message);
  return data;
}

function waitFor(run: string, until: "rest" | "final") {
  // Node's fetch gives up on an answer after five minutes, so each request waits for one.
  return answerTo(spwn.GET("/runs/{run}/status", { params: { path: { run }, query: { until, timeoutMs: 60_000 } } }));
}

async function askAbout(run: string) {
  const inbox = await answerTo(spwn.GET("/inbox"));
  const questions = inbox.filter((each) => each.run === run && each.kind === "question");
  for (const item of questions) {
    const terminal = createInterface({ input: process.stdin, output: process.stderr });
    const answer = await terminal.question(`${item.text} [${item.options.join("/")}] `);
    terminal.close();
    await answerTo(spwn.POST("/inbox/{item}/reply", { params: { path: { item: item.id } }, body: { answer } }));
  }
  return questions.length > 0;
}

async function deploy(sha: string) {
  const event = { workflow: "deploy", id: `build-${sha}`, event: "pushed", data: { sha }, eventId: `push-${sha}` };
  const { ref } = await answerTo(spwn.POST("/events", { body: event }));
  let run = await waitFor(ref, "rest");
  while (!run.final) {
    const isGoing = (await askAbout(ref)) || run.status === "running";
    run = await waitFor(ref, isGoing ? "rest" : "final"); // for a run that rests already, "rest" would not wait
  }
  if (run.status !== "finished") throw new Error(`${ref} is ${run.status}: ${run.error}`);
  console.log(`${ref} finished`);
}

deploy(process.argv[2]).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
