// Prints the median time of a command in a sandbox-runtime that is already set up, in milliseconds.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";

await SandboxManager.initialize(JSON.parse(readFileSync(process.argv[2])));
const times = [];
for (let round = 0; round < 15; round++) {
  const started = performance.now();
  if (spawnSync(await SandboxManager.wrapWithSandbox("true"), { shell: true }).status !== 0) throw new Error("it failed");
  times.push(performance.now() - started);
}
console.log(times.sort((a, b) => a - b)[7]);
await SandboxManager.reset();
